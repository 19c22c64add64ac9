"""The exported rules: their accuracy, and their stability as a log grows.

Each labeled log is mined with an error model and a ranker that were fitted on the other logs.
"""

import gzip
import shutil
from pathlib import Path

import polars as pl

import pairs
from benchmarks import data, metrics
from benchmarks.mining import hold_out_log
from benchmarks.report import print_table
from pairs.workdir import EXPORTS_FILE

RULES_DIRECTORY = data.WORK_DIRECTORY / "rules"


def main() -> None:
    shutil.rmtree(RULES_DIRECTORY, ignore_errors=True)
    RULES_DIRECTORY.mkdir(parents=True)
    accuracy, stability, rules_by_log = {}, {}, []
    for name in data.LABELLED_LOGS:
        with hold_out_log(name):
            rules, stability[name] = _measure_stability(name)
        accuracy[name] = _compute_accuracy([(name, rules)])
        rules_by_log.append((name, rules))
    print_table("Rules of a held-out log", accuracy | {"pooled": _compute_accuracy(rules_by_log)})
    print_table("From 90% of a log to all of it", stability)


def _mine_and_score(log: Path, workdir: Path) -> Path:
    pairs.mine(log, workdir)
    pairs.score(workdir)
    return workdir


def _measure_stability(name: str) -> tuple[pl.DataFrame, dict[str, object]]:
    """Returns (the rules of log `name` without export history, churn metrics from 90% to 100% of the log)."""
    lines = gzip.decompress(data.get_log_path(name).read_bytes()).splitlines(keepends=True)
    head_log, tail_log, rules_path = (RULES_DIRECTORY / f"{name}-{part}.jsonl" for part in ("start", "end", "rules"))
    head_log.write_bytes(b"".join(lines[: len(lines) * 9 // 10]))
    tail_log.write_bytes(b"".join(lines[len(lines) * 9 // 10 :]))
    workdir = _mine_and_score(head_log, RULES_DIRECTORY / name)
    initial_rules = pairs.export("jsonl", workdir, out=rules_path).rules
    coverage = pairs.replay(tail_log, workdir).coverage
    assert coverage
    updated_rules = pairs.export("jsonl", _mine_and_score(data.get_log_path(name), workdir)).rules
    (workdir / EXPORTS_FILE).unlink()
    rules_without_history = pairs.export("jsonl", workdir).rules

    def format_churn(new_rules: pl.DataFrame) -> str:
        removed_rules = initial_rules.join(new_rules, on=["misspelled", "correct"], how="anti")
        return f"{len(removed_rules) / len(initial_rules):.2%}"

    return rules_without_history, {
        "rules at 90%": len(initial_rules),
        "retargeted or dropped": format_churn(updated_rules),
        "retargeted or dropped, without export history": format_churn(rules_without_history),
        "typos of the last 10% covered": coverage.covered_occurrence_count / coverage.occurrence_count,
    }


def _compute_accuracy(rules_by_log: list[tuple[str, pl.DataFrame]]) -> dict[str, object]:
    labeled = pl.concat(metrics.label_pairs(rules, data.read_labels(name)) for name, rules in rules_by_log)
    is_correct = labeled["is_correct"].to_list()
    typo_count = sum(data.read_labels(name)["corrections"].count() for name, _ in rules_by_log)
    return {
        "labeled rules": len(is_correct),
        "precision": sum(is_correct) / len(is_correct),
        "recall": sum(is_correct) / typo_count,
    }
