"""Finds candidate neighbours by joining on the hashes of deletion variants. A match may be up to 4 edits away."""

from functools import cache
from itertools import combinations

import numpy as np
import polars as pl

from pairs.text import letters

_MIN_KEY_LENGTHS = (0, 2, 4)  # indexed by deletion count: shorter keys would match almost any two words
_MAX_LENGTH_FOR_TWO_DELETIONS = 24  # the number of two-deletion keys grows quadratically with the word length
_HASH_MULTIPLIERS = np.random.default_rng(0).integers(1, 2**63, 2 * letters.MAX_WORD_LENGTH, dtype=np.uint64)


class SymmetricDeleteIndex:
    """`targets` and `queries` are code point matrices. `max_deletions` is 1 or 2: a scalar, or one value per row."""

    def __init__(self, targets: np.ndarray, max_deletions: np.ndarray | int = 2) -> None:
        self._keys = _compute_deletion_keys(targets, max_deletions).rename({"row": "target"})

    def find_neighbors(self, queries: np.ndarray, max_deletions: np.ndarray | int = 2) -> pl.DataFrame:
        """The row indexes `query` and `target` of each match, and `deletions`: a lower bound on their edit distance."""
        matches = _compute_deletion_keys(queries, max_deletions).lazy().join(self._keys.lazy(), on="key")
        deletion_count = pl.max_horizontal("deletions", "deletions_right").min()
        return matches.group_by("target", query="row").agg(deletions=deletion_count).collect()


def _compute_deletion_keys(code_points: np.ndarray, max_deletions: np.ndarray | int) -> pl.DataFrame:
    limits = np.broadcast_to(max_deletions, len(code_points))
    parts = [(np.empty(0, np.uint64), np.empty(0, np.uint32), np.empty(0, np.uint8))]
    for rows, words in letters.group_by_length(code_points):
        length = words.shape[1]
        for deletion_count in range(3 if length <= _MAX_LENGTH_FOR_TWO_DELETIONS else 2):
            if length - deletion_count >= _MIN_KEY_LENGTHS[deletion_count]:
                is_allowed = limits[rows] >= deletion_count
                keys = words[is_allowed].astype(np.uint64) @ _build_hash_matrix(length, deletion_count)
                key_rows = rows[is_allowed].astype(np.uint32).repeat(keys.shape[1])
                parts.append((keys.ravel(), key_rows, np.full(keys.size, deletion_count, np.uint8)))
    return pl.DataFrame(list(map(np.concatenate, zip(*parts, strict=True))), ["key", "row", "deletions"], orient="col")


@cache
def _build_hash_matrix(length: int, deletion_count: int) -> np.ndarray:
    """[position, variant] multipliers that hash each way to delete `deletion_count` of `length` letters."""
    variants = list(combinations(range(length), length - deletion_count))
    matrix = np.zeros((length, len(variants)), np.uint64)
    for column, kept_positions in enumerate(variants):
        matrix[list(kept_positions), column] = _HASH_MULTIPLIERS[: len(kept_positions)]
    return matrix
