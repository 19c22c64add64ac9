"""The error model: P(typed | intended) for characters, adapted to the logs. Its constants were chosen by hand."""

from enum import IntEnum

import numpy as np
import polars as pl

from pairs.spelling.characters import symbols
from pairs.spelling.characters.resources import CharacterResources


class ErrorType(IntEnum):
    HOMOPHONE = 0
    NEAR_HOMOPHONE = 1
    HOMOGLYPH = 2
    WORD_HOMOPHONE = 3  # a two-character homophone from an input method
    SUBSTITUTION = 4  # by a character with no known similarity
    INSERTION = 5
    DELETION = 6
    SWAP = 7
    ROMANIZATION = 8  # syllables typed as letters and not converted


ERROR_TYPE_PRIORS = np.array([0.48, 0.08, 0.22, 0.12, 0.03, 0.03, 0.02, 0.02])  # by `ErrorType`, except `ROMANIZATION`
DUPLICATE_FRACTION = 0.4  # the fraction of insertions that duplicate an adjacent character
HOMOPHONE_FRACTION = 0.2  # the fraction of insertions that are homophones of an adjacent character
# `count` sums the confidences of substitutions of `typed` for `intended`, a symbol with `occurrences` in the logs.
ERROR_COUNT_SCHEMA = pl.Schema({"typed": pl.UInt16, "intended": pl.UInt16, "count": pl.Float64, "occurrences": int})

_BASE_ERROR_RATE = 0.005  # errors per occurrence of a character
_ERROR_PSEUDOCOUNT = 2.0  # smooths the estimates for rare characters
_GENERAL_WEIGHT = 0.6  # interpolation weight of the general confusions; the logs' confusions get the remainder


def adapt_confusions(language: CharacterResources, error_counts: pl.DataFrame) -> pl.DataFrame:
    """The general confusions, interpolated with `error_counts`, whose columns match `ERROR_COUNT_SCHEMA` by position.

    The probabilities of a character with an above-average error rate sum to more than 1.
    """
    typed, intended, count, occurrences = map(pl.col, error_counts.columns)
    rate = count / (_BASE_ERROR_RATE * occurrences + _ERROR_PSEUDOCOUNT)
    observed = error_counts.select(typed=typed, intended=intended, observed=rate)
    rows = language.load_confusions().join(observed, on=["typed", "intended"], how="full", coalesce=True)
    rows = rows.with_columns(pl.col("error_type").fill_null(ErrorType.SUBSTITUTION)).fill_null(0)
    probability = _GENERAL_WEIGHT * pl.col("probability") + (1 - _GENERAL_WEIGHT) * pl.col("observed")
    return rows.with_columns(probability=probability.cast(pl.Float32)).drop("observed").sort("typed", "intended")


def count_substitutions(rows: np.ndarray, edits: pl.DataFrame) -> pl.DataFrame:
    """The single-character substitutions among the `edits` of the clauses `rows`, in `ERROR_COUNT_SCHEMA`."""
    confidence, occurrences = pl.col("confidence"), np.bincount(rows[rows > 0], minlength=symbols.SYMBOL_COUNT)
    edits = edits.filter(pl.col("end") - pl.col("start") == 1, pl.col("ngram").is_between(1, symbols.SYMBOL_MASK))
    pairs = edits.select(confidence, typed=rows[edits["clause"], edits["start"]], intended="ngram")
    # The most confident occurrence is left out, since it may be the one that is being scored.
    pairs = pairs.group_by("typed", "intended").agg(count=(confidence.sum() - confidence.max()).round(3))
    pairs = pairs.filter(pl.col("typed") >= symbols.FIRST_HAN, pl.col("count") > 0).sort("typed", "intended")
    return pairs.with_columns(occurrences=occurrences[pairs["intended"]]).cast(ERROR_COUNT_SCHEMA)


def sample_errors(intended: np.ndarray, confusions: pl.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """A random typed symbol for each `intended` symbol. A symbol without confusions is returned unchanged."""
    table = confusions.sort("intended", maintain_order=True)
    totals = np.append(0, table["probability"].cast(float).cum_sum())
    start, end = (table["intended"].to_numpy().searchsorted(intended, side) for side in ("left", "right"))
    index = totals.searchsorted(totals[start] + rng.random(len(intended)) * (totals[end] - totals[start]), "right") - 1
    return np.where(end > start, table["typed"].to_numpy()[index.clip(max=len(table) - 1)], intended)
