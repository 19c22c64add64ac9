"""Output files: owner-only permissions for log text, cleanup on SIGTERM, and atomic replacement."""

import re
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from pairs.errors import PairsError

PRIVATE_FILE_MODE, PRIVATE_DIRECTORY_MODE = 0o600, 0o700
_HEADER_BYTES = 64


def restrict_to_owner(*paths: Path) -> None:
    """Removes group and other permissions recursively. Ignores missing `paths` and `chmod` failures."""
    for path in (path for root in paths for path in (root, *root.rglob("*"))):
        with suppress(OSError):
            path.chmod(path.stat().st_mode & PRIVATE_DIRECTORY_MODE)


def create_private_file(path: Path) -> Path:
    """Creates `path` if it is missing, and makes it owner-only. `write_atomically` preserves the file mode."""
    if not path.exists():
        path.touch(PRIVATE_FILE_MODE)
    if path.is_file():
        restrict_to_owner(path)
    return path


@contextmanager
def delete_on_sigterm(directory: Path) -> Iterator[None]:
    """Deletes `directory` on SIGTERM, which skips `finally` blocks. Does nothing if SIGTERM already has a handler."""

    def handle_sigterm(*_: object) -> None:
        shutil.rmtree(directory, ignore_errors=True)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
        raise SystemExit(128 + signal.SIGTERM)  # PID 1 ignores the default action

    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, handle_sigterm)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def has_other_format(path: Path, header_pattern: bytes) -> bool:
    """Whether `path` is a non-empty file that does not start with `header_pattern`, and so must not be replaced."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return (header := file.read(_HEADER_BYTES)) != b"" and not re.match(header_pattern, header)


@contextmanager
def write_atomically(path: Path, *, private: bool = False) -> Iterator[BinaryIO]:
    """Yields a temporary file that replaces `path` on success. If `private` is true, the file is owner-only."""
    if path.exists() and not path.is_file():  # a device or a pipe cannot be replaced
        with path.open("wb") as file:
            yield file
        return
    temp_path = _generate_temp_path(path := path.resolve())
    try:
        temp_path.touch(PRIVATE_FILE_MODE if private or path.exists() else 0o666)
    except OSError as error:  # the message of `error` names `temp_path` instead of `path`
        raise PairsError(f"Cannot write {path}: {error.strerror}.") from error
    try:
        with temp_path.open("wb") as file:
            if path.exists() and not private:  # the new file keeps the permissions of the file that it replaces
                shutil.copymode(path, temp_path)
            yield file
        temp_path.replace(path)
    finally:
        temp_path.unlink(missing_ok=True)


@contextmanager
def create_directory_atomically(path: Path) -> Iterator[Path]:
    """Yields a temporary directory that is renamed to `path` on success."""
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise PairsError(f"{path} exists already. Delete it, or choose another --out.")
    temp_path = _generate_temp_path(path := path.resolve())
    try:
        temp_path.mkdir(parents=True)
        yield temp_path
        temp_path.replace(path)
    finally:
        shutil.rmtree(temp_path, ignore_errors=True)


def _generate_temp_path(path: Path) -> Path:
    """A sibling of `path`, because a rename is atomic only within one file system."""
    return path.with_name(f".{uuid4().hex}.tmp")
