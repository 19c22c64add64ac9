"""Reads selected fields of JSON lines with polars, and falls back to Python for invalid or ambiguous lines."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from pairs.io import json_rows
from pairs.io.blocks import LineBlock, iter_line_blocks
from pairs.io.logs.chat import MESSAGES_DTYPE
from pairs.io.logs.fields import FieldPath
from pairs.io.row_errors import NO_ERROR, RowError

_RETRY_BYTES = 1 << 17  # a block with an invalid line is parsed again in sub-blocks of this size
# polars converts any JSON value to a string, so a text that matches may have been a number, boolean, object or array.
_NON_STRING_PATTERN = r"^(?:[-\d][\d.e+-]*|true|false|\{(?s:.*)\}|\[(?s:.*)\])$"


def read_fields(block: LineBlock, fields: Mapping[str, FieldPath]) -> pl.DataFrame:
    """Returns one row per non-blank line, with `line`, `error` and a column for each role in `fields`."""
    try:
        parsed = pl.read_ndjson(block.data, schema=_build_schema(list(fields.items())))
    except pl.exceptions.PolarsError:  # the error has no line number, so retry on sub-blocks to isolate the line
        chunks = (block.data[start : start + _RETRY_BYTES] for start in range(0, len(block.data), _RETRY_BYTES))
        if len(block.data) < 4 * _RETRY_BYTES or len(parts := list(iter_line_blocks(chunks, "", _RETRY_BYTES))) == 1:
            return _parse_in_python(list(block.iter_numbered_lines()), fields)
        parts = [replace(part, first_line=block.first_line - 1 + part.first_line) for part in parts]
        return pl.concat(read_fields(part, fields) for part in parts)
    line_numbers = block.get_line_numbers()
    if len(parsed) != block.line_count:  # polars skips blank lines
        line_numbers = pl.Series([number for number, _ in block.iter_numbered_lines()], dtype=pl.Int64)
    if len(parsed) != len(line_numbers):
        return _parse_in_python(list(block.iter_numbered_lines()), fields)
    rows = parsed.select(**{role: select_field(field) for role, field in fields.items()})
    rows = rows.with_columns(line=line_numbers, error=NO_ERROR)
    has_nul = pl.col("text").str.contains("\0", literal=True)  # polars parses a lone surrogate as NUL
    is_ambiguous = pl.col("text").str.contains(_NON_STRING_PATTERN) | has_nul
    if "text" not in fields or not len(indexes := rows.select(is_ambiguous).to_series().arg_true()):
        return rows
    numbers = rows["line"].gather(indexes).to_list()
    reparsed = _parse_in_python(list(zip(numbers, block.select_lines(numbers), strict=True)), {"text": fields["text"]})
    return rows.with_columns(rows[name].scatter(indexes, reparsed[name]) for name in ("text", "error"))


def select_field(field: FieldPath) -> pl.Expr:
    value = pl.selectors.by_name(field[0]).as_expr()
    for key in field[1:]:
        value = value.struct.field(key)
    return value


def _build_schema(fields: Sequence[tuple[str, FieldPath]]) -> pl.Schema:
    """Scalars are read as strings, because IDs and timestamps may be either strings or numbers."""
    dtypes: dict[str, Any] = {}
    for role, (key, *_) in fields:
        children = [(child_role, field[1:]) for child_role, field in fields if field[0] == key and field[1:]]
        dtypes[key] = pl.Struct(_build_schema(children)) if children else _get_dtype(role)
    return pl.Schema(dtypes)


def _get_dtype(role: str) -> pl.DataType:
    return MESSAGES_DTYPE if role == "messages" else pl.String()


def _parse_in_python(lines: Sequence[tuple[int, bytes]], fields: Mapping[str, FieldPath]) -> pl.DataFrame:
    rows, columns = [json_rows.parse_json_row(line) for _, line in lines], {}
    for role, field in fields.items():
        convert = _convert_messages if role == "messages" else _convert_to_string
        columns[role] = pl.Series([convert(_get_value(row, field)) for row in rows], dtype=_get_dtype(role))
    errors = pl.Series([(error := _find_error(row, fields)) and error.value for row in rows], dtype=pl.String)
    line_numbers = pl.Series([number for number, _ in lines], dtype=pl.Int64)
    return pl.DataFrame(columns).with_columns(line=line_numbers, error=errors)


def _get_value(node: object, field: FieldPath) -> object:
    for key in field:
        node = node.get(key) if isinstance(node, dict) else None
    return None if node != node else node  # pandas writes a missing value as NaN


def _find_error(row: dict[str, Any] | RowError, fields: Mapping[str, FieldPath]) -> RowError | None:
    if isinstance(row, RowError):
        return row
    role, expected_type = ("messages", list) if "messages" in fields else ("text", str)
    if role not in fields or (value := _get_value(row, fields[role])) is None:
        return None
    if not isinstance(value, expected_type):
        return RowError.NUMERIC_TEXT if type(value) in (int, float) else RowError.WRONG_TYPE
    return RowError.LONE_SURROGATE if isinstance(value, str) and _convert_to_string(value) != value else None


def _convert_to_string(value: object) -> str | None:
    if value is None:
        return None
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if text.isascii() else text.encode(errors="ignore").decode()  # drops lone surrogates


def _convert_messages(messages: object) -> list[dict[str, str | None]]:
    turns = messages if isinstance(messages, list) else []
    return [{key: _convert_to_string(_get_value(turn, (key,))) for key in ("role", "content")} for turn in turns]
