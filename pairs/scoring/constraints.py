"""Hard constraints on candidates, and adjustments to the ranker's log odds."""

from typing import NamedTuple

import polars as pl

from pairs.config.spelling import CHANNEL
from pairs.languages.morphology import Morphology
from pairs.text.reasons import select_first_reason


class AdjustmentParameters(NamedTuple):
    """Chosen by hand. The `*_catalog` fields and `log_excess` are log-odds adjustments in nats."""

    correction_in_catalog: float = 1.0
    correction_not_in_catalog: float = -1.5
    typed_in_catalog: float = -1.0
    log_excess: float = -2.0  # for each factor of e by which the typed word's count exceeds its expected count
    max_typo_rate: float = 0.1  # per word
    max_deleted_space_rate: float = 0.2  # per occurrence of the bigram
    pseudo_count: int = 3  # added to the expected count


_ADJUSTMENT = AdjustmentParameters()
_MIN_CATALOG_COUNT_RATIO = 20  # minimum catalogue count of the correction, divided by that of the typed word
INFLECTION_REASON = "an inflection of the same word"


def get_rejection_reason(covered_words: pl.Series, morphology: Morphology) -> pl.Expr:
    """The reason to reject a single-word candidate, or null. `covered_words` are part of a span or variant pair."""
    typed, correct, catalog_count = pl.col("misspelled"), pl.col("correct"), pl.col("in_catalog")
    is_rare = (catalog_count <= 2) & (pl.col("correction_in_catalog") >= _MIN_CATALOG_COUNT_RATIO * catalog_count)
    is_catalog_typo = is_rare & (pl.col("distance") == 1) & (pl.col("source") != "joined")
    reasons = {
        "the word is in the catalogue": (catalog_count > 0) & ~is_catalog_typo,
        "the word is part of another pair": typed.is_in(covered_words.implode()),
        INFLECTION_REASON: morphology.is_inflection(typed, correct) | morphology.is_inflection(correct, typed),
        "the correction deletes a prefix": morphology.is_prefix_dropped(typed, correct),
    }
    return select_first_reason(reasons)


def compute_log_odds_adjustment(morphology: Morphology) -> pl.Expr:
    is_in_catalog = pl.col("correction_in_catalog") > 0
    absent_score = pl.when(is_in_catalog.any()).then(_ADJUSTMENT.correction_not_in_catalog).otherwise(0)
    catalog_score = pl.when(is_in_catalog).then(_ADJUSTMENT.correction_in_catalog).otherwise(absent_score)
    catalog_score += _ADJUSTMENT.typed_in_catalog * (pl.col("in_catalog") > 0)
    is_offensive = morphology.is_offensive(pl.col("correct")) & ~morphology.is_offensive(pl.col("misspelled"))
    return catalog_score + CHANNEL.offensive_word * is_offensive + _ADJUSTMENT.log_excess * _compute_log_excess()


def _compute_log_excess() -> pl.Expr:
    """max(0, ln(observed / (expected + `pseudo_count`))): positive for a word too frequent to be a typo, like kubuntu.

    Swaps can be systematic errors and get 0, as do phonetic spellings and single deletions that keep the first letter.
    """
    distance, corpus_size = pl.col("distance"), pl.col("corpus_size")
    observed = pl.min_horizontal("support", pl.col("log_prior").exp() * corpus_size)  # in the sampled lines
    typo_count = _ADJUSTMENT.max_typo_rate * (pl.col("correction_log_prior") + pl.col("channel")).exp() * corpus_size
    joined_count = _ADJUSTMENT.max_deleted_space_rate * pl.col("internal_bigram_count")
    is_deletion_or_swap = (pl.col("inserts") + pl.col("replaces") == 0) & (distance == 1)
    is_common_error = (pl.col("phonetic_key_distance") == 0) | is_deletion_or_swap
    has_same_initial = pl.col("misspelled").str.head(1) == pl.col("correct").str.head(1)
    is_systematic = has_same_initial & is_common_error | (pl.col("swaps") == distance)
    expected = pl.when(source="joined").then(joined_count).when(is_systematic).then(observed).otherwise(typo_count)
    return (observed / (expected + _ADJUSTMENT.pseudo_count)).log().clip(lower_bound=0)


def is_context_dependent() -> pl.Expr:
    """Whether `misspelled` has a candidate with a high posterior at some occurrences and a low one at others."""
    has_varying_posterior = (pl.col("low_posterior_fraction") >= 0.3) & (pl.col("posterior") >= 0.25)
    return (has_varying_posterior & (pl.col("occurrence_count") >= 2)).any().over("misspelled")
