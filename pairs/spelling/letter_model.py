"""A letter 4-gram model, which scores a string as a word or name that no lexicon lists."""

from typing import NamedTuple, Self

import numpy as np

from pairs.text import letters
from pairs.text.letters import Alphabet

_ORDER = 4
_DISCOUNT = 0.8


class LetterModel(NamedTuple):
    alphabet: Alphabet
    log_probabilities: np.ndarray  # [n-gram] ln P(last letter | preceding letters)

    @classmethod
    def from_words(cls, alphabet: Alphabet, words: letters.Strings) -> Self:
        """Fits the model by interpolated absolute discounting."""
        ngrams, mask = _encode_ngrams(alphabet, words)
        ngram_counts = np.bincount(ngrams[mask], minlength=alphabet.size**_ORDER).reshape((alphabet.size,) * _ORDER)
        probabilities = np.full(alphabet.size, 1 / alphabet.size)
        for order in range(1, _ORDER + 1):
            counts = ngram_counts.sum(axis=tuple(range(_ORDER - order)))
            backoff = (_DISCOUNT * np.count_nonzero(counts, axis=-1, keepdims=True) + 1) * probabilities
            probabilities = ((counts - _DISCOUNT).clip(min=0) + backoff) / (counts.sum(axis=-1, keepdims=True) + 1)
        return cls(alphabet, np.log(probabilities).ravel().astype(np.float32))

    def score_words(self, words: letters.Strings) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the minimum log probability of each word's letters and end marker."""
        ngrams, mask = _encode_ngrams(self.alphabet, words)
        scores = np.where(mask, self.log_probabilities[ngrams], 0)
        return scores.sum(axis=1) / mask.sum(axis=1).astype(np.float32), scores.min(axis=1)


def _encode_ngrams(alphabet: Alphabet, words: letters.Strings) -> tuple[np.ndarray, np.ndarray]:
    """Two [word, position] arrays: the index of the n-gram ending at each position, and a mask, false for padding."""
    code_points = letters.to_code_points(words)
    padded = np.pad(alphabet.encode_code_points(code_points), ((0, 0), (_ORDER - 1, 1))).astype(np.int32)
    width = code_points.shape[1] + 1
    ngrams = np.zeros((len(code_points), width), np.int32)
    for offset in range(_ORDER):
        ngrams = ngrams * alphabet.size + padded[:, offset : offset + width]
    return ngrams, np.arange(width) <= letters.get_lengths(code_points)[:, None]
