"""Selects the pairs that become rules, and gives each of the others a rejection reason."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import polars as pl
import xxhash

from pairs.config.rules import RulesConfig
from pairs.errors import PairsError
from pairs.rules import terms
from pairs.rules.catalog import Catalog
from pairs.rules.constraints import flag_chained_rules, flag_violations
from pairs.rules.export_history import ExportHistory
from pairs.scoring.known_pairs import merge_user_pairs
from pairs.text.kinds import IS_NON_WORD_ERROR
from pairs.text.reasons import count_reasons, select_first_reason
from pairs.workdir import NEGATIVES, SCORE, Workdir

log = logging.getLogger("pairs")

# These two constants were chosen by hand.
_HYSTERESIS_ODDS_RATIO = 5  # threshold odds / retention odds: a threshold of 0.9 retains rules down to 0.64
_MIN_LIKELY_CONFIDENCE = 0.5  # below this, a word is not treated as misspelled, and its pair's peak is discarded

_IS_RULE = pl.col("reason").is_null()
PAIR_KEY = ["misspelled", "correct"]
LOW_CONFIDENCE_REASON = "confidence below the threshold"
RULE_STATUS = ("no rule: " + pl.col("reason")).fill_null("a rule")


@dataclass(frozen=True)
class RuleSelection:
    candidates: pl.DataFrame  # pairs with `typed` and `intended` terms, `peak` confidence and `reason` (null: a rule)
    pair_threshold: float  # the `min_conf` of the `score` stage; 0 before that stage
    rule_threshold: float
    catalog: Catalog | None

    @property
    def pairs(self) -> pl.DataFrame:
        return self.candidates.filter(_IS_RULE | (pl.col("confidence") >= self.pair_threshold))

    @cached_property
    def rules(self) -> pl.DataFrame:
        """The rules sorted by `misspelled`, whose hash is the `id`, so that successive exports differ in few lines."""
        rules = self.candidates.filter(_IS_RULE).sort("misspelled")
        # The prefix keeps a spreadsheet from parsing 12e4 as a number.
        ids = [f"r{xxhash.xxh3_64_hexdigest(typed.encode())}" for typed in rules["misspelled"].to_list()]
        return rules.with_columns(id=pl.Series(ids, dtype=pl.String))

    def count_exclusions(self) -> dict[str, int]:
        return count_reasons(self.pairs["reason"])

    def exclude_rules(self, reason: pl.Expr) -> Self:
        return replace(self, candidates=self.candidates.with_columns(reason=pl.coalesce("reason", reason)))

    def save_peak_confidences(self, workdir: Workdir) -> None:
        likely_pairs = self.candidates.filter(pl.col("confidence") >= _MIN_LIKELY_CONFIDENCE, origin="mined")
        history = ExportHistory.from_workdir(workdir)
        history.peaks = likely_pairs.select(*PAIR_KEY, "peak").sort(PAIR_KEY).rows()
        history.save(workdir)


def select_rules(config: RulesConfig, workdir: Workdir, deployed: pl.DataFrame | None = None) -> RuleSelection:
    """A pair that reached the threshold at an earlier export, or is in `deployed`, has a lower threshold."""
    workdir.require_inputs(NEGATIVES)
    pair_threshold, confidence = _get_pair_threshold(config, workdir), pl.col("confidence")
    threshold = max(config.min_conf, pair_threshold)
    retention_threshold = threshold / (threshold + _HYSTERESIS_ODDS_RATIO * (1 - threshold))
    scores, misspellings = None, pl.Series(dtype=pl.String)
    if workdir.get_manifest(SCORE):
        is_relevant = confidence >= min(retention_threshold, pair_threshold, _MIN_LIKELY_CONFIDENCE)
        scores = pl.scan_parquet(workdir / "scores.parquet").filter(pl.col("reason").is_null(), is_relevant).collect()
        misspellings = scores.filter(IS_NON_WORD_ERROR, confidence >= _MIN_LIKELY_CONFIDENCE)["misspelled"]
    peaks = ExportHistory.from_workdir(workdir).get_peak_table()
    if deployed is not None:
        peaks = pl.concat([peaks, deployed.select(*PAIR_KEY, peak=pl.lit(threshold, pl.Float32))])
    pairs = merge_user_pairs(scores, workdir).join(peaks.group_by(PAIR_KEY).max(), on=PAIR_KEY, how="left")
    pairs = terms.add_pair_terms(pairs).with_columns(peak=pl.max_horizontal("peak", confidence))
    exclusions = {
        "a real word": pl.col("kind") == "real-word",
        "a variant": (pl.col("kind") == "variant") & (not config.variants),
        LOW_CONFIDENCE_REASON: (pl.col("peak") < threshold) | (confidence < retention_threshold),
    }
    catalog = Catalog.from_config(config, workdir)
    violation = flag_violations(pairs, misspellings, catalog, workdir)
    pairs = pairs.with_columns(reason=pl.coalesce(select_first_reason(exclusions), violation))
    selection = RuleSelection(pairs, pair_threshold, threshold, catalog)
    return selection.exclude_rules(flag_chained_rules(pairs.filter(_IS_RULE)))


def _get_pair_threshold(config: RulesConfig, workdir: Workdir) -> float:
    """The `min_conf` of the `score` stage: a lower bound for the rule threshold, as every rule is a pair."""
    if (manifest := workdir.get_manifest(SCORE)) is None:
        return 0
    threshold, default, command = manifest.config["min_conf"], RulesConfig().min_conf, workdir.format_command(SCORE)
    if config.min_conf < min(threshold, default):
        raise PairsError(f"The pair threshold is {threshold}. Run `{command} --min-conf {config.min_conf}`.")
    if manifest.config["scorer"] == "linear" and config.min_conf >= default:
        log.warning(f"Linear scores never reach {default}. For rules, rerun `{command}` or set --min-conf.")
    return threshold
