"""Finds rows that are logged more than once: resent chat turns, UBI events, and a slow query on each shard.

A first pass stores a key for each row. The keys of all logs are then compared, one hash partition at a time.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl

from pairs.mining.counting.cache import CountCacheEntry, read_table, write_table

_BYTES_PER_KEY = 400  # memory per key during the comparison, including headroom


def write_row_keys(entry: CountCacheEntry, blocks: Iterable[pl.DataFrame]) -> None:
    for block_index, keys in enumerate(blocks):
        write_table(keys, entry.directory / f"{block_index:06}.keys.arrow")
        entry.metadata.row_count += len(keys)


class DuplicateIndex:
    def __init__(self, entries: Sequence[CountCacheEntry], memory_bytes: int, temp_directory: Path) -> None:
        """Among equal rows, the first in `entries` is the original. `log_id` is an index into `entries`."""
        paths = [sorted(entry.directory.glob("*.keys.arrow")) for entry in entries]
        partition_count = 1 + sum(entry.metadata.row_count for entry in entries) * _BYTES_PER_KEY // memory_bytes
        self._paths: list[list[Path]] = [[] for _ in entries]
        for partition in range(partition_count if any(paths) else 0):
            keys = pl.concat(
                read_table(path).filter(pl.col("key") % partition_count == partition).with_columns(log=log_id)
                for log_id, log_paths in enumerate(paths)
                for path in log_paths
            )
            for (log_id,), rows in _find_duplicates(keys).partition_by("log", as_dict=True, include_key=False).items():
                self._paths[log_id].append(path := temp_directory / f"duplicates-{log_id}-{partition}.arrow")
                write_table(rows, path)

    def read_duplicates(self, log_id: int) -> pl.DataFrame:
        """`line` and `turn` of the last duplicate row of each line, sorted."""
        empty = pl.DataFrame(schema={"line": pl.Int64, "turn": pl.Int64})
        rows = pl.concat([empty, *map(read_table, self._paths[log_id])])
        return rows.sort("line", "turn").filter(pl.col("line").ne_missing(pl.col("line").shift(-1)))


def _find_duplicates(keys: pl.DataFrame) -> pl.DataFrame:
    key, is_resent, replica = pl.col("key"), pl.col("is_resent").fill_null(False), pl.col("replica")
    # A resent row is a duplicate only if the logs also contain its original.
    has_original = is_resent & key.is_in(key.filter(~is_resent).implode())
    # Where every replica logs every event, a key's nth row from one replica duplicates its nth row from the others.
    rank = pl.int_range(pl.len()).over(key, replica)
    rows = keys.filter(replica.is_not_null(), ~has_original).with_columns(rank=rank)
    duplicates = (keys.filter(has_original), rows.filter(~pl.struct(key, "rank").is_first_distinct()))
    return pl.concat(table.select("log", "line", "turn") for table in duplicates)
