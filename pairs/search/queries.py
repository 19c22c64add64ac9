"""Parses a query into tokens, and each token into its likely interpretations."""

import re
from collections.abc import Set
from itertools import pairwise

import numpy as np

from pairs.languages import CHARACTER_LANGUAGE
from pairs.model.word_encoder import WordEncoder
from pairs.search.candidates import CatalogGenerator, CharacterGenerator, rank_neural_candidates
from pairs.search.interpretations import Interpretation, add_priors, compute_context_posteriors, rank_interpretations
from pairs.search.tokenization import SearchToken, is_alphabetic, tokenize_query
from pairs.search.vocabulary import CatalogVocabulary
from pairs.spelling.generators import Candidate, deduplicate_candidates
from pairs.spelling.generators.lookup import KnownPairGenerator
from pairs.spelling.lattice import select_corrections
from pairs.text.deobfuscation import Deobfuscator
from pairs.text.letters import MAX_WORD_LENGTH
from pairs.text.scripts import has_han

# Chosen by hand.
_MIN_WORD_LENGTH, _MAX_WORD_LENGTH = 3, 2 * MAX_WORD_LENGTH  # for the candidates from edits and from the network
_CATALOG_BONUS = 2.0  # nats for a token that titles contain: queries mention rare items more often than titles do


class QueryParser:
    def __init__(
        self, vocabulary: CatalogVocabulary, encoder: WordEncoder, corrections: dict[str, str], protected: Set[str]
    ) -> None:
        self._vocabulary, self._encoder, self._protected = vocabulary, encoder, protected
        self._known_pairs = KnownPairGenerator(corrections)  # keyed by misspelling
        has_han_words = any(map(has_han, vocabulary.words))
        self._character_generator = CharacterGenerator(vocabulary, CHARACTER_LANGUAGE) if has_han_words else None
        words = list(filter(is_alphabetic, vocabulary.words))
        self._deobfuscator = Deobfuscator(dict(zip(words, vocabulary.compute_zipfs(words).tolist(), strict=True)))
        self._catalog_generator = CatalogGenerator(vocabulary)

    def parse_tokens(self, query: str) -> list[SearchToken]:
        """The tokens of `query`, with obfuscations and inserted or shifted spaces corrected."""
        (deobfuscated,) = self._deobfuscator.deobfuscate_texts([query])
        tokens = tokenize_query(query)
        if deobfuscated != query:  # the catalog may contain the typed form as a product code
            tokens = min(tokenize_query(deobfuscated), tokens, key=self._count_unseen_bigrams)
        return self._correct_spaces(tokens)

    def interpret_tokens(self, tokens: list[SearchToken]) -> list[list[Interpretation]]:
        """The interpretations of each token, by descending probability."""
        vocabulary, texts = self._vocabulary, [token.text for token in tokens]
        unprotected = [text * (text not in self._protected) for text in texts]  # "" hides a token from generators
        words = [text * self._is_correctable(text) for text in unprotected]
        rare_words = [word * vocabulary.is_rare(word) for word in words]
        candidates = [  # as typed; the network scores a rare word that the catalog lacks
            Candidate(index, index + 1, (text,), _CATALOG_BONUS * (unprotected[index] in vocabulary))
            for index, text in enumerate(texts)
            if not rare_words[index] or text in vocabulary
        ]
        candidates += self._catalog_generator.generate_candidates(words)
        for pair in self._known_pairs.generate_candidates([text * vocabulary.is_rare(text) for text in unprotected]):
            correction = tuple(token.text for token in tokenize_query(" ".join(pair.words)))
            candidates += [pair._replace(words=correction)] if correction and pair.end - pair.start == 1 else []
        if self._character_generator:
            candidates += self._character_generator.generate_candidates(unprotected)
        candidates = add_priors(candidates, vocabulary.language_model)
        candidates += rank_neural_candidates(rare_words, self._encoder, vocabulary)
        return rank_interpretations(texts, deduplicate_candidates(candidates), vocabulary.language_model)

    def _correct_spaces(self, tokens: list[SearchToken]) -> list[SearchToken]:
        """Joins two tokens (key board) or shifts their space (brownl eather) if the result is more probable."""
        spacing, model = self._catalog_generator.spacing, self._vocabulary.language_model
        words = [text * (is_alphabetic(text) and text not in self._protected) for text, _ in tokens]
        if not (candidates := [*spacing.generate_joins(words, words[1:]), *spacing.generate_shifts(words, words[1:])]):
            return tokens
        candidates += (Candidate(index, index + 1, (token.text,), 0) for index, token in enumerate(tokens))
        posteriors = compute_context_posteriors(add_priors(candidates, model), model)
        start, end = np.array([candidate[:2] for candidate in candidates]).T
        return [
            tokens[position]._replace(text=word)
            for index in select_corrections(start, end, posteriors)
            for position, word in enumerate(candidates[index].words, candidates[index].start)
        ]

    def _count_unseen_bigrams(self, tokens: list[SearchToken]) -> int:
        return sum(not self._vocabulary.has_bigram(left.text, right.text) for left, right in pairwise(tokens))

    def _is_correctable(self, text: str) -> bool:
        is_unit = re.match(self._vocabulary.language.morphology.unit_pattern, text)  # a size or a unit
        return is_alphabetic(text) and _MIN_WORD_LENGTH <= len(text) <= _MAX_WORD_LENGTH and not is_unit
