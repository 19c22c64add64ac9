"""`diff`: the changes from a deployed list to the current rules, each with its reason."""

from dataclasses import dataclass

import polars as pl

from pairs.config.rules import RuleFormat, RuleLimits, RulesConfig
from pairs.errors import PairsError
from pairs.rules.constraints import read_log_words, read_rejected_words
from pairs.rules.deployed import DeployedRules
from pairs.rules.export_history import ExportHistory
from pairs.rules.formats import RULE_SERIALIZERS
from pairs.rules.selection import LOW_CONFIDENCE_REASON, PAIR_KEY, RuleSelection, select_rules
from pairs.scoring.decisions import REJECTED_REASON, read_decisions
from pairs.text.reasons import select_first_reason
from pairs.workdir import SCORE, Workdir

_CHANGE_TYPES = ("retargeted", "dropped", "added")
_CONFIDENCE_TEXT = pl.col("confidence").cast(float).round(2).cast(pl.String)


@dataclass(frozen=True)
class RuleDiff:
    changes: pl.DataFrame  # change, misspelled, old (null if added), new (null if dropped), count, reason
    format: RuleFormat
    deployed_count: int
    churn: float  # retargeted or dropped rules, except for words with a review decision, divided by `deployed_count`
    needs_keep: bool  # the workdir has no export history, so `export` needs the deployed list as `--keep`

    def __str__(self) -> str:
        counts = ", ".join(f"{len(self.changes.filter(change=change)):,} {change}" for change in _CHANGE_TYPES)
        return f"Against {self.deployed_count:,} deployed rules: {counts}. Churn {self.churn:.2%}."

    def check_limits(self, limits: RuleLimits) -> None:
        if self.churn > limits.max_churn:
            raise PairsError(f"The churn is {self.churn:.2%}, and the limit is {limits.max_churn:.2%}.")


def select_replacement_rules(deployed: DeployedRules, config: RulesConfig, workdir: Workdir) -> RuleSelection:
    """The rules that would replace `deployed`. If `workdir` has no export history, `deployed` is the history."""
    return select_rules(config, workdir, None if _has_exports(workdir) else deployed.rules)


def diff_rules(deployed: DeployedRules, selection: RuleSelection, workdir: Workdir) -> RuleDiff:
    selection = selection.exclude_rules(RULE_SERIALIZERS[deployed.format].exclusion_reason)
    decisions, old, new = read_decisions(workdir), pl.col("old"), pl.col("new")
    before = _add_drop_reasons(deployed.rules, selection, workdir).rename({"correct": "old"})
    after = selection.rules.select("misspelled", "count", "confidence", "origin", new="correct")
    rows = before.join(after, on="misspelled", how="full", coalesce=True).filter(old.ne_missing(new))
    change = select_first_reason({"dropped": new.is_null(), "added": old.is_null()}).fill_null("retargeted")
    mined_reason = pl.when(old.is_null()).then(pl.lit("mined")).otherwise(pl.lit("a likelier correction"))
    user_reasons = {"imported": "imported", "reviewed": "chosen in review"}
    new_reason = pl.col("origin").replace_strict(user_reasons, default=mined_reason + ", at " + _CONFIDENCE_TEXT)
    count, reason = pl.coalesce("count_right", "count", 0), pl.when(new.is_null()).then("reason").otherwise(new_reason)
    changes = rows.select(change.alias("change"), "misspelled", "old", "new", count=count, reason=reason)
    changes = changes.sort(pl.col("change").cast(pl.Enum(_CHANGE_TYPES)), -pl.col("count"), "misspelled")
    unreviewed = changes.filter(old.is_not_null(), ~pl.col("misspelled").is_in(decisions["misspelled"].implode()))
    churn = len(unreviewed) / max(len(deployed.rules), 1)
    return RuleDiff(changes, deployed.format, len(deployed.rules), churn, needs_keep=not _has_exports(workdir))


def _has_exports(workdir: Workdir) -> bool:
    return ExportHistory.from_workdir(workdir).peaks is not None


def _add_drop_reasons(rules: pl.DataFrame, selection: RuleSelection, workdir: Workdir) -> pl.DataFrame:
    """Adds each rule's current `count`, and the `reason` from the last pipeline stage that still contains the rule."""
    reason = pl.col("reason")
    rejected = rules.filter(pl.col("misspelled").is_in(read_rejected_words(workdir).implode()))
    is_uncertain = reason.is_null() | (reason == LOW_CONFIDENCE_REASON)
    detailed_reason = pl.when(is_uncertain).then("its confidence fell to " + _CONFIDENCE_TEXT).otherwise(reason)
    columns = [*PAIR_KEY, "count", detailed_reason.alias("reason")]
    stages = [rejected.with_columns(reason=pl.lit(REJECTED_REASON)), selection.candidates.select(columns)]
    if workdir.get_manifest(SCORE):
        scores = pl.scan_parquet(workdir / "scores.parquet").join(rules.lazy(), on=PAIR_KEY, how="semi").collect()
        in_logs = rules.join(read_log_words(workdir).filter(pl.col("count") > 0), left_on="misspelled", right_on="word")
        word_reason = pl.col("exempt").fill_null("the correction is no longer a candidate")
        stages += [scores.select(columns), in_logs.select(*PAIR_KEY, "count", reason=word_reason)]
    stages.append(rules.with_columns(reason=pl.lit("no longer seen in the logs")))
    reasons = pl.concat(stages, how="diagonal_relaxed").group_by(PAIR_KEY).agg(reason.first(), pl.col("count").max())
    return rules.join(reasons, on=PAIR_KEY, how="left")
