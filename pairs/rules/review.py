"""`review`: the queue of pairs to review, and the precision that the user's decisions imply."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import polars as pl

from pairs.config.rules import ReviewConfig
from pairs.rules.queries import add_examples, read_sampled_lines
from pairs.rules.safe_csv import format_csv
from pairs.rules.selection import RULE_STATUS, RuleSelection
from pairs.text.kinds import IS_NON_WORD_ERROR
from pairs.workdir import SCORE, Workdir

_QUEUE_COLUMNS = ("misspelled", "correct", "count", "confidence", "status", "examples")
_MAX_EXAMPLES = 3
_Z_SCORE = 1.96  # the normal quantile for a 95% confidence interval


@dataclass(frozen=True)
class ReviewQueue:
    rows: pl.DataFrame  # with the columns `_QUEUE_COLUMNS`
    is_sample: bool

    def to_csv(self) -> str:
        """The input of `decide`, with empty columns `decision` and `new_fix`. `draw` numbers a sample's rows from 1."""
        rows = self.rows.with_columns(pl.col("examples").list.join(" | "))
        empty_columns = (pl.lit(None, pl.String).alias(name) for name in ("decision", "new_fix"))
        rows = rows.select("misspelled", "correct", *empty_columns, pl.exclude("misspelled", "correct"))
        return format_csv(rows.with_columns(draw=pl.int_range(1, pl.len() + 1)) if self.is_sample else rows)


class PrecisionEstimate(NamedTuple):
    accepted_count: int
    reviewed_count: int

    @classmethod
    def from_decisions(cls, decisions: pl.DataFrame) -> Self | None:
        """Counts only the `sampled` decisions. Rules ranked by risk or chosen by the user would bias the estimate."""
        sample = decisions.filter("sampled")
        return cls(len(sample.filter(decision="accept")), len(sample)) if len(sample) else None

    @property
    def fraction(self) -> float:
        return self.accepted_count / self.reviewed_count

    @property
    def interval(self) -> tuple[float, float]:
        """The Wilson score interval, which is valid near 100% too."""
        denominator = self.reviewed_count + _Z_SCORE**2
        center = (self.accepted_count + _Z_SCORE**2 / 2) / denominator
        margin = _Z_SCORE * (self.accepted_count * (1 - self.fraction) + _Z_SCORE**2 / 4) ** 0.5 / denominator
        return max(center - margin, 0), min(center + margin, 1)

    def __str__(self) -> str:
        interval = "95% interval {:.1%} to {:.1%}".format(*self.interval)
        return f"Precision on your data: {self.fraction:.1%}, from {self.reviewed_count:,} random rules ({interval})."


def build_review_queue(config: ReviewConfig, selection: RuleSelection, workdir: Workdir) -> ReviewQueue:
    """The undecided mined pairs with the highest `count * (1 - confidence)`, or `config.sample` random rules."""
    workdir.require_stage(SCORE)
    if config.sample:
        rows = selection.rules.filter(origin="mined").sort("id").head(config.sample)  # `id` is a pseudorandom hash
    else:
        rows = selection.pairs.filter(IS_NON_WORD_ERROR, origin="mined")
        rows = rows.sort(pl.col("count") * (pl.col("confidence") - 1), "misspelled").head(config.top)
    rows = add_examples(rows, read_sampled_lines(workdir), _MAX_EXAMPLES).with_columns(status=RULE_STATUS)
    return ReviewQueue(rows.select(_QUEUE_COLUMNS), bool(config.sample))
