"""For each export format, a serializer and the rules that the format cannot represent."""

import json
from collections.abc import Callable, Iterable
from typing import NamedTuple

import polars as pl

from pairs.config.rules import RuleFormat
from pairs.languages import CHARACTER_LANGUAGE
from pairs.rules.safe_csv import format_csv
from pairs.scoring.known_pairs import PAIR_COLUMNS
from pairs.text.reasons import select_first_reason

RULE_COLUMNS = ("id", *PAIR_COLUMNS)
_MAX_RULES_PER_SET = 10_000  # the limit of Elasticsearch's synonyms API
_HEADER = "# Typo rules from pairs. To change one, use `pairs review`."


class RuleSerializer(NamedTuple):
    serialize: Callable[[pl.DataFrame], str]
    exclusion_reason: pl.Expr = pl.lit(None, pl.String)  # null for a rule that the format can represent


def join_lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _serialize_solr(rules: pl.DataFrame) -> str:
    return join_lines([_HEADER, *rules.select(_format_synonyms()).to_series()])


def _serialize_elasticsearch(rules: pl.DataFrame) -> str:
    entries = rules.select(pl.struct("id", synonyms=_format_synonyms()).struct.json_encode()).to_series()
    return '{"synonyms_set": [\n' + ",\n".join(entries) + "\n]}\n"


def _serialize_codespell(rules: pl.DataFrame) -> str:
    return join_lines(rules["misspelled"] + "->" + rules["correct"])


def _serialize_typos(rules: pl.DataFrame) -> str:
    quote = json.JSONEncoder(ensure_ascii=False).encode  # a JSON string is a valid TOML string
    entries = (f"{quote(typed)} = {quote(correction)}" for typed, correction in rules["misspelled", "correct"].rows())
    return join_lines([_HEADER, "[default.extend-words]", *entries])


def _serialize_jsonl(rules: pl.DataFrame) -> str:
    return rules.with_columns(pl.col("confidence").cast(float).round(4)).write_ndjson()


def _format_synonyms() -> pl.Expr:
    """A rule expands to the typed form and its correction, so a wrong rule adds hits and removes none."""
    typed, correction = (pl.col(side).str.replace_all(r"[\\,=#]", r"\$0") for side in ("misspelled", "correct"))
    expansion = typed + ", " + correction
    return pl.when(kind="variant").then(expansion).otherwise(typed + " => " + expansion)


def _flag_excess_rules() -> pl.Expr:
    """Excludes the rules with the lowest `count`. Ties are broken by `peak`, which is stable across exports."""
    sort_key = pl.struct(pl.col("reason").is_not_null(), -pl.col("count"), -pl.col("peak"), "misspelled")
    reason = f"over the limit of {_MAX_RULES_PER_SET:,} rules per set; a `solr` file as synonyms_path has no limit"
    return pl.when(sort_key.rank("ordinal") > _MAX_RULES_PER_SET).then(pl.lit(reason))


def _flag_phrases(word_pattern: str) -> pl.Expr:
    """Excludes variants, and misspellings that are not one token to a spell checker that matches `word_pattern`."""
    is_phrase = ~pl.col("misspelled").str.contains(word_pattern) | CHARACTER_LANGUAGE.is_used_in(pl.col("misspelled"))
    return select_first_reason({"a variant": pl.col("kind") == "variant", "not one word to this checker": is_phrase})


_CODESPELL_SYNTAX = pl.when(pl.col("correct").str.contains(",|->")).then(pl.lit("the correction contains , or ->"))
RULE_SERIALIZERS: dict[RuleFormat, RuleSerializer] = {
    "solr": RuleSerializer(_serialize_solr),
    "elasticsearch": RuleSerializer(_serialize_elasticsearch, _flag_excess_rules()),
    "codespell": RuleSerializer(_serialize_codespell, _flag_phrases(r"^[\w'-]*[\w']$").fill_null(_CODESPELL_SYNTAX)),
    "typos": RuleSerializer(_serialize_typos, _flag_phrases(r"^\p{L}+$")),
    "csv": RuleSerializer(format_csv),
    "jsonl": RuleSerializer(_serialize_jsonl),
}
