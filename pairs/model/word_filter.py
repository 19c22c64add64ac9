"""An approximate set of the words that occur in the mined logs and have no pair.

Many of these words are names that one user typed, and a model is shared. So the filter stores short hashes: about one
arbitrary string in `_BUCKETS_PER_WORD` matches too, so the words cannot be listed.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from xxhash import xxh3_64_intdigest

from pairs.text.kinds import IS_NON_WORD_ERROR
from pairs.text.lookups import find_sorted_keys
from pairs.workdir import SCORE, Workdir

_FILE_NAME = "unpaired.parquet"
_BUCKETS_PER_WORD = 256


class WordFilter(NamedTuple):
    buckets: np.ndarray = np.zeros(0, np.uint64)  # sorted, one per word

    @classmethod
    def from_words(cls, words: Sequence[str]) -> Self:
        return cls(np.sort(_compute_buckets(words, len(words))))

    @classmethod
    def from_workdir(cls, workdir: Workdir) -> Self:
        """Omits a word whose candidates' confidences sum to `min_conf` or more: it is an ambiguous misspelling."""
        if (manifest := workdir.get_manifest(SCORE)) is None:
            return cls()
        scores = pl.scan_parquet(workdir / "scores.parquet").filter(IS_NON_WORD_ERROR).group_by(word="misspelled")
        misspelled = scores.agg(pl.col("confidence").sum()).filter(pl.col("confidence") >= manifest.config["min_conf"])
        words = pl.scan_parquet(workdir / "words.parquet").join(misspelled, on="word", how="anti")
        return cls.from_words(words.select("word").collect()["word"].to_list())

    @classmethod
    def load(cls, model_directory: Path) -> Self:
        path = model_directory / _FILE_NAME  # a model without this file has an empty filter
        return cls(pl.read_parquet(path)["bucket"].to_numpy()) if path.exists() else cls()

    def save(self, model_directory: Path) -> None:
        pl.DataFrame({"bucket": self.buckets}).write_parquet(model_directory / _FILE_NAME)

    def has_words(self, words: Sequence[str]) -> np.ndarray:
        if not len(self.buckets):
            return np.zeros(len(words), bool)
        return find_sorted_keys(self.buckets, _compute_buckets(words, len(self.buckets)))[1]


def _compute_buckets(words: Sequence[str], word_count: int) -> np.ndarray:
    return np.array([xxh3_64_intdigest(word.encode()) % (_BUCKETS_PER_WORD * word_count) for word in words], np.uint64)
