"""Computes the report's data: the pair table with its error types, the log statistics and the training curves."""

import math
import re
from string import ascii_letters
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from pairs.languages import CHARACTER_LANGUAGE
from pairs.model.metadata import read_model_metadata
from pairs.rules import terms
from pairs.rules.constraints import IS_LIKELY_TYPO
from pairs.rules.queries import add_examples
from pairs.rules.selection import PAIR_KEY, RULE_STATUS, RuleSelection
from pairs.text import edits, letters
from pairs.text.reasons import select_first_reason
from pairs.workdir import EVAL, IMPORT, MINE, NEGATIVES, SCORE, TRAIN, Workdir

_BIN_COUNT = 20
_MAX_TOP_TYPOS, _MAX_EXAMPLES = 10, 2
_MAX_CONTEXT_LENGTH = 45  # characters on each side of a typo
_EDIT_LABELS = ("Extra letter", "Missing letter", "Wrong letter", "Swapped letters")  # indexed by `EditOp`


class TrainingCurve(NamedTuple):
    points: list[tuple[float, float]]  # (x, y) in percent of the chart's size, from its top left corner
    minimum: float
    maximum: float
    last_value: float
    step_count: int


def build_pair_table(selection: RuleSelection, workdir: Workdir) -> pl.DataFrame:
    """`selection.pairs` with `status` and `error_type`, by descending `count`."""
    pairs = selection.pairs.with_columns(status=RULE_STATUS, source=pl.lit(None, pl.String))
    if workdir.get_manifest(SCORE):
        sources = pl.read_parquet(workdir / "pairs.parquet").select(*PAIR_KEY, "source").unique(PAIR_KEY)
        pairs = pairs.update(sources, on=PAIR_KEY)
    pairs = pairs.with_columns(error_type=classify_errors(pairs))
    return pairs.sort(-pl.col("count"), -pl.col("confidence"), "misspelled")


def classify_errors(pairs: pl.DataFrame) -> pl.Series:
    """The error type of each row of `pairs`, from `misspelled`, `correct`, `kind`, `lang` and `source`."""
    typed, intended, kind = pl.col("misspelled"), pl.col("correct"), pl.col("kind")
    extra_space_count = typed.str.count_matches(" ").cast(int) - intended.str.count_matches(" ")
    conditions = {
        "Variant spelling": kind == "variant",
        "Real-word error": kind == "real-word",
        "Missing space": (kind == "spacing") & (extra_space_count < 0),
        "Extra space": (kind == "spacing") & (extra_space_count > 0),
        "Shifted space": kind == "spacing",
        "Apostrophe": typed.str.replace_all("'", "") == intended.str.replace_all("'", ""),
    }
    source, source_labels = pl.col("source").fill_null(""), CHARACTER_LANGUAGE.error_type_names
    source_label = source.replace_strict(source_labels, default="Other character")
    character_label = pl.when(lang=CHARACTER_LANGUAGE.code).then(source_label)
    return pairs.select(pl.coalesce(select_first_reason(conditions), character_label, _label_edits(pairs))).to_series()


def _label_edits(pairs: pl.DataFrame) -> pl.Series:
    sides = (letters.to_code_points(pairs[side]) for side in ("misspelled", "correct"))
    op_counts = edits.align_words(*sides).count_ops(len(pairs))
    labels = np.array(_EDIT_LABELS)[op_counts.argmax(axis=1)]
    return pl.Series(np.where(op_counts.sum(axis=1) == 1, labels, "Several edits"), dtype=pl.String)


def compute_typo_rate(pairs: pl.DataFrame, lines: pl.DataFrame, sample_bytes: int) -> float:
    """The fraction of the sampled lines, weighted by `count`, that contain a likely typo."""
    # Beyond `sample_bytes`, `lines` has an example line for each rare word, which would bias the rate.
    sample = lines.filter((pl.col("text").str.len_bytes() + 1).cum_sum() <= sample_bytes)
    with_typo = sample.filter(terms.has_any_phrase(pl.col("terms"), pairs.filter(IS_LIKELY_TYPO)["typed"]))
    return int(with_typo["count"].sum()) / max(int(sample["count"].sum()), 1)


