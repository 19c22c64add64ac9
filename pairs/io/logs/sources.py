"""Opens files, pipes and stdin as logs, and selects the log files of the last `days` days."""

import os
import re
import sys
import weakref
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path
from tempfile import mkstemp

from pairs.config import MineConfig
from pairs.io.digests import get_file_state, hash_file
from pairs.io.lines import STDIN
from pairs.io.logs.log import Log
from pairs.io.streams import TextFile, validate_encoding

_CHUNK_BYTES = 1 << 20
_DATE_PATTERN = re.compile(r"(?<!\d)(20\d\d)([-_./]?)(\d\d)\2(\d\d)(?:\d\d){0,3}(?!\d)")


@dataclass(frozen=True)
class LogSource:
    log: Log
    file_state: tuple[int, ...]
    digest: str

    def get_cache_key(self) -> str:
        """A key that covers every input of the parser. It omits the file name, so a renamed log stays cached."""
        return ascii((self.digest, self.log.file.encoding, self.log.format, self.log.fields))

    def is_unchanged(self) -> bool:
        return self.log.file.path.exists() and get_file_state(self.log.file.path) == self.file_state


def open_sources(paths: Sequence[Path], config: MineConfig, temp_directory: Path) -> list[LogSource]:
    """Detects the fields of all `paths` before hashing any file, so that invalid input fails early."""
    encoding, logs = validate_encoding(config.encoding), []
    for path in {path.resolve(): path for path in paths}.values():
        file = TextFile(path, "stdin" if path == STDIN else str(path), encoding)
        if path == STDIN or not path.is_file():  # a pipe can be read only once
            file = _spool_pipe(file, temp_directory)
        logs.append((get_file_state(file.path), Log.from_file(file, config.get_field_overrides())))
    return [LogSource(log, file_state, hash_file(log.file.path)) for file_state, log in logs]


def _spool_pipe(pipe: TextFile, temp_directory: Path) -> TextFile:
    """Copies `pipe` to an owner-only file. With /proc, the file is unlinked, so it cannot outlive the process."""
    descriptor, temp_name = mkstemp(dir=temp_directory)
    if (path := Path(f"/proc/self/fd/{descriptor}")).exists():
        Path(temp_name).unlink()
    spooled_file = replace(pipe, path=path if path.exists() else Path(temp_name))
    weakref.finalize(spooled_file, os.close, descriptor)
    input_context = nullcontext(sys.stdin.buffer) if pipe.path == STDIN else pipe.path.open("rb")
    with input_context as input_stream, spooled_file.path.open("wb") as output_stream:
        # `read` loops in C, which would delay a SIGTERM handler.
        while chunk := input_stream.read1(_CHUNK_BYTES):  # type: ignore[union-attr]
            output_stream.write(chunk)
    return spooled_file


def select_recent_logs(logs: Sequence[Path], days: int) -> list[Path]:
    """Counts `days` back from the newest log's date, not from today, so the result is not empty if logging stops."""
    dates = {log: _get_log_date(log) for log in logs if log.is_file()}
    newest_date = max(dates.values(), default=date.min)
    return [log for log in logs if log not in dates or (newest_date - dates[log]).days < days]


def _get_log_date(log: Path) -> date:
    """The last valid date in the path `log` that is not after tomorrow, or else the modification date."""
    for year, _, month, day in reversed(_DATE_PATTERN.findall(log.as_posix())):
        with suppress(ValueError):
            if (path_date := date(int(year), int(month), int(day))) <= date.today() + timedelta(days=1):
                return path_date
    return date.fromtimestamp(log.stat().st_mtime)
