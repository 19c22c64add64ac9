"""Computes each candidate's `confidence`, and sets `reason` on the candidates that cannot become pairs."""

import numpy as np
import polars as pl

from pairs.languages import WORD_LANGUAGE
from pairs.scoring import constraints
from pairs.scoring.decisions import NO_DECISIONS, REJECTED_REASON, REVIEW_SOURCE, get_approved_pairs, get_rejected_words
from pairs.scoring.ranker import MlpRanker, compute_ranker_features
from pairs.spelling.lattice import compute_confidences
from pairs.text.kinds import IS_NON_WORD_ERROR, is_spacing_error
from pairs.text.reasons import select_first_reason

_MIN_LIKELY_PROBABILITY = 0.5
_MAX_CHAIN_LENGTH = 3  # the maximum number of links that are followed in a correction chain
_COLUMNS = ("misspelled", "correct", "kind", "lang", "count", "source", "score_edit", "score_phonetic", "score_pmi")
_PAIR_KEY = ("misspelled", "correct")


def compute_calibrated_scores(
    candidates: pl.DataFrame, ranker: MlpRanker, decisions: pl.DataFrame = NO_DECISIONS
) -> pl.DataFrame:
    """Sets `probability`, the posterior, and `confidence`, which adds the posteriors of chains ending at `correct`."""
    candidates, morphology = _add_component_scores(candidates), WORD_LANGUAGE.morphology
    is_span, is_allowed = pl.col("log_odds").is_not_null(), pl.col("reason").is_null()  # the miner scores spans
    spans = candidates.filter(is_span).select(*_COLUMNS, probability=1 / (1 + (-pl.col("log_odds")).exp()))
    words = candidates.filter(~is_span)
    ranker_log_odds = pl.Series(ranker.compute_log_odds(compute_ranker_features(words, morphology)))
    words = words.with_columns(
        log_odds=constraints.compute_log_odds_adjustment(morphology) + ranker_log_odds,
        reason=constraints.get_rejection_reason(_find_covered_words(spans, words), morphology),
    )
    # A rejected inflection stays in the normalization, because it is evidence that the typed word is valid.
    is_competing = is_allowed | (pl.col("reason") == constraints.INFLECTION_REASON)
    log_odds = words.select(pl.when(is_competing).then("log_odds").otherwise(-np.inf)).to_series().to_numpy()
    word_index = words["misspelled"].rank("dense").cast(int).to_numpy()
    probability = is_allowed * pl.Series(compute_confidences(word_index, word_index + 1, log_odds))
    words = words.with_columns(probability=probability)
    words = add_reason(words, "the correction is context-dependent", constraints.is_context_dependent())
    scores = pl.concat([words.select(*_COLUMNS, "probability", "reason"), spans], how="diagonal_relaxed")
    # Decisions are applied before chains are resolved, so that a word whose pair was rejected can be a correction.
    return _reject_lower_ranked(_resolve_correction_chains(_apply_decisions(scores, decisions)))


def compute_linear_scores(candidates: pl.DataFrame, decisions: pl.DataFrame = NO_DECISIONS) -> pl.DataFrame:
    """The baseline: a weighted sum of the three component scores. The sum is at most 0.8, and is not a probability."""
    score = 0.4 * pl.col("score_edit") + 0.3 * pl.col("score_phonetic") + 0.3 * pl.col("score_pmi")
    scores = _add_component_scores(candidates).select(*_COLUMNS, probability=score, reason=pl.lit(None, pl.String))
    return _reject_lower_ranked(_apply_decisions(scores, decisions).with_columns(confidence="probability"))


def add_reason(scores: pl.DataFrame, reason: str, condition: pl.Expr) -> pl.DataFrame:
    """Sets `reason`, a value that scores.parquet stores, on the rows that meet `condition` and have no reason yet."""
    return scores.with_columns(reason=pl.coalesce("reason", pl.when(condition).then(pl.lit(reason))))


def _add_component_scores(candidates: pl.DataFrame) -> pl.DataFrame:
    return candidates.with_columns(
        score_edit=1 / (1 + pl.col("distance").cast(pl.Float32)),
        score_phonetic=1 - pl.col("phonetic_distance"),
        score_pmi=1 / (1 + (-pl.col("topic_pmi")).exp()),
    )


def _find_covered_words(spans: pl.DataFrame, words: pl.DataFrame) -> pl.Series:
    """The corrections of variant pairs, and the words that occur mostly in a likely span such as "brownl eather"."""
    spans = spans.filter(pl.col("probability") > _MIN_LIKELY_PROBABILITY, pl.col("kind") != "real-word")
    span_words = spans.select(pl.col("misspelled").str.split(" "), span_count="count")
    span_words = span_words.explode("misspelled", empty_as_null=False).group_by("misspelled").sum()
    span_words = span_words.join(words.select("misspelled", "count"), on="misspelled")
    covered = span_words.filter(2 * pl.col("span_count") > pl.col("count"))
    return pl.concat([covered["misspelled"], spans.filter(kind="variant")["correct"]])


