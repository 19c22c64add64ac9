"""Rejection reasons: a string column that is null for accepted rows."""

from collections.abc import Mapping

import polars as pl


def select_first_reason(reasons: Mapping[str, pl.Expr]) -> pl.Expr:
    """The first key of `reasons` whose condition is true, or null."""
    return pl.coalesce(pl.when(condition).then(pl.lit(reason)) for reason, condition in reasons.items())


def count_reasons(reasons: pl.Series) -> dict[str, int]:
    """The row count of each reason, in alphabetical order."""
    return dict(sorted(reasons.drop_nulls().value_counts().rows()))
