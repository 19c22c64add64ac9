"""Log formats and their detection. A format splits a file into blocks, and parses a block into rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import polars as pl

from pairs.errors import PairsError
from pairs.io import delimited, json_rows
from pairs.io.blocks import LineBlock, iter_line_blocks, iter_parquet_batches
from pairs.io.logs import access_log, json_fields, slow_log, timestamps
from pairs.io.logs.fields import DEFAULT_FIELD_NAMES, FieldPath, is_known_field_name, is_text_field_name
from pairs.io.row_errors import NO_ERROR, RowError, flag_rows
from pairs.io.streams import TextFile

type FieldMap = Mapping[str, FieldPath]  # role -> field path

_SAMPLE_LINE_COUNT, _MAX_SAMPLE_LINE_LENGTH = 100, 4000


@dataclass(frozen=True)
class TextFormat:
    """Plain text with one row per line. This is also the base class of the other formats."""

    name: ClassVar[str] = "text"
    has_fields: ClassVar[bool] = False

    def iter_blocks(self, file: TextFile, block_bytes: int, fields: FieldMap) -> Iterator[Any]:
        """Yields blocks of about `block_bytes`. Every block type has `first_line` and `line_count`."""
        return iter_line_blocks(file.iter_chunks(block_bytes), file.name, block_bytes)

    def parse_records(self, block: Any) -> list[dict[str, Any]]:
        """The rows of `block` with all their fields, for field detection."""
        return []

    def read_rows(self, block: Any, fields: FieldMap) -> pl.DataFrame:
        """Parses `block` into the columns `line` and `error`, and one column for each role in the log."""
        return block.to_frame()


class SlowLogFormat(TextFormat):
    name = "slow log"

    def read_rows(self, block: LineBlock, fields: FieldMap) -> pl.DataFrame:
        return slow_log.read_slow_log_rows(block)


@dataclass(frozen=True)
class AccessLogFormat(TextFormat):
    name, has_fields = "access log", True
    encoding: str

    def parse_records(self, block: LineBlock) -> list[dict[str, Any]]:
        return access_log.parse_query_parameters(block)

    def read_rows(self, block: LineBlock, fields: FieldMap) -> pl.DataFrame:
        return access_log.read_access_rows(block, fields["text"][0], self.encoding)


@dataclass(frozen=True)
class JsonLinesFormat(TextFormat):
    name, has_fields = "JSONL", True
    is_field_inferred: bool  # if true, text under another of `DEFAULT_FIELD_NAMES` is a `RENAMED_FIELD` error

    def parse_records(self, block: LineBlock) -> list[dict[str, Any]]:
        rows = (json_rows.parse_json_row(line) for _, line in block.iter_numbered_lines())
        return [row for row in rows if isinstance(row, dict)]

    def read_rows(self, block: LineBlock, fields: FieldMap) -> pl.DataFrame:
        rows = json_fields.read_fields(block, fields)
        if not self.is_field_inferred or "text" not in fields or "action" in fields:
            return rows
        if not len(textless_lines := rows.filter(pl.col("text").is_null(), pl.col("error").is_null())["line"]):
            return rows
        siblings = {f"sibling_{name}": (*fields["text"][:-1], name) for name in DEFAULT_FIELD_NAMES["text"]}
        textless_block = LineBlock(0, len(textless_lines), b"".join(block.select_lines(textless_lines)))
        has_sibling = pl.any_horizontal(pl.col(*siblings).is_not_null())
        is_renamed = json_fields.read_fields(textless_block, siblings).select(has_sibling).to_series()
        error = flag_rows(pl.col("line").is_in(textless_lines.filter(is_renamed).implode()), RowError.RENAMED_FIELD)
        return rows.with_columns(error=pl.coalesce("error", error))


class JsonArrayFormat(JsonLinesFormat):
    name = "JSON"

    def iter_blocks(self, file: TextFile, block_bytes: int, fields: FieldMap) -> Iterator[LineBlock]:
        return iter_line_blocks(json_rows.convert_to_jsonl(file), file.name, block_bytes)


@dataclass(frozen=True)
class DelimitedFormat(TextFormat):
    name, has_fields = "CSV", True
    header: delimited.CsvHeader

    def iter_blocks(self, file: TextFile, block_bytes: int, fields: FieldMap) -> Iterator[LineBlock]:
        return iter_line_blocks(file.iter_chunks(block_bytes), file.name, block_bytes, quoted=True)

    def parse_records(self, block: LineBlock) -> list[dict[str, Any]]:
        names = self.header.names  # the first record has only these keys, so that empty columns are detected too
        rows = delimited.read_delimited_rows(block, self.header, {str(index): index for index in range(len(names))})
        valid_rows = rows.filter(pl.col("error").is_null()).drop("line", "error").rows()
        return [dict.fromkeys(filter(None, names), ""), *(dict(zip(names, row, strict=True)) for row in valid_rows)]

    def read_rows(self, block: LineBlock, fields: FieldMap) -> pl.DataFrame:
        names = self.header.names
        indexes = {role: names.index(name) for role, (name, *_) in fields.items() if name in names}
        rows = delimited.read_delimited_rows(block, self.header, indexes)
        lacks_metadata = [pl.col(role).is_null() for role in ("user", "session", "time") if role in fields]
        is_total = pl.all_horizontal(pl.col("text").str.contains(r"(?i)^(grand )?totals?:?$"), *lacks_metadata)
        rows = rows.with_columns(error=pl.coalesce(flag_rows(is_total, RowError.PLACEHOLDER), "error"))
        return rows.with_columns(time=timestamps.convert_serial_dates(pl.col("time"))) if "time" in fields else rows


@dataclass(frozen=True)
class ParquetBlock:
    first_line: int  # the 1-based row number
    line_count: int
    rows: pl.DataFrame


class ParquetFormat(TextFormat):
    name, has_fields = "Parquet", True

    def iter_blocks(self, file: TextFile, block_bytes: int, fields: FieldMap) -> Iterator[ParquetBlock]:
        first_line, row_count, buffered_bytes, buffer = 1, 0, 0, list[pl.DataFrame]()
        for rows in iter_parquet_batches(file, sorted({field[0] for field in fields.values()}) or None):
            buffer.append(rows)
            row_count += len(rows)
            if (buffered_bytes := buffered_bytes + int(rows.estimated_size()) + 32 * len(rows)) >= block_bytes:
                yield ParquetBlock(first_line, row_count, pl.concat(buffer))
                first_line, row_count, buffered_bytes, buffer = first_line + row_count, 0, 0, []
        if row_count:
            yield ParquetBlock(first_line, row_count, pl.concat(buffer))

    def parse_records(self, block: ParquetBlock) -> list[dict[str, Any]]:
        return block.rows.with_columns(pl.selectors.temporal().to_physical()).to_dicts()

    def read_rows(self, block: ParquetBlock, fields: FieldMap) -> pl.DataFrame:
        present_fields = {role: field for role, field in fields.items() if _has_field(block.rows.schema, field)}
        rows = block.rows.select(**{role: json_fields.select_field(field) for role, field in present_fields.items()})
        if "messages" in fields:
            content = pl.element().struct.field("content")
            if isinstance(rows["messages"].explode(empty_as_null=True).struct.field("content").dtype, pl.List):
                content = content.list.eval(pl.element().struct.field("text")).list.join(" ")
            turn = pl.struct(pl.element().struct.field("role").cast(pl.String), content=content.cast(pl.String))
            rows = rows.with_columns(pl.col("messages").list.eval(turn))
        line_numbers = pl.int_range(block.first_line, block.first_line + block.line_count, eager=True)
        rows = rows.with_columns(pl.selectors.binary().bin.encode("hex"))
        return rows.with_columns(pl.exclude("messages").cast(pl.String), line=line_numbers, error=NO_ERROR)


def detect_format(file: TextFile, text_field: str | None) -> TextFormat:
    """Detects mainly by content, because stdin and rotated logs lack a suffix. `text_field` is the `--field` value."""
    if file.is_parquet():
        return ParquetFormat()
    head, is_field_inferred = file.read_head(), text_field is None
    lines = [line[:_MAX_SAMPLE_LINE_LENGTH] for line in head.split("\n") if line.strip()][:_SAMPLE_LINE_COUNT]

    def is_majority_match(pattern: str) -> bool:  # at least half of `lines`
        return 2 * pl.Series(lines, dtype=pl.String).str.contains(pattern).sum() >= len(lines)

    if not lines:
        return JsonLinesFormat(is_field_inferred) if len(head) >= _MAX_SAMPLE_LINE_LENGTH else TextFormat()
    if file.has_suffix(".parquet"):
        raise PairsError(f"{file.name} is not a Parquet file. Copy it again, or correct its suffix.")
    if is_field_inferred and is_majority_match(slow_log.LINE_PATTERN):
        return SlowLogFormat()
    if json_rows.is_json_document(head):
        return JsonArrayFormat(is_field_inferred)
    if is_majority_match(r'^\s*\{\s*"') or file.has_suffix(*json_rows.JSON_SUFFIXES):
        return JsonLinesFormat(is_field_inferred)
    if is_majority_match(access_log.PREFIX_PATTERN):
        return AccessLogFormat(file.encoding)
    override_names = [text_field.lower()] if text_field else []
    header = delimited.find_header(head, lambda name: name.lower() in override_names or is_known_field_name(name))
    is_plausible_header = header.matches_rows or header.line_number == 1 == len(header.names)
    has_text_column = is_plausible_header and any(map(is_text_field_name, header.names))
    is_table = has_text_column or (header.matches_rows and header.separator == "\t") or file.has_suffix(".csv", ".tsv")
    return DelimitedFormat(header) if is_table or not is_field_inferred else TextFormat()


def _has_field(schema: Mapping[str, Any], field: FieldPath) -> bool:
    return field[0] in schema and (len(field) == 1 or _has_field(schema[field[0]].to_schema(), field[1:]))
