"""An edit replaces `start:end` of a clause's row with a packed `ngram` of up to `MAX_ORDER` symbols, or 0 for none."""

import numpy as np
import polars as pl

from pairs.spelling.characters.jit import jit_compile
from pairs.spelling.characters.symbols import SYMBOL_BITS, SYMBOL_MASK

# `channel` is ln P(typed | `ngram` was intended, and there is an error at this position).
EDIT_DTYPE = np.dtype(
    [("ngram", "i8"), ("clause", "i4"), ("channel", "f4"), ("start", "i2"), ("end", "i2"), ("error_type", "i2")]
)


def to_edit_frame(edits: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame({name: edits[name].copy() for name in EDIT_DTYPE.names or ()})


def apply_edits(rows: np.ndarray, edits: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """`rows` after the disjoint `edits`, and each symbol's original position, or -1 for a new symbol."""
    edits, records = edits.sort("clause", "start", "end", descending=True), np.zeros(len(edits), EDIT_DTYPE)
    for name in ("ngram", "clause", "start", "end"):
        records[name] = edits[name]
    rows, origins = rows.copy(), np.tile(np.arange(rows.shape[1], dtype=np.int16), (len(rows), 1))
    _apply_sorted_edits(rows, origins, records)
    return rows, origins


@jit_compile
def apply_edit(row: np.ndarray, edit: np.void, result: np.ndarray) -> int:
    """Writes the edited `row` to `result`, and returns the end position of the new n-gram."""
    end = edit["start"] + get_ngram_length(edit["ngram"])
    for position in range(len(row)):
        if position < edit["start"]:
            result[position] = row[position]
        elif position < end:
            result[position] = edit["ngram"] >> SYMBOL_BITS * (end - 1 - position) & SYMBOL_MASK
        else:
            result[position] = row[min(position - end + edit["end"], len(row) - 1)]
    return end


@jit_compile
def get_ngram_length(ngram: int) -> int:
    length = 0
    while ngram >> SYMBOL_BITS * length:
        length += 1
    return length


@jit_compile
def _apply_sorted_edits(rows: np.ndarray, origins: np.ndarray, edits: np.ndarray) -> None:
    """`edits` are sorted from right to left, so that none shifts the position of the next."""
    for edit in edits:
        row, origin = rows[edit["clause"]], origins[edit["clause"]]
        end, previous = apply_edit(row.copy(), edit, row), origin.copy()
        for position in range(edit["start"], len(row)):
            origin[position] = -1 if position < end else previous[min(position - end + edit["end"], len(row) - 1)]
