"""Word bigram models over one count table. They differ only in smoothing, which depends on the source of the counts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from pairs.text.lookups import find_sorted_keys
from pairs.text.segmentation import Words

_ID_BITS = 31
_DISCOUNT = 0.75  # the standard value for absolute discounting
_MIN_SORTED_LOOKUPS = 10_000  # with at least this many keys, sorting the keys makes the binary searches faster


def pack_bigrams(left_ids: np.ndarray | int, right_ids: np.ndarray | int) -> np.ndarray:
    """One integer key per bigram, which is negative if either id is."""
    return np.left_shift(left_ids, _ID_BITS, dtype=np.int64) | right_ids


class BigramCounts(NamedTuple):
    keys: np.ndarray  # from `pack_bigrams`, sorted
    counts: np.ndarray

    @classmethod
    def from_ids(cls, left_ids: np.ndarray, right_ids: np.ndarray) -> Self:
        return cls(*np.unique(pack_bigrams(left_ids, right_ids), return_counts=True))

    def unpack_ids(self) -> tuple[np.ndarray, np.ndarray]:
        """The left and the right id of each key."""
        return self.keys >> _ID_BITS, self.keys & (1 << _ID_BITS) - 1

    def get_counts(self, left_ids: np.ndarray, right_ids: np.ndarray) -> np.ndarray:
        keys = pack_bigrams(left_ids, right_ids)
        counts = np.zeros(keys.shape, self.counts.dtype)
        if len(self.keys):
            order = keys.argsort(axis=None) if keys.size >= _MIN_SORTED_LOOKUPS else slice(None)
            rows, is_present = find_sorted_keys(self.keys, keys.ravel()[order])
            counts.ravel()[order] = self.counts[rows] * is_present
        return counts


@dataclass
class BigramModel(ABC):
    table: BigramCounts
    unigram_counts: np.ndarray  # by word id
    total_count: float

    def compute_pmi(self, left_ids: np.ndarray, right_ids: np.ndarray, held_out: np.ndarray | int = 0) -> np.ndarray:
        """ln(P(left, right) / (P(left) P(right))), without the `held_out` occurrences that are being scored."""
        return self.smooth_pmi(self.table.get_counts(left_ids, right_ids) - held_out, left_ids, right_ids)

    def smooth_pmi(self, counts: np.ndarray, left_ids: np.ndarray, right_ids: np.ndarray) -> np.ndarray:
        """`compute_pmi` for bigrams whose `counts` have been looked up."""
        expected = self.unigram_counts[left_ids] * self.unigram_counts[right_ids] / self.total_count
        return np.log(self._smooth_ratio(counts, expected, left_ids, right_ids))

    @abstractmethod
    def _smooth_ratio(self, counts: np.ndarray, expected: np.ndarray, *ids: np.ndarray) -> np.ndarray:
        """A positive estimate of `counts / expected`."""


class DiscountedBigramModel(BigramModel):
    """Smooths mined counts. Unseen bigrams get the discounted mass, which grows with a word's distinct neighbours."""

    @cached_property
    def _diversity(self) -> list[np.ndarray]:
        """Two arrays by word id, for left and for right words: (distinct neighbours + 1) / occurrences."""
        counts = self.unigram_counts
        return [(np.bincount(ids, minlength=len(counts)) + 1) / counts for ids in self.table.unpack_ids()]

    def _smooth_ratio(self, counts: np.ndarray, expected: np.ndarray, *ids: np.ndarray) -> np.ndarray:
        diversity = np.maximum(self._diversity[0][ids[0]], self._diversity[1][ids[1]])
        return np.maximum(counts - _DISCOUNT, 0) / expected + _DISCOUNT * diversity / (1 + expected) ** 0.5


@dataclass
class PrunedBigramModel(BigramModel):
    """For a published table: a missing bigram is evidence only if its expected count is near `min_count` or above."""

    min_count: float

    def _smooth_ratio(self, counts: np.ndarray, expected: np.ndarray, *ids: np.ndarray) -> np.ndarray:
        return np.where(counts > 0, counts / np.maximum(expected, 1), 1 / (1 + 3 * expected / self.min_count))


@dataclass
class InterpolatedBigramModel(BigramModel):
    """For a catalogue, whose word order predicts only a fraction `weight` of the bigrams in queries."""

    weight: float

    def _smooth_ratio(self, counts: np.ndarray, expected: np.ndarray, *ids: np.ndarray) -> np.ndarray:
        return 1 - self.weight + self.weight * np.maximum(counts - _DISCOUNT, 0) / (expected + 1 / self.total_count)


class LanguageModel(NamedTuple):
    score_word: Callable[[str], float]  # ln P(word)
    encode_words: Callable[[Sequence[str]], np.ndarray]  # [word, 2] ids as a bigram's right word, then as its left
    bigrams: BigramModel

    def score_phrases(self, phrases: Sequence[Words]) -> np.ndarray:
        """ln P(phrase) for each of `phrases`."""
        scores = np.array([sum(map(self.score_word, words)) for words in phrases], float)
        if rows := [row for row, words in enumerate(phrases) for _ in words[1:]]:
            left_ids = self.encode_words([word for words in phrases for word in words[:-1]])[:, 1]
            right_ids = self.encode_words([word for words in phrases for word in words[1:]])[:, 0]
            np.add.at(scores, rows, self.bigrams.compute_pmi(left_ids, right_ids))
        return scores

    def score_transitions(self, phrases: Sequence[Words], left_rows: np.ndarray, right_rows: np.ndarray) -> np.ndarray:
        """The PMI between the last word of `phrases[left_rows]` and the first word of `phrases[right_rows]`."""
        first_ids, last_ids = (self.encode_words([words[index] for words in phrases]) for index in (0, -1))
        return self.bigrams.compute_pmi(last_ids[left_rows, 1], first_ids[right_rows, 0])
