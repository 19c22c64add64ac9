"""Change detection for files, by metadata and by content hash."""

import hashlib
from functools import lru_cache
from pathlib import Path

import xxhash


def get_file_state(path: Path) -> tuple[int, ...]:
    """(inode, size, mtime, ctime), which changes when the file at `path` is modified or replaced."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def hash_file(path: Path) -> str:
    return _compute_digest(path.absolute(), get_file_state(path))


@lru_cache(maxsize=256)  # a command hashes the same inputs several times; `file_state` is only a cache key
def _compute_digest(path: Path, file_state: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
