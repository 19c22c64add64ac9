"""Counts each log that is not in the cache, block by block, and merges the counts of all logs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, chain, groupby, pairwise
from operator import itemgetter
from pathlib import Path
from typing import Any

import polars as pl
import xxhash

from pairs.config import MineConfig, ResourceConfig
from pairs.errors import PairsError
from pairs.io.logs.log import LogBlock
from pairs.io.logs.sources import LogSource, open_sources
from pairs.io.logs.summary import summarize_logs
from pairs.mining.counting import workers
from pairs.mining.counting.cache import CountCache, CountCacheEntry
from pairs.mining.counting.counts import NO_CUTOFF, BlockCounts, CorpusCounts, count_block, count_rows, merge_counts
from pairs.mining.counting.deduplication import DuplicateIndex, write_row_keys
from pairs.mining.counting.sessions import BlockBoundaryState

_BLOCKS_PER_MERGE = 5
_MEMORY_DIVISOR = 16  # counts may fill 1/16 of the memory budget, since merging takes several times their size
_BASE_BYTES = 800 * 10**6  # memory that mining needs for any log
_BYTES_PER_WORD = 2500  # additional memory that mining needs per distinct word


def count_logs(
    paths: Sequence[Path], config: MineConfig, resources: ResourceConfig, cache: CountCache
) -> tuple[CorpusCounts, dict[str, Any]]:
    """The counts, with masked lines, and a summary of the rows that were read and skipped."""
    sources = open_sources(paths, config, cache.temp_directory)
    with workers.start_pool(resources) as pool:
        counter = _LogCounter(config.sample_bytes, resources, cache, pool)
        logs = list(zip(sources, counter.count_sources(sources), strict=True))
    row_stats = [(source.log, entry.metadata.row_count, entry.metadata.row_errors) for source, entry in logs]
    summary = summarize_logs(row_stats, config.max_lost)
    # Sorted by content, so that positions depend on neither the names nor the order of the logs.
    entries = [entry for _, entry in sorted(logs, key=lambda log: log[0].get_cache_key())]
    offsets = zip(entries, accumulate((entry.metadata.row_count for entry in entries), initial=0), strict=False)
    parts = (part.shift_positions(offset) for entry, offset in offsets for part in entry.read_counts())
    counts = _merge_parts(parts, config, resources)
    if counts is None or not counts.words["word"].str.contains(r"\p{L}").any():
        raise PairsError(f"There are no words to mine in {', '.join(summary['logs'])[:500] or 'no files'}.")
    return counts, summary | {"half_typed": counts.incomplete_count, "reused": counter.reused_count}


class _LogCounter:
    def __init__(self, sample_bytes: int, resources: ResourceConfig, cache: CountCache, pool: workers.WorkerPool):
        self._sample_bytes, self._cache, self._pool = sample_bytes, cache, pool
        self._memory_bytes, self._block_bytes = workers.get_memory_budget(resources), workers.get_block_bytes(resources)
        self._hash_cutoffs: dict[str, int] = {}  # by cache key
        self.reused_count = 0

    def count_sources(self, sources: Sequence[LogSource]) -> list[CountCacheEntry]:
        # Sorted by content, so that the choice among equal rows does not depend on the names of the logs.
        indexed = sorted((source for source in sources if source.log.has_duplicate_rows), key=LogSource.get_cache_key)
        keys = [self._cache.compute_key(source.get_cache_key(), "keys") for source in indexed]
        entries = self._fill_cache(keys, indexed, self._iter_blocks, LogBlock.compute_row_keys, write_row_keys)
        index = DuplicateIndex(entries, self._memory_bytes, self._cache.temp_directory)
        log_ids = {id(source): log_id for log_id, source in enumerate(indexed)}

        def read_duplicates(source: LogSource) -> pl.DataFrame | None:
            return index.read_duplicates(log_ids[id(source)]) if id(source) in log_ids else None

        def iter_arguments(key: str, source: LogSource) -> Iterator[tuple[LogBlock, int, int, bool, bool]]:
            duplicates = read_duplicates(source)
            for block_index, (block, is_last) in enumerate(_flag_last(source.log.iter_blocks(self._block_bytes))):
                if duplicates is not None and (lines := block.content):
                    line_range = [lines.first_line, lines.first_line + lines.line_count]
                    start, end = duplicates["line"].to_numpy().searchsorted(line_range)
                    block = replace(block, duplicates=duplicates[start:end])
                yield block, self._sample_bytes, self._hash_cutoffs.get(key, NO_CUTOFF), block_index == 0, is_last

        keys = [self._compute_count_key(source, read_duplicates(source)) for source in sources]
        self.reused_count = sum(self._cache.find_entry(key) is not None for key in keys)
        return self._fill_cache(keys, sources, iter_arguments, count_block, self._reduce_blocks)

    def _compute_count_key(self, source: LogSource, duplicates: pl.DataFrame | None) -> str:
        digest = None if duplicates is None else xxhash.xxh3_128_hexdigest(duplicates.to_numpy().tobytes())
        return self._cache.compute_key(source.get_cache_key(), self._sample_bytes, digest)

    def _iter_blocks(self, key: str, source: LogSource) -> Iterator[tuple[LogBlock]]:
        return ((block,) for block in source.log.iter_blocks(self._block_bytes))

    def _fill_cache[R](
        self,
        keys: Sequence[str],
        sources: Sequence[LogSource],
        iter_arguments: Callable[[str, LogSource], Iterable[workers.Arguments]],
        map_block: Callable[..., R],
        reduce_blocks: Callable[[CountCacheEntry, Iterable[R]], None],
    ) -> list[CountCacheEntry]:
        """The entry for each of `keys`. A cache miss is computed by a map-reduce over the blocks of its source."""
        missing = {key: source for key, source in zip(keys, sources, strict=True) if not self._cache.find_entry(key)}
        jobs = ((key, arguments) for key, source in missing.items() for arguments in iter_arguments(key, source))
        for key, results in groupby(self._pool.map_jobs(map_block, jobs), itemgetter(0)):
            with self._cache.write_entry(key) as entry:
                reduce_blocks(entry, (result for _, result in results))
            if missing[key].is_unchanged():  # otherwise the entry does not match the content hash in its key
                self._cache.commit_entry(key)
        # A log without lines has no blocks, and gets an empty entry.
        return [self._cache.find_entry(key) or CountCacheEntry(self._cache.temp_directory / key) for key in keys]

    def _reduce_blocks(self, entry: CountCacheEntry, blocks: Iterable[BlockCounts]) -> None:
        """Merges one log's `blocks` into `entry`. Counts that exceed their memory limit are spilled to disk."""
        key, boundaries, parts = entry.directory.name, BlockBoundaryState(), list[CorpusCounts]()
        for block_count, (block, is_last) in enumerate(_flag_last(blocks), 1):
            parts.append(block.counts.shift_positions(entry.metadata.row_count))
            entry.metadata.row_count += block.row_count
            entry.metadata.row_errors += block.row_errors
            boundaries.add_pending_rows(block.pending_rows, block.row_count)
            self._hash_cutoffs[key] = min(self._hash_cutoffs.get(key, NO_CUTOFF), *(part.hash_cutoff for part in parts))
            if not is_last and block_count % _BLOCKS_PER_MERGE:
                continue
            if block_count > 1:  # a single block has no pending rows
                parts.append(count_rows(*boundaries.flush_rows(is_last), self._sample_bytes, self._hash_cutoffs[key]))
            parts = [merge_counts(parts, self._sample_bytes)]
            if is_last or parts[0].estimate_bytes() > self._memory_bytes // _MEMORY_DIVISOR:
                entry.write_counts(parts.pop())


def _merge_parts(parts: Iterable[CorpusCounts], config: MineConfig, resources: ResourceConfig) -> CorpusCounts | None:
    buffer, new_bytes = list[CorpusCounts](), 0
    for part, is_last in _flag_last(parts):
        buffer.append(part)
        new_bytes += part.estimate_bytes()
        # Merging only when `new_bytes` exceeds the size of the merged part keeps the total time linear.
        min_bytes = max(buffer[0].estimate_bytes(), workers.get_memory_budget(resources) // _MEMORY_DIVISOR)
        if is_last or new_bytes > min_bytes:
            buffer, new_bytes = [merge_counts(buffer, config.sample_bytes)], 0
            cause = f"These logs contain at least {len(buffer[0].words):,} distinct words"
            workers.check_memory_budget(_BASE_BYTES + _BYTES_PER_WORD * len(buffer[0].words), resources, cause)
    return buffer[0] if buffer else None


def _flag_last[T](items: Iterable[T]) -> Iterator[tuple[T, bool]]:
    return ((item, following is None) for item, following in pairwise(chain(items, [None])) if item is not None)
