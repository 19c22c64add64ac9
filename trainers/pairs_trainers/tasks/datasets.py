"""A task's labeled rows, split into training and held-out rows."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from pairs.config import FinetuneConfig
from pairs.errors import PairsError
from pairs.io.sentences import read_sentences
from pairs.io.tables import read_table
from pairs.tasks.metadata import Label
from pairs.tasks.sentences import SentenceBatch
from pairs.text import tokens
from pairs_trainers.tasks import moderation

_MAX_VALIDATION_ROWS = 2000
# Texts that differ only in case, spacing or punctuation have the same key, and so are in the same split.
_TEXT_KEY = tokens.normalize_text(pl.col("text")).str.replace_all(r"[^\p{L}\p{N}]+", " ").str.strip_chars()


@dataclass(frozen=True)
class TaskDataset:
    texts: pl.Series
    labels: list[Label]
    held_out_rows: np.ndarray  # indices into `texts`
    train_rows: np.ndarray
    dropped_count: int  # the number of input rows without a label or without a word

    @property
    def validation_rows(self) -> np.ndarray:
        """The rows for checkpoint selection, sampled from `held_out_rows` or, if that is empty, from `train_rows`."""
        rows = self.held_out_rows if len(self.held_out_rows) else self.train_rows
        return rows[:: 1 + len(rows) // _MAX_VALIDATION_ROWS]

    def get_texts(self, rows: np.ndarray) -> list[str]:
        return self.texts.gather(rows).to_list()


@dataclass(frozen=True)
class LabeledDataset(TaskDataset):
    targets: np.ndarray  # indices into `labels`
    harmless_index: int | None  # the index of the harmless label in `labels`; None unless the task is a moderator

    @classmethod
    def from_config(cls, config: FinetuneConfig) -> Self:
        path = Path(config.file)
        table = read_table(path, ["text", "label"], config.encoding).select(pl.col("text").cast(pl.String), "label")
        rows = table.with_columns(key=_TEXT_KEY).filter(pl.col("key") != "", pl.col("label").is_not_null())
        labels, targets = _encode_labels(rows["label"], path)
        rows, is_sampled, harmless_index = rows.with_columns(target=targets), pl.col("hash") < config.validation, None
        if config.false_alarm:
            harmless_index = moderation.find_harmless_label(labels, config.harmless)
            harmless_count = rows.filter(target=harmless_index)["key"].n_unique()
            size = moderation.compute_holdout_size(harmless_count, config.false_alarm, config.file)
            is_sampled |= (pl.col("target") == harmless_index) & (pl.col("hash").rank("dense").over("target") <= size)
        split = _split_rows(rows, is_sampled)
        return cls(rows["text"], labels, *split, len(table) - len(rows), targets, harmless_index)


@dataclass(frozen=True)
class TaggedDataset(TaskDataset):
    tokens: list[list[str]]
    targets: list[np.ndarray]  # indices into `labels`

    @classmethod
    def from_table(cls, table: pl.DataFrame, config: FinetuneConfig) -> Self:
        """`table` has the columns `tokens` and `tags`."""
        path = Path(config.file)
        if not isinstance(table.schema["tags"], pl.List):
            raise PairsError(f"In {path}, `tags` must be a list in every row.")
        counts = table.select(pl.col("tokens").list.len(), pl.col("tags").list.drop_nulls().list.len())
        for row, token_count, tag_count in counts.with_row_index().filter(pl.col("tokens") != pl.col("tags")).rows():
            problem = f"Row {row + 1:,} of {path} has {token_count} tokens and {tag_count} tags"
            raise PairsError(f"{problem}. Each token needs one tag.")
        rows = table.select("tokens", "tags").filter(pl.col("tags").list.len() > 0)
        texts = pl.Series(SentenceBatch(rows["tokens"].to_list()).texts, dtype=pl.String)
        rows = rows.with_columns(text=texts).with_columns(key=_TEXT_KEY).filter(pl.col("key") != "")
        labels, tag_ids = _encode_labels(rows["tags"].explode(empty_as_null=False), path)
        targets, tag_counts = np.split(tag_ids, rows["tags"].list.len().cum_sum()[:-1].to_numpy()), np.bincount(tag_ids)
        rarest_tags = pl.Series([ids[tag_counts[ids].argmin()] for ids in targets])
        split = _split_rows(rows.with_columns(target=rarest_tags), pl.col("hash") < config.validation)
        return cls(rows["text"], labels, *split, len(table) - len(rows), rows["tokens"].to_list(), targets)

    def get_sentences(self, rows: np.ndarray) -> SentenceBatch:
        return SentenceBatch([self.tokens[row] for row in rows])

    def get_tags(self, rows: np.ndarray) -> np.ndarray:
        """[token] the concatenated tag ids of `rows`."""
        return np.concatenate([self.targets[row] for row in rows])


def read_dataset(config: FinetuneConfig) -> LabeledDataset | TaggedDataset:
    """The columns of `config.file` determine the type of task."""
    if config.harmless is not None and not config.false_alarm:
        raise PairsError("--harmless applies only to a moderator. Also pass --false-alarm RATE.")
    table = read_sentences(Path(config.file), config.encoding)
    if table is not None and "tags" in table.columns:
        if config.false_alarm:
            raise PairsError(f"--false-alarm needs rows with `text` and `label`, and {config.file} has `tags`.")
        return TaggedDataset.from_table(table, config)
    if table is not None and "text" not in table.columns:
        raise PairsError(f"{config.file} has `tokens` but no `tags`. Its columns are: {', '.join(table.columns):.300}.")
    if not (config.front_end or config.backbone):
        raise PairsError("A classifier with front_end = false needs a backbone.")
    return LabeledDataset.from_config(config)


def _encode_labels(column: pl.Series, path: Path) -> tuple[list[Label], np.ndarray]:
    """The sorted distinct values of `column`, and for each row the index of its value in that list."""
    if not (column.dtype.is_integer() or column.dtype in (pl.String, pl.Boolean, pl.Null)):
        raise PairsError(f"The {column.name} values in {path} must be strings or integers, not {column.dtype}.")
    labels = column.unique().sort().to_list()
    if len(labels) < 2:
        raise PairsError(f"{path} needs rows with at least two different labels, and has {labels}.")
    return labels, column.rank("dense").to_numpy().astype(np.int64) - 1


def _split_rows(rows: pl.DataFrame, is_sampled: pl.Expr) -> tuple[np.ndarray, np.ndarray]:
    """(held-out rows, training rows). `is_sampled` may read the column `hash`, which is uniform in [0, 1)."""
    rows = rows.with_columns(hash=pl.Series([zlib.crc32(key.encode()) / 2**32 for key in rows["key"]]))
    # The row with the largest hash of each `target` is reserved for training.
    rows = rows.with_columns(sampled=is_sampled, reserved=pl.col("hash").max().over("target") == pl.col("hash"))
    is_held_out = rows.select(pl.col("sampled").any().over("key") & ~pl.col("reserved").any().over("key")).to_series()
    return np.flatnonzero(is_held_out), np.flatnonzero(~is_held_out)
