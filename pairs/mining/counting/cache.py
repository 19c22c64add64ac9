"""Each log's counts on disk, keyed by its content, so a renamed log is a cache hit and a changed one a miss."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import msgspec
import polars as pl
import xxhash

from pairs import io, languages, mining, text
from pairs.io.cache import hash_source_files
from pairs.io.digests import hash_file
from pairs.io.row_errors import RowErrorStats
from pairs.mining.counting.counts import CorpusCounts
from pairs.text import privacy

FORMAT_VERSION = 2
_TABLE_NAMES = ("words", "lines", "reformulations")
_KEY_PATTERN = re.compile(r"v\d+-[0-9a-f]{32}")


def write_table(table: pl.DataFrame, path: Path) -> None:
    """Writes only the visible values. String views would write their whole buffers, with the text that was masked."""
    table.write_ipc(path, compression="lz4", compat_level=pl.CompatLevel.oldest())


def read_table(path: Path) -> pl.DataFrame:
    return pl.read_ipc(path.read_bytes())


class CountCacheMetadata(msgspec.Struct):
    row_count: int = 0
    row_errors: RowErrorStats = RowErrorStats()
    parts: list[tuple[int, int]] = []  # `hash_cutoff` and `incomplete_count` of each `CorpusCounts` that was written
    digests: dict[str, str] = {}  # by file name


@dataclass(frozen=True)
class CountCacheEntry:
    directory: Path  # named by the cache key
    metadata: CountCacheMetadata = field(default_factory=CountCacheMetadata)

    def write_counts(self, counts: CorpusCounts) -> None:
        """Appends `counts` as a new part, with its lines masked."""
        masked_lines = counts.lines.with_columns(privacy.mask_texts(counts.lines["text"]))
        for name, table in zip(_TABLE_NAMES, (counts.words, masked_lines, counts.reformulations), strict=True):
            write_table(table, self.directory / f"{len(self.metadata.parts)}.{name}.arrow")
        self.metadata.parts.append((counts.hash_cutoff, counts.incomplete_count))

    def read_counts(self) -> Iterator[CorpusCounts]:
        for part_index, (hash_cutoff, incomplete_count) in enumerate(self.metadata.parts):
            paths = (self.directory / f"{part_index}.{name}.arrow" for name in _TABLE_NAMES)
            words, lines, reformulations = map(read_table, paths)
            yield CorpusCounts(words, lines, reformulations, hash_cutoff, incomplete_count)


class CountCache:
    def __init__(self, directory: Path, temp_directory: Path) -> None:
        self._directory, self.temp_directory = directory, temp_directory
        self._entries: dict[str, CountCacheEntry] = {}  # the entries that this run has used, by cache key

    def compute_key(self, *inputs: object) -> str:
        return f"v{FORMAT_VERSION}-{xxhash.xxh3_128_hexdigest(ascii((get_code_version(), inputs)).encode())}"

    def find_entry(self, key: str) -> CountCacheEntry | None:
        """None if the entry is missing or any of its files is corrupt."""
        if key not in self._entries:
            directory = self._directory / key
            try:
                metadata = msgspec.json.decode((directory / "entry.json").read_bytes(), type=CountCacheMetadata)
                if any(hash_file(directory / name) != digest for name, digest in metadata.digests.items()):
                    return None
            except FileNotFoundError, msgspec.DecodeError:
                return None
            self._entries[key] = CountCacheEntry(directory, metadata)
        return self._entries[key]

    @contextmanager
    def write_entry(self, key: str) -> Iterator[CountCacheEntry]:
        """The entry is in `temp_directory` until `commit_entry` persists it."""
        (directory := self.temp_directory / key).mkdir()
        yield (entry := CountCacheEntry(directory))
        entry.metadata.digests = {path.name: hash_file(path) for path in directory.iterdir()}
        (directory / "entry.json").write_bytes(msgspec.json.encode(entry.metadata))
        self._entries[key] = entry

    def commit_entry(self, key: str) -> None:
        self._directory.mkdir(exist_ok=True)
        shutil.rmtree(directory := self._directory / key, ignore_errors=True)  # deletes a corrupt entry
        self._entries[key] = replace(self._entries[key], directory=self._entries[key].directory.rename(directory))

    def evict_unused(self) -> None:
        """Deletes the entries that this run did not use, so that no text remains from logs that are no longer mined."""
        for directory in self._directory.glob("v*"):
            if _KEY_PATTERN.fullmatch(directory.name) and directory.name not in self._entries:
                shutil.rmtree(directory)


@cache
def get_code_version() -> str:
    """Identifies the counting code and the polars hash function. Only counts of equal versions can be merged."""
    paths = (path for package in (io, languages, mining, text) for path in Path(package.__path__[0]).rglob("*.py"))
    return f"code {hash_source_files(paths)}, polars {pl.__version__}, hash {pl.Series(['pairs']).hash().item():x}"
