"""The reasons why a row is skipped or repaired, and the row count for each reason."""

from collections import Counter
from enum import StrEnum
from typing import Self

import polars as pl
from msgspec import Struct, field

MAX_EXAMPLE_LINES = 10
NO_ERROR = pl.lit(None, pl.String).alias("error")  # a null `error` marks a valid row


class RowError(StrEnum):  # the values are shown in summaries; the lists below depend on the member order
    # The row is malformed, and counts toward `max_lost`.
    INVALID_ENCODING = "bad bytes for the encoding"
    INVALID_JSON = "not valid JSON"
    NESTING_TOO_DEEP = "nested too deeply"
    NOT_AN_OBJECT = "not a JSON object"
    WRONG_TYPE = "the text is not a string"
    RENAMED_FIELD = "the text is in another field"
    TOO_FEW_CELLS = "fewer cells than the header"
    TOO_MANY_CELLS = "more cells than the header"
    UNCLOSED_QUOTE = "a quote is not closed"
    FORMAT_MISMATCH = "not in the format of the other lines"
    TRUNCATED = "the file is cut off here"
    # The row is well-formed, but has no text to mine.
    NO_TEXT = "no text"
    NUMERIC_TEXT = "the text is a number"
    NOT_A_SEARCH = "not a search"
    PLACEHOLDER = "a total or a placeholder"
    NOT_USER_TURN = "not a user's turn"
    DUPLICATE = "a duplicate of another row"
    # The row is repaired and used.
    LONE_SURROGATE = "a lone surrogate, removed"
    INVALID_COUNT = "the count is not a number, taken as 1"


_ALL_ERRORS = list(RowError)
UNRECOVERABLE_ERRORS = _ALL_ERRORS[: _ALL_ERRORS.index(RowError.NO_TEXT)]
REPAIRED_ERRORS = _ALL_ERRORS[_ALL_ERRORS.index(RowError.LONE_SURROGATE) :]


class RowErrorStats(Struct, frozen=True):
    """For each error in one file, the row count and the first `MAX_EXAMPLE_LINES` line numbers."""

    counts: dict[RowError, int] = field(default_factory=dict)
    lines: dict[RowError, list[int]] = field(default_factory=dict)

    @classmethod
    def from_rows(cls, rows: pl.DataFrame) -> Self:
        first_lines = pl.col("line").unique().sort().head(MAX_EXAMPLE_LINES)
        groups = rows.select("line", "error").drop_nulls("error").group_by("error").agg(pl.len(), first_lines).rows()
        counts = {RowError(error): row_count for error, row_count, _ in groups}
        return cls(counts, {RowError(error): line_numbers for error, _, line_numbers in groups})

    def __add__(self, other: Self) -> Self:
        counts = Counter(self.counts) + Counter(other.counts)
        lines = {error: sorted(self.lines.get(error, []) + other.lines.get(error, [])) for error in counts}
        return type(self)(dict(counts), {error: numbers[:MAX_EXAMPLE_LINES] for error, numbers in lines.items()})


def flag_rows(condition: pl.Expr, error: RowError) -> pl.Expr:
    return pl.when(condition).then(pl.lit(error.value))
