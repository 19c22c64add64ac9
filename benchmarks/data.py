"""Paths and readers for the public data sets and baseline scripts, which are under `PAIRS_BENCH_DIR`."""

import os
from pathlib import Path

import polars as pl

ROOT_DIRECTORY = Path(os.environ.get("PAIRS_BENCH_DIR", "../shared"))
DATA_DIRECTORY = ROOT_DIRECTORY / "data"
TOOLS_DIRECTORY = ROOT_DIRECTORY / "tools"
WORK_DIRECTORY = Path("out/bench")
ENGLISH_LOGS = ("irc", "support", "queries", "shopping", "covid")
LABELLED_LOGS = ENGLISH_LOGS[:3]


def get_log_path(name: str) -> Path:
    return DATA_DIRECTORY / "logs" / "en" / f"{name}.jsonl.gz"


def list_chinese_logs() -> list[Path]:
    return sorted((DATA_DIRECTORY / "logs" / "zh").iterdir())


def read_labels(name: str) -> pl.DataFrame:
    """`misspelled`, and `corrections`: the list of accepted corrections, or null for a valid word."""
    rows = pl.read_csv(DATA_DIRECTORY / "answers" / f"{name}.tsv", separator="\t", quote_char=None)
    return rows.select(misspelled="word", corrections=pl.col("correct").str.split("|"))


def read_word_pairs(name: str) -> pl.DataFrame:
    return pl.read_csv(DATA_DIRECTORY / "words" / f"{name}.tsv", separator="\t", quote_char=None)


def read_misspellings() -> dict[str, list[str]]:
    """Maps each word to its real misspellings."""
    return dict(read_word_pairs("substitutions").group_by("correct").agg("misspelled").rows())


def read_lexicon() -> list[str]:
    return (DATA_DIRECTORY / "words" / "lexicon.txt").read_text().split()


def read_dataset(name: str) -> pl.DataFrame:
    return pl.read_ndjson(DATA_DIRECTORY / f"{name}.jsonl.gz", infer_schema_length=None)
