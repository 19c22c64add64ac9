"""Encodes each Han character in context, as a mixture of the characters and words that it may stand for."""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from pairs.model.graphs import GraphLoader
from pairs.model.lexicon import Lexicon
from pairs.spelling.characters import symbols
from pairs.text.lookups import find_sorted_keys
from pairs.text.scripts import has_han

SEPARATOR_ID, NON_HAN_ID, UNKNOWN_HAN_ID, FIRST_HAN_ID = 0, 1, 2, 3  # character ids
PHONETIC_ID_COUNT, GLYPH_ID_COUNT = 3, 8  # ids per character, padded with 0

_FILE_NAME, _KNOWN_SYMBOLS_COLUMN = "hanzi.parquet", "used"
_CANDIDATE_COUNT = 4  # replacements per suspected character; chosen by hand
_MIN_PROBABILITY = 0.05  # the threshold for a character's `p_error` and for a mixture entry's weight; chosen by hand
_BATCH_SIZE = 2048  # suspected characters per matrix product with `_character_keys`


class HanziVocabulary(NamedTuple):
    # [symbol, id]. A row is the character id, then the phonetic ids, then the glyph ids.
    ids: np.ndarray  # a traditional character has the same row as its simplified form
    known_symbols: np.ndarray  # the symbols that have a distinct character id, ordered by character id

    @classmethod
    def load(cls, model_directory: Path) -> Self | None:
        """None for a model that was trained without Han text."""
        if not (model_directory / _FILE_NAME).exists():
            return None
        table = pl.read_parquet(model_directory / _FILE_NAME)
        return cls(table["ids"].to_numpy(), table[_KNOWN_SYMBOLS_COLUMN].drop_nulls().to_numpy())

    def save(self, model_directory: Path) -> None:
        padded = pl.Series(self.known_symbols).extend_constant(None, len(self.ids) - len(self.known_symbols))
        pl.DataFrame({"ids": self.ids, _KNOWN_SYMBOLS_COLUMN: padded}).write_parquet(model_directory / _FILE_NAME)

    def pack_lines(self, typed: np.ndarray, line_index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `ids` rows of `typed`, with a separator row after each line, and the row index of each symbol."""
        positions = np.arange(len(typed)) + line_index
        ids = np.zeros((positions[-1] + 2, self.ids.shape[1]), np.int32)
        ids[positions] = self.ids[typed]
        return ids, positions


class EmbeddingMixture(NamedTuple):
    """Entries sorted by token `position`. A token's vector is the weighted sum of its entries' semantic embeddings."""

    position: np.ndarray
    word_id: np.ndarray
    weight: np.ndarray


def encode_han_tokens(words: list[str]) -> np.ndarray:
    """One symbol per word. Each of `words` is a single Han character or has no Han character."""
    return symbols.encode_characters([word[:1] for word in words])


def is_non_han(words: list[str]) -> np.ndarray:
    return np.array([not has_han(word) for word in words], bool)


class HanziEncoder:
    def __init__(self, vocabulary: HanziVocabulary, graphs: GraphLoader, lexicon: Lexicon) -> None:
        self.vocabulary, self._graph, self._lexicon = vocabulary, graphs("hanzi"), lexicon

    def compute_mixture(
        self, typed: np.ndarray, line_index: np.ndarray, correct_errors: bool = True
    ) -> EmbeddingMixture:
        """Each `typed` symbol has an entry for each likely candidate, and for each word that starts at it."""
        candidates, probabilities = self.predict_candidates(typed, line_index, correct_errors)
        entries = [self._look_up_ngrams(candidates, probabilities)]
        ngrams, weights = candidates[:, :2], probabilities[:, :2]  # words are formed from the two best candidates
        for offset in range(1, symbols.MAX_ORDER):
            is_same_line, shape = (line_index[offset:] == line_index[:-offset])[:, None, None], (-1, 2 << offset)
            ngrams = (ngrams[:-1, :, None] << symbols.SYMBOL_BITS | candidates[offset:, None, :2]).reshape(shape)
            weights = (weights[:-1, :, None] * probabilities[offset:, None, :2] * is_same_line).reshape(shape)
            entries.append(self._look_up_ngrams(ngrams, weights))
        position, word_id, weight = map(np.concatenate, zip(*entries, strict=True))
        order = position.argsort(kind="stable")
        return EmbeddingMixture(position[order], word_id[order], weight[order])

    def predict_candidates(
        self, typed: np.ndarray, line_index: np.ndarray, correct_errors: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """[token, candidate] symbols and descending probabilities, 0-padded. `correct_errors` adds replacements."""
        typed_ids, known_symbols = self.vocabulary.ids[typed, 0], self.vocabulary.known_symbols
        candidates = np.zeros((len(typed), 1 + _CANDIDATE_COUNT), np.int64)
        probabilities = np.zeros(candidates.shape, np.float32)
        candidates[:, 0] = known_symbols[(typed_ids - FIRST_HAN_ID).clip(min=0)]
        probabilities[:, 0] = typed_ids >= FIRST_HAN_ID
        if not correct_errors or not (typed_ids >= UNKNOWN_HAN_ID).any():
            return candidates, probabilities
        ids, positions = self.vocabulary.pack_lines(typed, line_index)
        p_error, queries, _ = (output[positions] for output in self._graph(ids))
        # An unknown character has no embedding, so it is always replaced by similar characters that match its context.
        p_error = np.select([typed_ids >= FIRST_HAN_ID, typed_ids == UNKNOWN_HAN_ID], [p_error, 1])
        suspected = np.flatnonzero(p_error >= _MIN_PROBABILITY)
        for batch in np.array_split(suspected, 1 + len(suspected) // _BATCH_SIZE):
            logits = queries[batch] @ self._character_keys
            logits[typed_ids[batch, None] - FIRST_HAN_ID == np.arange(logits.shape[1])] = -np.inf  # masks `typed`
            best = np.argpartition(logits, -_CANDIDATE_COUNT, axis=1)[:, -_CANDIDATE_COUNT:]
            weights = np.exp(np.take_along_axis(logits, best, 1) - logits.max(axis=1, keepdims=True))
            candidates[batch, 1:], probabilities[batch, 0] = known_symbols[best], 1 - p_error[batch]
            probabilities[batch, 1:] = p_error[batch, None] * weights / weights.sum(axis=1, keepdims=True)
        order = np.argsort(-probabilities, axis=1, kind="stable")
        return np.take_along_axis(candidates, order, 1), np.take_along_axis(probabilities, order, 1)

    def _look_up_ngrams(self, ngrams: np.ndarray, weights: np.ndarray) -> EmbeddingMixture:
        """Entries for the [token, candidate] packed `ngrams` that reach `_MIN_PROBABILITY` and are in the lexicon."""
        (keys, word_ids), (position, candidate) = self._lexicon_ngrams, np.nonzero(weights >= _MIN_PROBABILITY)
        rows, is_word = find_sorted_keys(keys, ngrams[position, candidate])
        return EmbeddingMixture(position[is_word], word_ids[rows[is_word]], weights[position, candidate][is_word])

    @cached_property
    def _character_keys(self) -> np.ndarray:
        """[dimension, known symbol] vectors whose product with a token's query vector is a logit."""
        return self._graph(self.vocabulary.ids[self.vocabulary.known_symbols].astype(np.int32))[2].T

    @cached_property
    def _lexicon_ngrams(self) -> tuple[np.ndarray, np.ndarray]:
        """The lexicon's Han words as sorted packed n-grams, and their word ids."""
        words = pl.Series(self._lexicon.words.tolist(), dtype=pl.String)
        is_han_word = words.str.contains(f"^{symbols.ENCODABLE_PATTERN}{{1,{symbols.MAX_ORDER}}}$")
        ngrams = symbols.pack_ngrams(symbols.encode_words(words.filter(is_han_word)))
        return np.sort(ngrams), np.flatnonzero(is_han_word.to_numpy())[ngrams.argsort()]
