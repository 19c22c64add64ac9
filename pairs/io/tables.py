"""Strict in-memory readers for tables and word lists. Unlike the log readers, they raise on a malformed row."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import polars as pl

from pairs.config import DEFAULT_ENCODING
from pairs.errors import PairsError
from pairs.io import delimited, json_rows, streams
from pairs.io.blocks import LineBlock, iter_line_blocks, iter_parquet_batches
from pairs.io.lines import iter_line_batches
from pairs.io.row_errors import RowError
from pairs.io.streams import TextFile
from pairs.text.tokens import normalize_phrase


def read_words(path: Path, encoding: str = DEFAULT_ENCODING) -> pl.Series:
    """The distinct normalized entries of a word list. Skips empty lines and `#` comments."""
    lines = pl.Series([line for batch in iter_line_batches(path, encoding) for line in batch], dtype=pl.String)
    words = pl.select(normalize_phrase(pl.lit(lines))).to_series()
    return words.filter(words.str.contains("^[^#]")).unique(maintain_order=True).rename("word")


def iter_text_batches(path: Path | None, encoding: str = DEFAULT_ENCODING) -> Iterable[list[str]]:
    """The `text` column of a table, or the lines of any other file or of stdin."""
    if path and TextFile(path, str(path), encoding).has_suffix(".csv", ".tsv", ".parquet", *json_rows.JSON_SUFFIXES):
        return [read_table(path, ["text"], encoding)["text"].cast(pl.String).fill_null("").to_list()]
    return iter_line_batches(path, encoding)


def read_table(path: Path, columns: Sequence[str] = (), encoding: str = DEFAULT_ENCODING) -> pl.DataFrame:
    """Reads a CSV, TSV, JSON or Parquet file that must have `columns`. Column names are lowercased."""
    file = TextFile(path, str(path), encoding)
    if path.exists() and not path.is_file():
        raise PairsError(f"{path} is a directory or a pipe. Specify a regular file.")
    if file.is_parquet():
        batches = list(iter_parquet_batches(file))
    elif not (head := file.read_head()).strip():
        raise PairsError(f"{path} is empty.")
    elif json_rows.is_json_document(head) or file.has_suffix(*json_rows.JSON_SUFFIXES) or head.startswith('{"'):
        chunks = json_rows.convert_to_jsonl(file) if json_rows.is_json_document(head) else file.iter_chunks()
        batches = [_parse_json_block(block, file) for block in iter_line_blocks(chunks, file.name)]
    else:
        batches = list(_iter_delimited_batches(file, head, columns))
    table = pl.concat(batches or [pl.DataFrame()], how="diagonal_relaxed")
    indexes = _index_columns(table.columns, columns, file)
    return table.select(pl.nth(index).alias(name) for name, index in indexes.items())


def _iter_delimited_batches(file: TextFile, head: str, required_names: Sequence[str]) -> Iterator[pl.DataFrame]:
    header = delimited.find_header(head, lambda name: name.strip().lower() in required_names)
    indexes = _index_columns(header.names, required_names, file)
    for block in iter_line_blocks(file.iter_chunks(), file.name, quoted=True):
        # Columns are named by index, because the file may have a column named `line` or `error`.
        rows = delimited.read_delimited_rows(block, header, {str(index): index for index in indexes.values()})
        if len(errors := rows.select("line", "error").drop_nulls()):
            raise create_row_exception(file, *errors.row(0))
        yield rows.drop("line", "error").rename({str(index): name for name, index in indexes.items()})


def _parse_json_block(block: LineBlock, file: TextFile) -> pl.DataFrame:
    try:
        return pl.DataFrame() if block.data.isspace() else pl.read_ndjson(block.data, infer_schema_length=None)
    except pl.exceptions.PolarsError as error:  # the message of `error` has no line number
        for line_number, line in block.iter_numbered_lines():
            if isinstance(row_error := json_rows.parse_json_row(line), RowError):
                raise create_row_exception(file, line_number, row_error) from error
        raise PairsError(f"Cannot read {file.name} as a table: {str(error).splitlines()[0][:200]}.") from error


def _index_columns(header_names: Sequence[str], required_names: Sequence[str], file: TextFile) -> dict[str, int]:
    """Maps each lowercased name to its first column index. Each of `required_names` must occur exactly once."""
    names = [name.strip().lower() for name in header_names]
    for name in required_names:
        if names.count(name) != 1:
            problem, header = "several columns" if name in names else "no column", ", ".join(names)[:300]
            raise PairsError(f"{file.name} has {problem} named {name!r}. Its header contains: {header}. Rename one.")
    return {name: names.index(name) for name in names if name}


def create_row_exception(file: TextFile, line_number: int, reason: str) -> PairsError:
    hint = streams.ENCODING_HINT if reason == RowError.INVALID_ENCODING else "Correct or remove that line."
    return PairsError(f"Cannot read {file.name}:{line_number}: {reason}. {hint}")
