"""Streams shards, with one row group in memory at a time."""

from collections.abc import Iterator
from itertools import repeat
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from pairs.languages import WORD_LANGUAGE


class ShardReader:
    """The pairs of one split and language, except real-word errors, which cannot be corrected without context."""

    def __init__(self, directory: Path, split: str, language_code: str = WORD_LANGUAGE.code) -> None:
        paths = sorted((directory / split).glob("*.parquet"))
        self._row_groups = [(path, group) for path in paths for group in range(pq.read_metadata(path).num_row_groups)]
        self._predicate = (pl.col("kind") != "real-word") & (pl.col("lang") == language_code)
        self._rows = pl.scan_parquet(paths).filter(self._predicate)

    def __len__(self) -> int:
        return self._rows.select(pl.len()).collect().item()

    def read_sample(self, max_rows: int) -> pl.DataFrame:
        """The first `max_rows` rows, which are a random sample because the shards are shuffled."""
        return self._rows.head(max_rows).collect()

    def iter_batches(self, batch_size: int, seed: int) -> Iterator[pl.DataFrame]:
        """An infinite stream, reshuffled for each epoch. The batches are empty if there are no pairs."""
        rng, pending = np.random.default_rng(seed), self.read_sample(0)
        if batch_size == 0 or len(self) == 0:
            yield from repeat(pending)
        while True:
            for path, group in (self._row_groups[index] for index in rng.permutation(len(self._row_groups))):
                rows = pl.DataFrame(pq.ParquetFile(path).read_row_group(group)).filter(self._predicate)
                pending = pl.concat([pending, rows[rng.permutation(len(rows))]])
                while len(pending) >= batch_size:
                    yield pending.head(batch_size)
                    pending = pending.slice(batch_size)
