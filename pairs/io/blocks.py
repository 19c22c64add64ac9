"""Splits a file into blocks that can be parsed independently: complete lines of text, or Parquet row batches."""

import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from pairs.errors import PairsError
from pairs.io.lines import MAX_LINE_BYTES, create_line_length_error
from pairs.io.row_errors import RowError
from pairs.io.streams import INVALID_MARKER, MARK_INVALID, TextFile, TruncatedFileError

_MIN_BYTES_PER_LINE = 64  # the approximate memory cost of a parsed line, however short
_MAX_QUOTED_CELL_BYTES = 4 << 20  # how far a block is extended to reach a closing quote
_PARQUET_BATCH_ROWS = 2048


@dataclass(frozen=True)
class LineBlock:
    first_line: int  # 1-based
    line_count: int
    data: bytes  # each line ends in LF; may contain invalid UTF-8

    def iter_numbered_lines(self) -> Iterator[tuple[int, bytes]]:  # skips blank lines
        lines = enumerate(io.BytesIO(self.data), self.first_line)
        return ((line_number, line) for line_number, line in lines if not line.isspace())

    def get_line_numbers(self) -> pl.Series:
        return pl.int_range(self.first_line, self.first_line + self.line_count, eager=True).alias("line")

    def select_lines(self, line_numbers: Iterable[int]) -> list[bytes]:
        end_offsets = np.flatnonzero(np.frombuffer(self.data, np.uint8) == ord("\n")) + 1
        indexes = (line_number - self.first_line for line_number in line_numbers)
        return [self.data[end_offsets[index - 1] if index else 0 : end_offsets[index]] for index in indexes]

    def to_frame(self) -> pl.DataFrame:
        """Returns one row per non-blank line, with the columns `line`, `text` and `error`."""
        errors = pl.Series("error", dtype=pl.String).extend_constant(None, self.line_count)
        try:
            text = self.data.decode()
        except UnicodeDecodeError:
            text, lines = self.data.decode(errors="replace"), self.data.decode(errors=MARK_INVALID).split("\n")
            errors.scatter([i for i, line in enumerate(lines) if INVALID_MARKER in line], RowError.INVALID_ENCODING)
        texts = pl.Series("text", [text[:-1]]).str.split("\n").explode(empty_as_null=False)
        return pl.DataFrame([self.get_line_numbers(), texts, errors]).filter(pl.col("text").str.contains(r"\S"))


def iter_line_blocks(
    chunks: Iterable[bytes], file_name: str, block_bytes: int = 16 << 20, quoted: bool = False
) -> Iterator[LineBlock]:
    """Yields blocks of about `block_bytes`. If `quoted`, splits no quoted CSV cell up to `_MAX_QUOTED_CELL_BYTES`."""
    buffer: list[bytes] = []
    first_line, line_count, buffered_bytes, quote_count, partial_line_bytes = 1, 0, 0, 0, 0
    try:
        for chunk in chunks:
            end = chunk.rfind(b"\n") + 1  # the offset in `chunk` at which the block ends; 0 continues the block
            if partial_line_bytes + (chunk.find(b"\n") if end else len(chunk)) > MAX_LINE_BYTES:
                raise create_line_length_error(f"{file_name}:{first_line + line_count}")
            partial_line_bytes = len(chunk) - end + (0 if end else partial_line_bytes)
            line_count += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
            buffered_bytes += len(chunk)
            quote_count += chunk.count(b'"') if quoted else 0
            if max(buffered_bytes, line_count * _MIN_BYTES_PER_LINE) < block_bytes:
                end = 0
            elif quoted and buffered_bytes < block_bytes + _MAX_QUOTED_CELL_BYTES:
                end = _find_unquoted_line_end(chunk, end, quote_count)
            if end:
                tail, tail_line_count = chunk[end:], chunk.count(b"\n", end)
                yield LineBlock(first_line, line_count - tail_line_count, b"".join([*buffer, chunk[:end]]))
                first_line, line_count = first_line + line_count - tail_line_count, tail_line_count
                buffer, buffered_bytes, quote_count = [tail], len(tail), tail.count(b'"')
            else:
                buffer.append(chunk)
    except TruncatedFileError as error:
        if line_count:
            yield LineBlock(first_line, line_count, b"".join(buffer).rpartition(b"\n")[0] + b"\n")
        error.line_number = first_line + line_count
        raise
    if buffered_bytes:
        terminator = b"\n" if partial_line_bytes else b""
        yield LineBlock(first_line, line_count + len(terminator), b"".join([*buffer, terminator]))


def _find_unquoted_line_end(chunk: bytes, end: int, quote_count: int) -> int:
    """The last line end up to `end` that is outside quotes, or 0. `quote_count` counts to the end of `chunk`."""
    quote_count -= chunk.count(b'"', end)
    while end and quote_count % 2:
        previous_end = chunk.rfind(b"\n", 0, end - 1) + 1
        end, quote_count = previous_end, quote_count - chunk.count(b'"', previous_end, end)
    return end


def iter_parquet_batches(file: TextFile, columns: Sequence[str] | None = None) -> Iterator[pl.DataFrame]:
    """Ignores missing `columns`. The first batch is empty, so that a file without rows still yields its schema."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    with file.path.open("rb") as stream:
        try:
            reader = pq.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 20)
            names = [name for name in reader.schema_arrow.names if columns is None or name in columns]
            yield pl.DataFrame(reader.schema_arrow.empty_table().select(names))
            for batch in reader.iter_batches(_PARQUET_BATCH_ROWS, columns=names):
                batch.validate(full=True)
                yield pl.DataFrame(batch)
        except (pa.ArrowException, OSError) as error:
            raise PairsError(f"{file.name} is corrupt or truncated ({str(error).strip()}). Copy it again.") from error
