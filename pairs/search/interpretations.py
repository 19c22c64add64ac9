"""Decodes the candidates of a query's tokens with the catalog's language model, and derives "did you mean"."""

from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from pairs.search.tokenization import SearchToken, normalize_term, tokenize_query
from pairs.search.vocabulary import CatalogVocabulary
from pairs.spelling.generators import Candidate
from pairs.spelling.language_model import LanguageModel
from pairs.spelling.lattice import compute_posteriors
from pairs.text.scripts import has_han
from pairs.text.segmentation import Words

_PRUNING_THRESHOLD = 0.005  # relative to the probability of the token's best interpretation; chosen by hand
_HIT_BOOST = 10  # multiplies the probability of an interpretation that occurs in the best hit; chosen by hand


class Interpretation(NamedTuple):
    words: Words  # the words that replace one token
    probability: float


def add_priors(candidates: list[Candidate], language_model: LanguageModel) -> list[Candidate]:
    """Adds ln P(words) to each `log_weight`."""
    priors = language_model.score_phrases([candidate.words for candidate in candidates]).tolist()
    pairs = zip(candidates, priors, strict=True)
    return [Candidate(start, end, words, log_weight + prior) for (start, end, words, log_weight), prior in pairs]


def compute_context_posteriors(candidates: list[Candidate], language_model: LanguageModel) -> np.ndarray:
    """`candidates` must cover every token, and each `log_weight` must include the prior."""
    start, end, phrases, log_weights = zip(*candidates, strict=True)
    score_transitions = partial(language_model.score_transitions, phrases)
    return compute_posteriors(np.array(start), np.array(end), np.array(log_weights), score_transitions)


def rank_interpretations(
    tokens: list[str], candidates: list[Candidate], language_model: LanguageModel
) -> list[list[Interpretation]]:
    """Each token's interpretations by descending probability. Pruning keeps any that has the typed letters."""
    posteriors = compute_context_posteriors(candidates, language_model)
    ranked: list[list[Interpretation]] = [[] for _ in tokens]
    for index in np.argsort(-posteriors, kind="stable").tolist():
        (position, _, words, _), probability = candidates[index], float(posteriors[index])
        is_likely = not ranked[position] or probability >= _PRUNING_THRESHOLD * ranked[position][0].probability
        if is_likely or "".join(words) == tokens[position]:
            ranked[position].append(Interpretation(words, probability))
    return ranked


def suggest_query(
    query: str, tokens: list[SearchToken], ranked: list[list[Interpretation]], hit: str, vocabulary: CatalogVocabulary
) -> str | None:
    """`query` corrected to catalog words, or None if no term changes. `hit` is the text of the best hit."""
    hit_terms = {normalize_term(token.text) for token in tokenize_query(hit)}

    def is_in_hit(option: Interpretation) -> bool:
        return hit_terms.issuperset(map(normalize_term, option.words))

    # A valid word is corrected only if the hit matches most tokens, so `iPhone Max` does not change `yoga mat`.
    is_hit_relevant = 2 * sum(any(map(is_in_hit, options)) for options in ranked) > len(ranked)
    corrected: list[SearchToken] = []
    for token, options in zip(tokens, ranked, strict=True):
        words = max(options, key=lambda option: option.probability * (_HIT_BOOST if is_in_hit(option) else 1)).words
        is_replaced = vocabulary.has_words(words) and (is_hit_relevant or not vocabulary.is_in_lexicon(token.text))
        corrected += [SearchToken(word, token.group_index) for word in words] if is_replaced else [token]
    if [normalize_term(text) for text, _ in corrected] == [normalize_term(text) for text, _ in tokenize_query(query)]:
        return None
    as_typed = {tuple(token.text for token in tokenize_query(typed)): typed for typed in query.split()}
    groups = [tuple(text for text, _ in group) for _, group in groupby(corrected, key=lambda token: token.group_index)]
    return " ".join(as_typed.get(words) or ("" if any(map(has_han, words)) else " ").join(words) for words in groups)
