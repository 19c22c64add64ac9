"""Reads the lines of a text file or of stdin verbatim."""

import io
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

from pairs.config import DEFAULT_ENCODING
from pairs.errors import PairsError
from pairs.io.streams import INVALID_MARKER, MARK_INVALID, create_encoding_error, validate_encoding

STDIN = Path("-")
MAX_LINE_BYTES = 64 << 20  # a chat line may contain inline images; `iter_line_batches` counts characters instead
_BATCH_CHARACTERS = 1 << 18


def iter_line_batches(path: Path | None, encoding: str = DEFAULT_ENCODING) -> Iterator[list[str]]:
    """The lines of `path`, or of stdin if `path` is None or `STDIN`, with their line endings."""
    path = None if path == STDIN else path
    file_name, batch = str(path or "stdin"), list[str]()
    with path.open("rb") if path else nullcontext(sys.stdin.buffer) as byte_stream:
        file = io.TextIOWrapper(byte_stream, validate_encoding(encoding), MARK_INVALID, newline="")
        batch_length, min_batch_length = 0, 1 if file.isatty() else _BATCH_CHARACTERS
        try:
            for line_number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), ""), 1):
                if len(line) > MAX_LINE_BYTES:
                    raise create_line_length_error(f"{file_name}:{line_number}")
                if INVALID_MARKER in line or "\0" in line:  # ASCII saved as UTF-16 is valid UTF-8, but has NULs
                    raise create_encoding_error(f"{file_name}:{line_number}", encoding)
                batch.append(line)
                if (batch_length := batch_length + len(line)) >= min_batch_length:
                    yield batch
                    batch, batch_length = [], 0
        except UnicodeError as error:  # UTF-16 without a byte order mark
            raise create_encoding_error(file_name, encoding, error) from error
        finally:
            file.detach()  # otherwise the wrapper would close stdin
    if batch:
        yield batch


def create_line_length_error(location: str) -> PairsError:
    return PairsError(f"{location} is longer than {MAX_LINE_BYTES >> 20} MB. Put each row on a line of its own.")
