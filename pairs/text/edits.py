"""Vectorised alignment: the edits that transform an intended word into the typed word."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import polars as pl
from rapidfuzz.distance import OSA
from rapidfuzz.process import cpdist

from pairs.text import letters

_BATCH_SIZE = 16_384  # word pairs per batch, so that the distance tables fit in the CPU cache


class EditOp(IntEnum):
    INSERT = 0
    DELETE = 1
    REPLACE = 2
    SWAP = 3


class Edits(NamedTuple):  # parallel arrays with one element per edit
    pair_index: np.ndarray
    op: np.ndarray
    position: np.ndarray  # index in the intended word; an insertion precedes it, and a swap is at its second letter
    typed: np.ndarray  # the typed code point; for a deletion the next one, or 0 at the end of the word

    def count_ops(self, pair_count: int) -> np.ndarray:
        """The edit counts, with shape [pair_count, len(EditOp)]."""
        counts = np.bincount(self.pair_index * len(EditOp) + self.op, minlength=pair_count * len(EditOp))
        return counts.reshape(pair_count, len(EditOp))


def compute_edit_distances(left: pl.Series, right: pl.Series) -> np.ndarray:
    """Row-wise optimal string alignment distances: a swap of adjacent letters is one edit."""
    return cpdist(left.to_list(), right.to_list(), scorer=OSA.distance, dtype=np.int32, workers=-1)


def align_words(typed: np.ndarray, intended: np.ndarray) -> Edits:
    """A minimal edit sequence for each row of two code point matrices. Stored weights depend on the tie-breaking."""
    lengths = np.maximum(letters.get_lengths(typed), letters.get_lengths(intended))
    order = np.argsort(lengths, kind="stable")
    edits = [np.empty((4, 0), np.int64)]
    for start in range(0, len(order), _BATCH_SIZE):
        rows = order[start : start + _BATCH_SIZE]
        width = lengths[rows[-1]]
        traced = _trace_edits(_transpose_words(typed[rows], width), _transpose_words(intended[rows], width))
        edits += [np.stack([rows[pair_index], *fields]) for pair_index, *fields in traced]
    return Edits(*np.concatenate(edits, axis=1))


def _transpose_words(code_points: np.ndarray, width: int) -> np.ndarray:
    """`code_points` with shape [`width` + 2, word_count]. The two extra positions are zero padding for lookahead."""
    columns = np.zeros((width + 2, len(code_points)), np.uint32)
    columns[: min(width, code_points.shape[1])] = code_points.T[:width]
    return columns


def _compute_suffix_distances(typed: np.ndarray, intended: np.ndarray) -> np.ndarray:
    """Element [i, j, pair] is the edit distance between `typed[i:]` and `intended[j:]`. Skipping padding costs 0."""
    size = len(typed)
    mismatch = typed[:, None] != intended[None, :]
    insertion_cost, deletion_cost = typed > 0, intended > 0
    distances = np.zeros((size + 1, size + 1, typed.shape[1]), np.uint8)
    distances[:size] = insertion_cost[::-1].cumsum(axis=0, dtype=np.uint8)[::-1, None]
    distances[size - 2 :, :size] = deletion_cost[::-1].cumsum(axis=0, dtype=np.uint8)[::-1]
    for i in reversed(range(size - 2)):
        next_row = distances[i + 1]
        best = np.minimum(next_row[1 : size - 1] + mismatch[i, :-2], next_row[: size - 2] + insertion_cost[i])
        invalid_swap_cost = (mismatch[i, 1:-1] | mismatch[i + 1, :-2]) * np.uint8(size)
        best = np.minimum(best, distances[i + 2, 2:size] + 1 + invalid_swap_cost)
        for j in reversed(range(size - 2)):
            np.minimum(best[j], distances[i, j + 1] + deletion_cost[j], out=distances[i, j])
    return distances


def _trace_edits(typed: np.ndarray, intended: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    """Yields the fields of `Edits` from left to right, so a deletion in a double letter gets the second position."""
    distances = _compute_suffix_distances(typed, intended)
    pair_index = np.flatnonzero(distances[0, 0])
    i = j = (typed != intended).argmax(axis=0)[pair_index]
    while len(pair_index):
        typed_letter, intended_letter = typed[i, pair_index], intended[j, pair_index]
        is_edit, remaining = typed_letter != intended_letter, distances[i, j, pair_index] - 1
        is_transposed = (typed_letter == intended[j + 1, pair_index]) & (intended_letter == typed[i + 1, pair_index])
        is_swap = is_edit & is_transposed & (distances[i + 2, j + 2, pair_index] == remaining)
        is_replacement = (typed_letter > 0) & (intended_letter > 0) & (distances[i + 1, j + 1, pair_index] == remaining)
        is_deletion = (intended_letter > 0) & (distances[i, j + 1, pair_index] == remaining)
        conditions = [is_swap, ~is_edit | is_replacement, is_deletion]
        op = np.select(conditions, [EditOp.SWAP, EditOp.REPLACE, EditOp.DELETE], EditOp.INSERT)
        yield pair_index[is_edit], op[is_edit], (j + is_swap)[is_edit], typed_letter[is_edit]
        i, j = i + (op != EditOp.DELETE) + is_swap, j + (op != EditOp.INSERT) + is_swap
        is_unfinished = distances[i, j, pair_index] > 0
        pair_index, i, j = pair_index[is_unfinished], i[is_unfinished], j[is_unfinished]
