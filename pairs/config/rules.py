"""Configuration of rule export, review and the nightly run."""

from typing import Literal

from pairs.config.base import DEFAULT_ENCODING, Config, PositiveInt, UnitInterval

RuleFormat = Literal["solr", "elasticsearch", "codespell", "typos", "csv", "jsonl"]
ListFormat = Literal[RuleFormat, "symspell"]
ArtifactFormat = Literal["dataset", "triplets", "vectors"]
ExportFormat = Literal[ListFormat, ArtifactFormat]


class RulesConfig(Config, frozen=True):
    min_conf: UnitInterval = 0.9  # higher than for training pairs, because a rule rewrites every matching query
    catalog: str | None = None  # None uses the catalogue of `mine`
    encoding: str = DEFAULT_ENCODING  # of the `catalog` file
    variants: bool = False  # add two-way synonyms such as colour, color


class RuleLimits(Config, frozen=True):
    """The limits above which `diff` and `replay` fail. A limit of 1 disables its check."""

    max_churn: UnitInterval = 1  # fraction of the deployed rules that are retargeted or dropped, except by review
    max_broken: UnitInterval = 1  # fraction of the query traffic that `replay` classifies as broken


class NightlyConfig(RuleLimits, frozen=True):
    max_churn: UnitInterval = 0.1  # most typos occur once, so a 30-day window loses about 3% of its rules per night
    max_broken: UnitInterval = 0
    days: PositiveInt = 30  # length of the window, which ends at the newest log
    format: RuleFormat = "solr"
    out: str = "synonyms.txt"  # path of the deployed rules
    overwrite: bool = False  # replace `out` even if it was not written from this workdir


class ReviewConfig(Config, frozen=True):
    top: PositiveInt = 100  # maximum pairs in the review queue
    sample: PositiveInt | None = None  # size of a random sample of rules, instead of the `top` pairs
