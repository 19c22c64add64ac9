"""The effect of exported rules on keyword search over proxy catalogs, against SymSpell."""

import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import polars as pl
from symspellpy import SymSpell

import pairs
from benchmarks import baselines, data, metrics
from benchmarks.mining import hold_out_log, run_symspell_script
from benchmarks.report import print_table
from pairs.io.tables import read_table
from pairs.rules import terms
from pairs.rules.catalog import Catalog
from pairs.rules.queries import read_sampled_lines
from pairs.rules.replay import classify_outcomes
from pairs.text import tokens
from pairs.workdir import Workdir

_BANKING_DIRECTORY = data.DATA_DIRECTORY / "tasks" / "banking77"

# Maps a rule table to a boolean expression: whether the rules rewrite a query's `terms` correctly (null if unknown).
type RewriteCheck = Callable[[pl.DataFrame], pl.Expr]


def main() -> None:
    data.WORK_DIRECTORY.mkdir(parents=True, exist_ok=True)
    banking_catalog, typo_log = _BANKING_DIRECTORY / "train.jsonl.gz", _BANKING_DIRECTORY / "test_typos.jsonl.gz"
    support_log, irc_log = data.get_log_path("support"), data.get_log_path("irc")
    _compare_rules("banking77 with typos", typo_log, banking_catalog, _check_against_clean_queries)
    with hold_out_log("support"):
        _compare_rules("support, in banking77", support_log, banking_catalog, _create_label_check("support"))
    if shutil.which("apt-cache"):
        with hold_out_log("irc"):
            _compare_rules("irc, in Debian's packages", irc_log, _write_debian_catalog(), _create_label_check("irc"))


def _compare_rules(title: str, log: Path, catalog_path: Path, check_rewrite: RewriteCheck) -> None:
    """Replays the same masked queries against the same catalog with each set of rules."""
    pairs.mine(log, workdir := data.WORK_DIRECTORY / f"replay-{log.name}", catalog=catalog_path)
    pairs.score(workdir)
    catalog, lines = Catalog(read_table(catalog_path, ["text"])["text"]), read_sampled_lines(Workdir(workdir))
    catalog_counts, speller = dict(tokens.count_words(catalog.texts).rows()), SymSpell(2)
    for word, count in catalog_counts.items():
        speller.create_dictionary_entry(word, count)
    script_rules = run_symspell_script(log)
    rule_sets = {
        "pairs": dict(pairs.export("jsonl", workdir).rules["misspelled", "correct"].rows()),
        "SymSpell script": script_rules,
        "SymSpell script, non-catalog to catalog words only": {
            typed: correction
            for typed, correction in script_rules.items()
            if typed not in catalog_counts and correction in catalog_counts
        },
        "SymSpell with the catalogue as its dictionary": baselines.correct_with_symspell(
            speller, tokens.count_words(lines["text"])["word"]
        ),
    }
    results = {
        name: _evaluate_rules(corrections, lines, catalog, check_rewrite) for name, corrections in rule_sets.items()
    }
    print_table(f"{title}: {lines['count'].sum():,} queries", results)


def _evaluate_rules(
    corrections: dict[str, str], lines: pl.DataFrame, catalog: Catalog, check_rewrite: RewriteCheck
) -> dict[str, object]:
    rules = pl.DataFrame({"misspelled": list(corrections), "correct": list(corrections.values())})
    rules = terms.add_pair_terms(rules).unique("typed")
    rewrites = lines.with_columns(query="text", before="terms", after=terms.apply_rules(pl.col("terms"), rules))
    queries = classify_outcomes(rewrites.filter(pl.col("before") != pl.col("after")), catalog)
    rescued = queries.filter(outcome="rescued")
    checked = rescued.with_columns(is_correct=check_rewrite(rules))
    return {
        "broken": queries.filter(outcome="broken")["count"].sum(),
        "rescued": rescued["count"].sum(),
        "labeled correct / incorrect": tuple(
            checked.filter(is_correct=value)["count"].sum() for value in (True, False)
        ),
    }


def _check_against_clean_queries(rules: pl.DataFrame) -> pl.Expr:
    """A rewrite is correct if the rewritten terms equal the terms of a query in the clean test split."""
    clean_terms = terms.extract_terms(data.read_dataset("tasks/banking77/test")["text"])
    return terms.apply_rules(pl.col("terms"), rules).is_in(clean_terms.implode())


def _create_label_check(name: str) -> RewriteCheck:
    """A rewrite is incorrect if any change contradicts the labels of log `name`, and correct if all changes match."""

    def check_rewrite(rules: pl.DataFrame) -> pl.Expr:
        labeled = metrics.label_pairs(rules.with_columns(kind=pl.lit("typo")), data.read_labels(name))
        is_correct = pl.element().replace_strict(labeled["typed"], labeled["is_correct"], default=None)
        phrases = terms.find_phrases(pl.col("terms"), rules["typed"])
        return phrases.list.eval(is_correct.all(ignore_nulls=False)).list.first()

    return check_rewrite


def _write_debian_catalog() -> Path:
    """A catalog of each package's name and short description."""
    index = subprocess.check_output(["apt-cache", "dumpavail"], text=True)
    entries = re.findall(r"^Package: (.*)\n(?:.+\n)*?Description: (.*)", index, re.MULTILINE)
    pl.DataFrame({"text": list(map(" ".join, entries))}).write_parquet(path := data.WORK_DIRECTORY / "debian.parquet")
    return path
