"""Lexical matching: converts a query to weighted clauses, and computes the fraction that each title satisfies."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pairs.search.interpretations import Interpretation
from pairs.search.postings import MAX_NUMBER_GAP, PositionTag, Postings
from pairs.search.tokenization import is_alphabetic, normalize_term
from pairs.search.vocabulary import CatalogVocabulary
from pairs.spelling.language_model import pack_bigrams
from pairs.text.scripts import has_han

# Chosen by hand. A `*_MATCH` is relative to an exact match, and a `*_WEIGHT` to the weight of a word's clause.
_SPACING_MATCH = 0.95  # deckchair for deck chair
_MIN_TYPED_MATCH = 0.8  # for the token as typed, even if it is probably misspelled
_DERIVED_MATCH = 0.6  # lighting for light
_SUFFIX_MATCH = 0.8  # "faucet with soap dispenser" for soap dispenser
_ODDS_EXPONENT = 0.3  # a match weight scales with this power of the odds against the best in-catalog interpretation
_BIGRAM_WEIGHT = 0.2
_HAN_BIGRAM_WEIGHT = 0.6
_FIRST_WORD_WEIGHT = 0.1
_HEAD_NOUN_WEIGHT = 0.4
_IDF_EXPONENT = 0.7  # below 1, so that a rare number or brand does not outweigh the product type
_MIN_WEIGHT_PER_TITLE = 2.5e-7  # a clause with less of the total weight per matching title is a stop word


class QueryClause(NamedTuple):
    """A title scores `weight` times the highest of the `match_weights` whose posting key it has."""

    weight: float
    match_weights: dict[tuple[int, int], float]  # a key is (left id, right id), as in `Postings`

    def add_term(self, term_id: int, match_weight: float, suffix_match: float) -> None:
        for tag, weight in ((PositionTag.MAIN, match_weight), (PositionTag.SUFFIX, match_weight * suffix_match)):
            self.match_weights[tag, term_id] = max(weight, self.match_weights.get((tag, term_id), 0))


class _QueryWord(NamedTuple):
    text: str
    term_id: int
    clause: QueryClause


def build_query_clauses(
    tokens: list[str], interpretations: list[list[Interpretation]], vocabulary: CatalogVocabulary
) -> list[QueryClause]:
    """Clauses for each word, each bigram, the first word, and the head noun, which precedes any accessory marker."""
    main_words: list[_QueryWord] = []
    suffix_words: list[_QueryWord] = []
    for token, options in zip(tokens, interpretations, strict=True):
        if suffix_words or (main_words and options[0].words[0] in vocabulary.language.search_terms.accessory_markers):
            suffix_words += _build_query_words(token, options, vocabulary, 1)
        else:
            main_words += _build_query_words(token, options, vocabulary, _SUFFIX_MATCH)
    words = main_words + suffix_words
    clauses = [word.clause for word in words]
    for left, right in pairwise(words):
        clauses.append(_build_bigram_clause(left, right))
        if is_alphabetic(joined := left.text + right.text) and joined in vocabulary:
            for clause in (left.clause, right.clause, clauses[-1]):
                clause.add_term(vocabulary.get_term_id(joined), _SPACING_MATCH, _SUFFIX_MATCH)
    for start, end in pairwise(index for index, word in enumerate(words) if word.text[0].isdigit()):
        if 1 < end - start <= MAX_NUMBER_GAP:
            clauses.append(_build_bigram_clause(words[start], words[end]))
    first, head = main_words[0], main_words[-1]
    clauses.append(QueryClause(_FIRST_WORD_WEIGHT * first.clause.weight, {(PositionTag.START, first.term_id): 1}))
    clauses.append(QueryClause(_HEAD_NOUN_WEIGHT * head.clause.weight, {(head.term_id, PositionTag.END): 1}))
    return clauses


def compute_coverage(clauses: list[QueryClause], postings: Postings, title_count: int) -> np.ndarray:
    """Each title's score, as a fraction of the total weight of `clauses`. A stop word adds only to that total."""
    coverage, total_weight = np.zeros(title_count, np.float32), sum(clause.weight for clause in clauses)
    for weight, match_weights in clauses:
        keys = sorted(match_weights, key=match_weights.__getitem__)
        titles = postings.get_titles(pack_bigrams(*np.array(keys).T))
        if weight / total_weight >= _MIN_WEIGHT_PER_TITLE * sum(title_counts := list(map(len, titles))):
            scores = np.array([match_weights[key] * weight / total_weight for key in keys], np.float32)
            # For a duplicate index NumPy applies only the last addition, which is the highest because `keys` is sorted.
            coverage[np.concatenate(titles, dtype=np.intp)] += scores.repeat(title_counts)
    return coverage


def _build_query_words(
    token: str, options: list[Interpretation], vocabulary: CatalogVocabulary, suffix_match: float
) -> list[_QueryWord]:
    """The words of the best interpretation in `options`, each with a clause that is weighted by its IDF."""
    best_words, query_words, title_count = options[0].words, [], vocabulary.title_count
    alternatives = _compute_alternative_matches(token, options, vocabulary, suffix_match)
    for word in best_words:
        distribution = options if len(best_words) == 1 else [Interpretation((word,), 1)]
        document_frequency = sum(vocabulary.get_title_count(item.words[0]) * item.probability for item in distribution)
        idf = math.log((title_count + 1) / (min(document_frequency, title_count) + 0.5))
        clause = QueryClause(idf**_IDF_EXPONENT, dict(alternatives))
        derived_forms = vocabulary.language.search_terms.list_derived_forms(normalize_term(word))
        for form in vocabulary.word_counts.keys() & derived_forms:
            clause.add_term(vocabulary.get_term_id(form), _DERIVED_MATCH, suffix_match)
        clause.add_term(term_id := vocabulary.get_term_id(word), 1, suffix_match)
        query_words.append(_QueryWord(word, term_id, clause))
    return query_words


def _compute_alternative_matches(
    token: str, options: list[Interpretation], vocabulary: CatalogVocabulary, suffix_match: float
) -> dict[tuple[int, int], float]:
    """The match weights of the `options` in the catalog. Each substitutes for every word of the best option."""
    in_catalog = [option for option in options if vocabulary.has_words(option.words)]
    # The probability that `token` is correct as typed, and that no title contains it.
    p_absent = sum(probability for words, probability in options if words == (token,) and token not in vocabulary)
    best_words, clause = options[0].words, QueryClause(0, {})
    typed_match = _SPACING_MATCH if "".join(best_words) == token else _MIN_TYPED_MATCH
    for words, probability in in_catalog:
        weight = (1 - p_absent) * (probability / in_catalog[0].probability) ** _ODDS_EXPONENT
        weight = max(weight, typed_match) if "".join(words) == token else weight
        if len(words) == 1:
            clause.add_term(vocabulary.get_term_id(words[0]), weight, suffix_match)
        elif len(words) == 2 and words != best_words:
            clause.match_weights[vocabulary.get_term_id(words[0]), vocabulary.get_term_id(words[1])] = weight
    return clause.match_weights


def _build_bigram_clause(left: _QueryWord, right: _QueryWord) -> QueryClause:
    weight = _HAN_BIGRAM_WEIGHT if has_han(left.text) else _BIGRAM_WEIGHT
    return QueryClause(weight * min(left.clause.weight, right.clause.weight), {(left.term_id, right.term_id): 1})
