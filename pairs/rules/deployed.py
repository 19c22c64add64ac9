"""Parses an earlier export, and detects its format."""

import json
import re
import tomllib
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple, Self

import polars as pl

from pairs.config import DEFAULT_ENCODING
from pairs.config.rules import RuleFormat
from pairs.errors import PairsError
from pairs.io.lines import iter_line_batches
from pairs.io.tables import read_table
from pairs.rules.safe_csv import unescape_cell
from pairs.text.tokens import normalize_phrase

_SCHEMA = pl.Schema({"misspelled": pl.String, "correct": pl.String})
_SIGNATURES: dict[RuleFormat, str] = {  # regexes, tried in this order
    "elasticsearch": r'\A\s*\{[^\[]*"synonyms_set"',
    "jsonl": r"\A\s*\{",
    "typos": r"^\[.*default\.extend-words\]",
    "solr": r"^[^#\n].*=> .*,|\A#.*`pairs review`",
    "csv": r'(?i)(^|[,;\t])"?misspelled"? *([,;\t]|$)',
    "codespell": r"\A\s*[^#\s].*->",
}


class DeployedRules(NamedTuple):
    format: RuleFormat
    rules: pl.DataFrame  # with the columns of `_SCHEMA`

    @classmethod
    def create_empty(cls) -> Self:
        return cls("jsonl", _SCHEMA.to_frame())

    @classmethod
    def from_file(cls, path: Path, encoding: str = DEFAULT_ENCODING) -> Self:
        text = "".join(line for batch in iter_line_batches(path, encoding) for line in batch).removeprefix("\ufeff")
        if not text.strip():
            return cls.create_empty()
        format = _detect_format(text.replace("\r\n", "\n"), path)
        if format in ("csv", "jsonl"):
            rules = read_table(path, _SCHEMA.names(), encoding).select(_SCHEMA.names()).cast(pl.String)
            rules = rules.select(unescape_cell(pl.all())) if format == "csv" else rules
        else:
            try:
                rules = pl.DataFrame(list(_parse_pairs(text, format)), _SCHEMA, orient="row")
            except (ValueError, KeyError, TypeError) as error:
                raise PairsError(f"Cannot read {path} as {format} rules: {error}.") from error
        return cls(format, rules.select(normalize_phrase(pl.all())).drop_nulls().unique("misspelled", keep="last"))


def _detect_format(text: str, path: Path) -> RuleFormat:
    first_lines = "\n".join(text.split("\n", 3)[:3])
    for excerpt, format in product((first_lines, text), _SIGNATURES):
        if re.search(_SIGNATURES[format], excerpt, re.MULTILINE):
            return format
    if "=>" in text:
        return "solr"
    raise PairsError(f"Cannot detect the rule format of {path}. Expected one of: {', '.join(sorted(_SIGNATURES))}.")


def _parse_pairs(text: str, format: RuleFormat) -> Iterator[tuple[str, str]]:
    if format == "typos":
        settings = tomllib.loads(text)
        words = settings.get("tool", {}).get("typos", settings)["default"]["extend-words"]
        yield from ((typed, correction) for typed, correction in words.items() if correction not in (typed, ""))
    elif format == "codespell":
        for line_number, line in enumerate(text.splitlines(), 1):
            typed, arrow, corrections = line.partition("->")
            if arrow:
                yield typed, corrections.split(",")[0]
            elif line.strip():
                raise ValueError(f"line {line_number} has no '->'")
    else:
        lines = text.splitlines() if format == "solr" else [row["synonyms"] for row in json.loads(text)["synonyms_set"]]
        yield from (pair for line in lines if line.strip() and line[0] != "#" for pair in _parse_synonyms(line))


def _parse_synonyms(line: str) -> Iterator[tuple[str, str]]:
    """Both `a, b => a, b, c` and `a, b, c` give the pairs (a, c) and (b, c)."""
    sides = (_split_unescaped(side, ",") for side in _split_unescaped(line, "=>"))
    left, *right = ([re.sub(r"\\(.)", r"\1", term).strip() for term in side] for side in sides)
    words, corrections = (left, [term for term in right[0] if term not in left]) if right else (left[:-1], left[-1:])
    return product(words, corrections[:1])


def _split_unescaped(text: str, separator: str) -> list[str]:
    return re.findall(rf"((?:\\.|(?!{separator}).)+)(?:{separator}|$)", text) or [""]
