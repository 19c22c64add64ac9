"""CSV and other delimited text: header detection, and row parsing with an error for each malformed row."""

import csv
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from pairs.io.blocks import LineBlock
from pairs.io.lines import MAX_LINE_BYTES
from pairs.io.row_errors import NO_ERROR, RowError
from pairs.io.streams import INVALID_MARKER, MARK_INVALID

_SEPARATORS = ",\t;|"
_NO_SEPARATOR = "\x1f"  # the separator of a single-column file, whose cells may contain commas
_MAX_HEADER_LINE = 50  # a report's title may precede the header
_SAMPLE_LINE_COUNT = 200

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))


@dataclass(frozen=True)
class CsvHeader:
    names: tuple[str, ...]
    separator: str
    line_number: int  # 1-based; 0 if no header was found
    matches_rows: bool  # `names` has several entries, and at least half of the later rows have `len(names)` cells


def find_header(head: str, is_expected_name: Callable[[str], bool]) -> CsvHeader:
    """The likeliest header row in `head`: the row, under any separator, with the greatest `rank` tuple."""
    lines = [line + "\n" for line in head.split("\n", _SAMPLE_LINE_COUNT)[:_SAMPLE_LINE_COUNT]]
    best_rank, header = (False, False, 0, 0, -len(lines)), CsvHeader((), _NO_SEPARATOR, 0, matches_rows=False)
    for separator in _SEPARATORS:
        records = (record[:2] for record in _iter_records(lines, separator, width=0) if any(record[1]))
        rows = [(line_number, cells) for line_number, cells in records if not cells[0].startswith(("# ", "#-"))]
        for index, (line_number, cells) in enumerate(rows):
            if line_number > _MAX_HEADER_LINE or cells == ["#"]:
                continue
            widths = [len(_trim_empty_cells(later_cells, len(cells))) for _, later_cells in rows[index + 1 :]]
            matches_rows = len(cells) > 1 and 2 * widths.count(len(cells)) >= len(widths) > 0
            name_count, value_count = sum(map(is_expected_name, cells)), len(cells) - cells.count("")
            previous_line, previous_cells = rows[index - 1]
            if name_count < 2 and previous_line == line_number - 1 and sum(map(bool, previous_cells)) == value_count:
                continue  # `cells` is a data row, even if it contains a column name such as "message"
            rank = (name_count > 0, matches_rows, name_count * matches_rows, value_count * matches_rows, -line_number)
            if rank > best_rank:
                delimiter = separator if len(cells) > 1 else _NO_SEPARATOR
                best_rank, header = rank, CsvHeader(tuple(cells), delimiter, line_number, matches_rows)
    return header


def read_delimited_rows(block: LineBlock, header: CsvHeader, column_indexes: Mapping[str, int]) -> pl.DataFrame:
    """The non-empty rows after `header`, with `line`, `error` and the `column_indexes` keys. Empty cells are null."""
    if (skip_count := header.line_number - block.first_line + 1) > 0:
        data = block.data.split(b"\n", skip_count)[-1]
        block = LineBlock(header.line_number + 1, max(block.line_count - skip_count, 0), data)
    if (rows := _parse_with_arrow(block, header)) is None:
        rows = _parse_in_python(block, header)
    cells = pl.exclude("line", "error")
    rows = rows.with_columns(cells.str.strip_chars().replace("", None))
    # Concatenated files repeat the header.
    is_header = pl.all_horizontal(pl.col(str(i)).eq_missing(name or None) for i, name in enumerate(header.names))
    is_comment = pl.col("error").is_not_null() & pl.col("0").str.starts_with("#").fill_null(False)
    rows = rows.filter(pl.any_horizontal(cells.is_not_null()), ~is_header, ~is_comment)
    return rows.select("line", "error", **{name: pl.col(str(index)) for name, index in column_indexes.items()})


def _parse_with_arrow(block: LineBlock, header: CsvHeader) -> pl.DataFrame | None:
    """The multithreaded fast path. Returns None unless every line of `block` is one well-formed row."""
    import pyarrow as pa
    from pyarrow import csv as arrow

    names = [str(index) for index in range(len(header.names))]
    if f'{header.separator} "'.encode() in block.data or block.data.count(b'"') % 2:  # Arrow lacks `skipinitialspace`
        return None
    read_options = arrow.ReadOptions(column_names=names)
    parse_options = arrow.ParseOptions(delimiter=header.separator, newlines_in_values=True)
    convert_options = arrow.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    with suppress(pa.ArrowInvalid):
        table = arrow.read_csv(pa.BufferReader(block.data), read_options, parse_options, convert_options)
        if len(table) == block.line_count:
            return pl.DataFrame(table).with_columns(block.get_line_numbers(), NO_ERROR)
    return None


def _parse_in_python(block: LineBlock, header: CsvHeader) -> pl.DataFrame:
    lines = [line + "\n" for line in block.data.decode(errors=MARK_INVALID).split("\n")[:-1]]
    width, min_width, rows = len(header.names), len(_trim_empty_cells(header.names, 0)), []
    for line_number, cells, error in _iter_records(lines, header.separator, width):
        if len(cells := _trim_empty_cells(cells, width)) > width:
            error = error or (RowError.PLACEHOLDER if cells[-1].lower() == "grand total" else RowError.TOO_MANY_CELLS)
        elif len(cells) < min_width:
            error = error or RowError.TOO_FEW_CELLS
        if INVALID_MARKER in "".join(cells):
            cells, error = [cell.replace(INVALID_MARKER, "?") for cell in cells], RowError.INVALID_ENCODING
        padding = [""] * (width - len(cells))
        rows.append((block.first_line - 1 + line_number, error and error.value, *cells[:width], *padding))
    schema = {"line": pl.Int64, "error": pl.String} | {str(index): pl.String for index in range(width)}
    return pl.DataFrame(rows, pl.Schema(schema), orient="row")


def _iter_records(lines: list[str], separator: str, width: int) -> Iterator[tuple[int, Sequence[str], RowError | None]]:
    """Yields each record's 1-based line number, cells and error. An unclosed quote invalidates only one line."""
    start = 0
    while (reader_start := start) < len(lines):
        remaining_lines = map(lines.__getitem__, range(start, len(lines)))  # a slice would copy at every restart
        reader = csv.reader(remaining_lines, delimiter=separator, skipinitialspace=True)
        for cells in reader:
            end = reader_start + reader.line_num
            is_multiline = end > start + 1 or (cells and cells[-1].endswith("\n"))
            if is_multiline and not _is_valid_record(lines[start:end], separator, width):
                cells = [cell.strip() for cell in lines[start].split(separator)]  # as if written without quoting
                yield (start := start + 1), cells, None if len(cells) == width > 0 else RowError.UNCLOSED_QUOTE
                break
            yield start + 1, [cell.strip() for cell in cells], None
            start = end


def _is_valid_record(lines: list[str], separator: str, width: int) -> bool:
    """Whether `lines` parse strictly as a record of `width` cells. A `width` of 0 accepts any number."""
    with suppress(csv.Error):
        cells = next(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
        return width in (0, len(_trim_empty_cells(cells, width)))
    return False


def _trim_empty_cells(cells: Sequence[str], min_width: int) -> Sequence[str]:
    """Removes the empty cells that trailing separators add, down to `min_width` cells."""
    end = len(cells)
    while end > min_width and not cells[end - 1]:
        end -= 1
    return cells[:end]