def _apply_decisions(scores: pl.DataFrame, decisions: pl.DataFrame) -> pl.DataFrame:
    """Gives approved pairs probability 1, and the candidates that conflict with a decision probability 0."""
    if decisions.is_empty():
        return scores
    typed, approved = pl.col("misspelled"), get_approved_pairs(decisions)
    approved_words = approved["correct"].str.split(" ").explode(empty_as_null=False)
    conflicts = {
        REJECTED_REASON: typed.is_in(get_rejected_words(decisions).implode()),
        "another correction was approved in review": typed.is_in(approved["misspelled"].implode()),
        "the word is an approved correction": typed.is_in(approved_words.implode()) & IS_NON_WORD_ERROR,
    }
    reason, other_rows = select_first_reason(conflicts), scores.join(approved, _PAIR_KEY, "anti", maintain_order="left")
    other_rows = other_rows.with_columns(pl.col("probability") * reason.is_null(), reason=pl.coalesce(reason, "reason"))
    mined = scores.drop("lang").unique(_PAIR_KEY, keep="first")
    count = typed.replace_strict(*mined.group_by(typed).agg(pl.col("count").max()), default=0)
    approved = approved.join(mined, on=_PAIR_KEY, how="left", suffix="_mined", maintain_order="left")
    approved = approved.with_columns(kind=pl.coalesce("kind_mined", "kind"), count=count, source=pl.lit(REVIEW_SOURCE))
    return pl.concat([other_rows, approved.select(*_COLUMNS, probability=1.0)], how="diagonal_relaxed")


def _resolve_correction_chains(scores: pl.DataFrame) -> pl.DataFrame:
    """Adds `confidence`, moving each `probability` to the end of its chain: masscarra -> mascarra -> mascara."""
    typed, chain_end, probability = pl.col("misspelled"), pl.col("chain_end"), pl.col("probability")
    rows = scores.join(_find_chain_ends(scores), on="correct", how="left", maintain_order="left")
    redirected = rows.filter(chain_end != typed, pl.col("reason").is_null(), IS_NON_WORD_ERROR)
    kind = select_first_reason({"spacing": is_spacing_error(typed, chain_end)}).fill_null("typo")
    redirected = redirected.with_columns(correct=chain_end, kind=kind, confidence=probability, probability=0.0)
    rows = rows.with_columns(confidence=probability * chain_end.is_null())  # null: `correct` contains no likely typo
    rows = add_reason(rows, "the correction is itself misspelled", chain_end.is_not_null())
    is_affected = typed.is_in(redirected["misspelled"].implode())
    groups = pl.concat([rows.filter(is_affected), redirected], how="diagonal_relaxed").group_by(_PAIR_KEY)
    merged = groups.agg(pl.col("confidence").sum(), pl.exclude("confidence").first())
    return pl.concat([rows.filter(~is_affected), merged], how="diagonal_relaxed").drop("chain_end")


def _find_chain_ends(scores: pl.DataFrame) -> pl.DataFrame:
    """Maps each `correct` that contains a likely typo to `chain_end`, the text with that typo corrected."""
    correct, chain_end, probability = pl.col("correct"), pl.col("chain_end"), pl.col("probability")
    typos = scores.filter(IS_NON_WORD_ERROR, probability > 0.05)
    typos = typos.filter(probability.sum().over("misspelled") > _MIN_LIKELY_PROBABILITY)
    top_pairs = typos.sort("probability", "correct").unique("misspelled", keep="last")
    next_link = chain_end.str.split(" ").list.eval(pl.element().replace(top_pairs["misspelled"], top_pairs["correct"]))
    chains = scores.select(correct.unique()).with_columns(chain_end=correct)
    for _ in range(_MAX_CHAIN_LENGTH):
        chains = chains.with_columns(next_link.list.join(" ")).filter(chain_end != correct)
    return chains


def _reject_lower_ranked(scores: pl.DataFrame) -> pl.DataFrame:
    """Sets `reason` on all but the most confident candidate of each `misspelled`, unless `source` is "context"."""
    scores = scores.cast({"confidence": pl.Float32, "probability": pl.Float32})
    scores = scores.sort("misspelled", "confidence", "correct", descending=[False, True, False])
    is_lower_ranked = (pl.col("misspelled") == pl.col("misspelled").shift()) & (pl.col("source") != "context")
    return add_reason(scores, "another candidate ranks higher", is_lower_ranked)
