"""Metrics for mined pairs against a log's labels, as `data.read_labels` returns them."""

import polars as pl

from pairs.text.kinds import IS_NON_WORD_ERROR


def label_pairs(pairs: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    """The typo and spacing pairs whose misspelling is labeled, with an `is_correct` column."""
    labeled = pairs.filter(IS_NON_WORD_ERROR).join(labels, on="misspelled")
    return labeled.with_columns(is_correct=pl.col("corrections").list.contains(pl.col("correct")).fill_null(False))


def compute_accuracy(pairs: pl.DataFrame, labels: pl.DataFrame) -> dict[str, float]:
    is_correct = label_pairs(pairs, labels)["is_correct"].to_list()
    precision, recall = sum(is_correct) / max(len(is_correct), 1), sum(is_correct) / labels["corrections"].count()
    return compute_f1_metrics(precision, recall)


def compute_f1_metrics(precision: float, recall: float) -> dict[str, float]:
    return {"precision": precision, "recall": recall, "F1": 2 * precision * recall / (precision + recall or 1)}


def compute_weighted_precision(pairs: pl.DataFrame, labels: pl.DataFrame) -> float:
    weight = pl.col("count")
    return label_pairs(pairs, labels).select(weight.filter("is_correct").sum() / weight.sum()).item()


def compute_calibration_error(pairs: pl.DataFrame, labels: pl.DataFrame) -> float:
    """Expected calibration error over ten bins. `pairs` must have each word's best pair, without a threshold."""
    rows = label_pairs(pairs, labels)
    bins = rows.group_by(bin=(pl.col("confidence") * 10).floor().clip(upper_bound=9))
    return sum(bins.agg(gap=(pl.col("confidence") - pl.col("is_correct")).sum().abs())["gap"]) / len(rows)