def select_top_typos(pairs: pl.DataFrame, lines: pl.DataFrame) -> list[dict[str, Any]]:
    """The typos with the highest `count * confidence`, with `examples` as (before, typo, after)."""
    typos = pairs.filter(IS_LIKELY_TYPO, pl.col("count") > 0)
    typos = typos.sort(-pl.col("count") * pl.col("confidence"), maintain_order=True).head(_MAX_TOP_TYPOS)
    rows = add_examples(typos, lines, _MAX_EXAMPLES).to_dicts()
    return [row | {"examples": [_split_example(text, row["misspelled"]) for text in row["examples"]]} for row in rows]


def compute_confidence_histogram(workdir: Workdir) -> list[int]:
    """Word counts in `_BIN_COUNT` equal bins from 0 to 1, by the confidence of each word's best correction."""
    if workdir.get_manifest(SCORE) is None:
        return []
    best_candidates = pl.scan_parquet(workdir / "scores.parquet").filter(pl.col("reason").is_null())
    bin_index = (pl.col("confidence") * _BIN_COUNT).floor().clip(upper_bound=_BIN_COUNT - 1).cast(int)
    return np.bincount(best_candidates.select(bin_index).collect().to_series(), minlength=_BIN_COUNT).tolist()


def collect_drop_counts(selection: RuleSelection, workdir: Workdir) -> dict[str, dict[str, int]]:
    """The number of dropped items by step and reason, in pipeline order."""
    steps = {
        "Skipped lines": (MINE, "skipped"),
        "Skipped imported rows": (IMPORT, "dropped"),
        "Words exempt from correction": (MINE, "exempt"),
        "Rejected candidates": (SCORE, "dropped"),
    }
    counts = {title: run.summary[key] for title, (stage, key) in steps.items() if (run := workdir.get_manifest(stage))}
    counts["Pairs excluded from the rules"] = selection.count_exclusions()
    return {title: reasons for title, reasons in counts.items() if reasons}


def summarize_model(workdir: Workdir) -> dict[str, Any] | None:
    """The training summary and curves, and the evaluation results if they are current. None before training."""
    if (training := workdir.get_manifest(TRAIN)) is None:
        return None
    manifests = [(stage, workdir.get_manifest(stage)) for stage in (SCORE, NEGATIVES, TRAIN)]
    is_stale = any(manifest and manifest.inputs != workdir.hash_inputs(stage) for stage, manifest in manifests)
    curves = {
        phase: {metric: curve for metric in ("loss", "validation") if (curve := _build_curve(history, metric))}
        for phase, history in read_model_metadata(workdir / "model").curves.items()
    }
    evaluation = workdir.get_manifest(EVAL)
    results = evaluation.summary if evaluation and evaluation.inputs == workdir.hash_inputs(EVAL) else {}
    return {"summary": training.summary, "is_stale": is_stale, "curves": curves, "results": results}


def _build_curve(history: list[dict[str, float]], metric: str) -> TrainingCurve | None:
    if not (values := {record["step"]: record[metric] for record in history if math.isfinite(record[metric])}):
        return None
    low, high, step_count = min(values.values()), max(values.values()), int(max(values))
    heights = {step: (value - low) / (high - low) if high > low else 0.5 for step, value in values.items()}
    points = [(round(100 * step / step_count, 1), round(100 - 100 * height, 1)) for step, height in heights.items()]
    return TrainingCurve(points, low, high, values[step_count], step_count)


def _split_example(text: str, typo: str) -> tuple[str, str, str]:
    pattern = re.escape(typo).replace("'", "['’]")
    match = re.search(f"(?i)(?<![a-z]){pattern}(?![a-z])", text) or re.search(f"(?i){pattern}", text)
    start, end = match.span() if match else (0, 0)
    before, after = text[:start], text[end:]
    if len(before) > _MAX_CONTEXT_LENGTH:
        before = "…" + before[-_MAX_CONTEXT_LENGTH:].lstrip(ascii_letters)
    if len(after) > _MAX_CONTEXT_LENGTH:
        after = after[:_MAX_CONTEXT_LENGTH].rstrip(ascii_letters) + "…"
    return before, text[start:end], after
