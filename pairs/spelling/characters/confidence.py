"""Converts the odds of candidate edits to confidences. `priors` has the log odds that each clause contains an error."""

import numpy as np
import polars as pl

from pairs.spelling.characters.confusions import ErrorType

MIN_CONFIDENCE = 0.5  # for a correction to be applied
# A valid name can resemble any error, and the ranker is trained on few names, so log odds above `_LOG_ODDS_KNEE` grow
# with `_LOG_ODDS_SLOPE`. Both were fitted on model-labelled search logs. The other constants were chosen by hand.
_LOG_ODDS_KNEE, _LOG_ODDS_SLOPE = 2.3, 0.55
_LATER_PRIOR_WEIGHT = 0.5  # scales the prior for each edit after a clause's first, since errors cluster
_MAX_INTERACTION_DISTANCE = 3  # in characters, between the starts of two errors that mask each other


def compute_confidences(candidates: pl.DataFrame, priors: np.ndarray) -> pl.DataFrame:
    """The rows of `CharacterSpeller.generate_candidates` with a `confidence`, sorted by clause and position."""
    edits = candidates.with_columns(confidence=compute_edit_confidence(candidates, priors))
    is_romanized = pl.col("error_type") == ErrorType.ROMANIZATION
    edits = pl.concat([edits.filter(is_romanized), _adjust_dependent_edits(edits.filter(~is_romanized))])
    return edits.drop("odds", "total_odds", "iteration").sort("clause", "start", "end")


def compute_edit_confidence(candidates: pl.DataFrame, priors: np.ndarray) -> pl.Expr:
    """The confidence of each candidate, independent of the other edits in its clause."""
    # Romanization is never injected, so its odds come from the noisy channel and already include a prior.
    weight = pl.when(error_type=ErrorType.ROMANIZATION).then(0).when(iteration=0).then(1).otherwise(_LATER_PRIOR_WEIGHT)
    log_odds = pl.col("total_odds").log()
    log_odds = pl.min_horizontal(log_odds, _LOG_ODDS_KNEE + _LOG_ODDS_SLOPE * (log_odds - _LOG_ODDS_KNEE))
    log_odds += weight * pl.Series(priors[candidates["clause"].to_numpy()])
    return pl.col("odds") / pl.col("total_odds") / (1 + (-log_odds).exp())


def compute_clause_odds(candidates: pl.DataFrame, clause_count: int) -> np.ndarray:
    """[clause] the likelihood ratio of an error to no error."""
    first_edits = candidates.filter(pl.col("error_type") != ErrorType.ROMANIZATION, iteration=0)
    return np.bincount(first_edits["clause"], first_edits["total_odds"], clause_count)


def is_accepted() -> pl.Expr:
    return pl.col("confidence") >= MIN_CONFIDENCE


def _adjust_dependent_edits(edits: pl.DataFrame) -> pl.DataFrame:
    """Each edit was scored with its clause's earlier edits applied, so a confident edit supports its predecessor.

    This detects two errors in one word, where either correction alone gains little.
    """
    confidence, clause, start = pl.col("confidence"), pl.col("clause"), pl.col("start")
    has_successor = ((start.shift(-1) - start).abs() <= _MAX_INTERACTION_DISTANCE) & (clause.shift(-1) == clause)
    successor = pl.when(has_successor).then(confidence.shift(-1)).otherwise(0)
    odds = confidence * (successor / (1 - successor)).clip(lower_bound=1)
    edits = edits.sort("clause", "iteration").with_columns(confidence=odds / (odds + 1 - confidence))
    minimum = confidence.cum_min().over("clause")  # an edit that depends on a rejected edit is rejected too
    return edits.with_columns(confidence=pl.when(minimum < MIN_CONFIDENCE).then(minimum).otherwise(confidence))
