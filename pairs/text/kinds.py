"""Predicates for the `kind` of a pair: typo, spacing, real-word or variant."""

import polars as pl

# `misspelled` is invalid in every context. In a real-word pair it is valid in some contexts, and in a variant in all.
IS_NON_WORD_ERROR = pl.col("kind").is_in(["typo", "spacing"])


def is_spacing_error(typed: pl.Expr, intended: pl.Expr) -> pl.Expr:
    return typed.str.replace_all(" ", "") == intended.str.replace_all(" ", "")
