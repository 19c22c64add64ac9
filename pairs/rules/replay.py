"""`replay`: the effect of the rules on logged queries.

Each correction replaces the typed terms. That is the worst case: as synonyms, the rules keep the typed terms' hits too.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from pairs.config.rules import RuleLimits
from pairs.errors import PairsError
from pairs.rules import terms
from pairs.rules.catalog import Catalog
from pairs.rules.queries import read_sampled_lines
from pairs.rules.selection import RuleSelection
from pairs.text.kinds import IS_NON_WORD_ERROR
from pairs.text.reasons import select_first_reason
from pairs.workdir import MINE, Workdir

if TYPE_CHECKING:
    from pairs.rules.held_out_logs import HeldOutLogs, TypoCoverage

OUTCOME_DESCRIPTIONS = {
    "broken": "had hits, and would have none",
    "changed": "had hits, and would have other hits",
    "rescued": "had no hits, and would have some",
    "unhelped": "have no hits with or without the rules",
}
_REWRITTEN = "rewritten"  # the only outcome without a catalogue


@dataclass(frozen=True)
class ReplayResult:
    query_count: int  # all replayed queries, including duplicates
    queries: pl.DataFrame  # the queries that a rule matches: outcome, count, query, rules, hits_before, hits_after
    gaps: pl.DataFrame | None  # corrections without a hit: correct, count, misspelled. None without a catalogue
    coverage: "TypoCoverage | None" = None  # None unless held-out logs were replayed
    is_sample: bool = False

    def count_queries(self, outcome: str) -> int:  # including duplicates
        return int(self.queries.filter(outcome=outcome)["count"].sum())

    def require_gaps(self) -> pl.DataFrame:
        if self.gaps is None:
            raise PairsError("Finding gaps and broken queries requires a catalogue. Pass one with --catalog.")
        return self.gaps

    def check_limits(self, limits: RuleLimits) -> None:
        if limits.max_broken < 1:
            self.require_gaps()
        if (broken_count := self.count_queries("broken")) > limits.max_broken * self.query_count:
            rate = f"({broken_count / self.query_count:.3%}), and the limit is {limits.max_broken:.3%}"
            hint = f"The rules in the most frequent one: {self.queries['rules'][0]}."
            raise PairsError(f"{broken_count:,} of {self.query_count:,} queries would break {rate}. {hint}")

    def __str__(self) -> str:
        matched_count, qualifier = self.queries["count"].sum(), "a sample of " if self.is_sample else ""
        lines = [f"Replayed {qualifier}{self.query_count:,} queries. The rules match {matched_count:,}."]
        if self.gaps is None:
            lines.append("To see which queries are rescued or broken, pass the searched documents with --catalog.")
        else:
            for outcome, description in OUTCOME_DESCRIPTIONS.items():
                count = self.count_queries(outcome)
                lines.append(f"  {outcome:<9}{count:>10,} {count / max(self.query_count, 1):>7.2%}  {description}")
            top_gaps = ", ".join(f"{word} ({count:,})" for word, count in self.gaps["correct", "count"].head(5).rows())
            lines.append(f"Catalogue gaps: {len(self.gaps):,} corrections have no hit{top_gaps and ': '}{top_gaps}.")
        return "\n".join([*lines, str(self.coverage)] if self.coverage else lines)


def replay_rules(selection: RuleSelection, workdir: Workdir, logs: "HeldOutLogs | None" = None) -> ReplayResult:
    """Applies the rules to the lines of `logs`, or by default to the workdir's sample of the mined logs."""
    rules, catalog = selection.rules.filter(IS_NON_WORD_ERROR), selection.catalog
    if logs:
        lines, coverage, is_sample = logs.lines, logs.compute_coverage(selection, workdir), logs.is_sample
    else:
        summary, lines, coverage = workdir.require_stage(MINE).summary, read_sampled_lines(workdir), None
        is_sample = lines["count"].sum() < summary["lines"] - summary["half_typed"]  # mining skips incomplete queries
    matches = lines.with_columns(typed=terms.find_phrases(pl.col("terms"), rules["typed"]))
    matches, rules = matches.filter(pl.col("typed").list.len() > 0), rules.unique("typed", keep="first")
    label = pl.element().replace_strict(rules["typed"], rules["misspelled"] + " => " + rules["correct"], default=None)
    labels, rewritten = pl.col("typed").list.eval(label).list.join("; "), terms.apply_rules(pl.col("terms"), rules)
    queries = matches.select("count", query="text", rules=labels, before="terms", after=rewritten)
    gaps = _find_gaps(matches, rules, catalog) if catalog else None
    return ReplayResult(int(lines["count"].sum()), classify_outcomes(queries, catalog), gaps, coverage, is_sample)


def classify_outcomes(queries: pl.DataFrame, catalog: Catalog | None) -> pl.DataFrame:
    """Replaces `before` and `after` by hit counts (null without `catalog`) and `outcome`. Sorts the worst first."""
    hits = {f"hits_{side}": catalog.count_hits(queries[side]) if catalog else None for side in ("before", "after")}
    had_hits, has_hits = (pl.col(name) > 0 for name in hits)
    conditions = (had_hits & ~has_hits, had_hits & has_hits, ~had_hits & has_hits, ~had_hits & ~has_hits)
    outcome = select_first_reason(dict(zip(OUTCOME_DESCRIPTIONS, conditions, strict=True))).fill_null(_REWRITTEN)
    rows = queries.drop("before", "after").with_columns(**hits).cast(dict.fromkeys(hits, pl.Int64))
    rows = rows.select(outcome.alias("outcome"), pl.all())
    return rows.sort(pl.col("outcome").cast(pl.Enum([*OUTCOME_DESCRIPTIONS, _REWRITTEN])), -pl.col("count"), "query")


def _find_gaps(matches: pl.DataFrame, rules: pl.DataFrame, catalog: Catalog) -> pl.DataFrame:
    rows = matches.select("typed", "count").explode("typed", empty_as_null=False).join(rules.drop("count"), on="typed")
    without_hits = rows.filter(catalog.count_hits(rows["intended"]) == 0).group_by("correct")
    gaps = without_hits.agg(pl.col("count").sum(), pl.col("misspelled").unique().sort().str.join("; "))
    return gaps.sort(-pl.col("count"), "correct")
