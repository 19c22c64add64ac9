"""The probability of each edit, given the intended letter and the one before it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save

from pairs.text import letters
from pairs.text.edits import EditOp, Edits, align_words
from pairs.text.letters import Alphabet

_BACKOFF_COUNT = 150  # a context with this count has the same weight as its lower-order estimate
_PRIOR_EDIT_RATE = 0.03  # the prior probability of each operation at a letter: about one edit per word


@dataclass(frozen=True)
class EditErrorModel:
    """An outcome is the insertion of a symbol before a letter, its replacement by one, its deletion or a swap."""

    alphabet: Alphabet
    edit_counts: np.ndarray  # [previous letter, letter, outcome]
    context_counts: np.ndarray  # [previous letter, letter] by symbol id; 0 is the word boundary

    @classmethod
    def from_alphabet(cls, alphabet: Alphabet) -> Self:
        """A model whose counts are all zero."""
        size = alphabet.size
        return cls(alphabet, np.zeros((size, size, 2 * size + 2), np.float32), np.zeros((size, size), np.float32))

    @classmethod
    def load(cls, alphabet: Alphabet, path: Path) -> Self:
        return cls(alphabet, **load_file(path))

    def save(self, path: Path) -> None:
        path.write_bytes(save({"edit_counts": self.edit_counts, "context_counts": self.context_counts}))

    def __add__(self, other: Self) -> Self:
        edit_counts, context_counts = self.edit_counts + other.edit_counts, self.context_counts + other.context_counts
        return type(self)(self.alphabet, edit_counts, context_counts)

    @classmethod
    def from_pairs(cls, alphabet: Alphabet, typed: np.ndarray, intended: np.ndarray) -> Self:
        """Counts the edits between the rows of two code point matrices."""
        model = cls.from_alphabet(alphabet)
        indexes = model._index_edits(align_words(typed, intended), intended), model._index_contexts(intended).ravel()
        for counts, index in zip((model.edit_counts, model.context_counts), indexes, strict=True):
            counts.ravel()[:] = np.bincount(index, minlength=counts.size)
        model.context_counts[0, 0] = 0  # padding
        return model

    @cached_property
    def probabilities(self) -> np.ndarray:
        """[previous letter, letter, outcome] P(outcome | context, misspelled), backed off to shorter contexts."""

        def smooth_counts(axes: tuple[int, ...], lower_order: np.ndarray) -> np.ndarray:
            total = self.context_counts[..., None].sum(axes, keepdims=True)
            return (self.edit_counts.sum(axes, keepdims=True) + _BACKOFF_COUNT * lower_order) / (total + _BACKOFF_COUNT)

        overall = smooth_counts((0, 1), _PRIOR_EDIT_RATE / np.bincount(self._operations)[self._operations])
        by_letter, by_previous = smooth_counts((0,), overall), smooth_counts((1,), overall)
        # An inserted key is adjacent to the previous letter as often as to the next one.
        return smooth_counts((), np.where(self._operations == EditOp.INSERT, (by_letter + by_previous) / 2, by_letter))

    def score_edits(self, edits: Edits, intended: np.ndarray) -> np.ndarray:
        """ln P(typed | intended, misspelled) for each row of `intended`."""
        log_probabilities = np.log(self.probabilities).ravel()[self._index_edits(edits, intended)]
        return np.bincount(edits.pair_index, log_probabilities, minlength=len(intended))

    def score_pairs(self, typed: np.ndarray, intended: np.ndarray) -> np.ndarray:
        """`score_edits` after aligning the code point matrices `typed` and `intended`."""
        return self.score_edits(align_words(typed, intended), intended)

    def sample_errors(self, intended: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Applies one random edit to each row of a code point matrix. The result is one column wider."""
        rows, contexts, size = np.arange(len(intended)), self._index_contexts(intended), self.alphabet.size
        position = _sample_columns(self._sampling_weights.sum(axis=1)[contexts], rng)
        outcome = _sample_columns(self._sampling_weights[contexts[rows, position]], rng)
        operation, edit_index = self._operations[outcome][:, None], position[:, None]
        column = np.arange(intended.shape[1] + 1)
        source_index = column + (operation == EditOp.DELETE) * (column >= edit_index)
        source_index -= (operation == EditOp.INSERT) * (column > edit_index)
        source_index += (operation == EditOp.SWAP) * ((column == edit_index - 1).astype(int) - (column == edit_index))
        typed = np.take_along_axis(np.pad(intended, ((0, 0), (0, 2))), source_index, axis=1)
        has_symbol, symbols = outcome < 2 * size, letters.to_code_points([self.alphabet.symbols])[0]
        typed[rows[has_symbol], position[has_symbol]] = symbols[outcome[has_symbol] % size]
        return typed

    @cached_property
    def _operations(self) -> np.ndarray:
        """The `EditOp` of each outcome: insertions by symbol id, replacements by symbol id, the deletion, the swap."""
        size = self.alphabet.size
        return np.repeat([EditOp.INSERT, EditOp.REPLACE, EditOp.DELETE, EditOp.SWAP], [size, size, 1, 1])

    @cached_property
    def _sampling_weights(self) -> np.ndarray:
        """[context, outcome] `probabilities` with zero for invalid edits, such as deleting the word boundary."""
        weights, size, operations = self.probabilities.copy(), self.alphabet.size, self._operations
        non_letters = np.array([0, self.alphabet.symbols.index(" "), self.alphabet.unknown_id])
        weights[..., non_letters] = weights[..., size + non_letters] = 0
        weights[:, 0, operations != EditOp.INSERT] = weights[0, :, operations == EditOp.SWAP] = weights[0, 0] = 0
        ids = np.arange(size)
        weights[:, ids, size + ids] = weights[ids, ids, -1] = 0
        return weights.reshape(size**2, -1)

    def _index_contexts(self, intended: np.ndarray) -> np.ndarray:
        """[word, position] flat indexes into `context_counts`. The end of a word is a position too."""
        padded = np.pad(self.alphabet.encode_code_points(intended), ((0, 0), (1, 1))).astype(np.int16)
        return padded[:, :-1] * self.alphabet.size + padded[:, 1:]

    def _index_edits(self, edits: Edits, intended: np.ndarray) -> np.ndarray:
        """The flat index into `edit_counts` of each of `edits`."""
        encode, width = self.alphabet.encode_code_points, intended.shape[1]
        first_outcomes = np.unique(self._operations, return_index=True)[1]  # indexed by `EditOp`
        has_symbol = (edits.op == EditOp.INSERT) | (edits.op == EditOp.REPLACE)
        previous, letter = (
            encode(intended[edits.pair_index, position.clip(0, width - 1)]) * ((position >= 0) & (position < width))
            for position in (edits.position - 1, edits.position)
        )
        outcome = first_outcomes[edits.op] + has_symbol * encode(edits.typed)
        return np.ravel_multi_index((previous, letter, outcome), self.edit_counts.shape)


def _sample_columns(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One column index per row, in proportion to the row's weights."""
    totals = weights.cumsum(axis=1)
    return (totals > rng.random((len(weights), 1)) * totals[:, -1:]).argmax(axis=1)
