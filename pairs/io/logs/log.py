"""A log file with its detected format and fields, and the parsing of its blocks into rows."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from statistics import mode
from typing import Any, Self

import polars as pl

from pairs.errors import PairsError
from pairs.io import json_rows, streams
from pairs.io.blocks import LineBlock
from pairs.io.logs import chat, formats, timestamps
from pairs.io.logs.fields import DEFAULT_FIELD_NAMES, FieldDetector, FieldPath
from pairs.io.row_errors import REPAIRED_ERRORS, RowError, RowErrorStats, flag_rows
from pairs.io.streams import HEAD_BYTES, TextFile, TruncatedFileError

_MAX_DETECTION_BLOCKS = 128  # field detection reads at most this many blocks of `HEAD_BYTES`
_PLACEHOLDERS = ["(not set)", "(other)", "(not provided)"]  # analytics exports write these for a missing text
_THOUSANDS_PATTERN = r"^[1-9]\d{0,2}(?:[, '’]\d{3})+(?:\.\d+)?$|^[1-9]\d{0,2}(?:\.\d{3}){2,}$"
_AMBIGUOUS_COUNT_PATTERN = r"^[1-9]\d{0,2}\.\d{3}$"
_MAX_COUNT = 1e12  # counts are clipped to [1, this], so that a sum of millions of counts fits in 64 bits
_IS_USABLE = pl.col("error").is_null() | pl.col("error").is_in(REPAIRED_ERRORS)
_KEY_SCHEMA = {  # stored in the count cache
    "line": pl.Int64,
    "turn": pl.Int64,  # the 0-based index of the user message within its line; 0 outside chat logs
    "key": pl.UInt64,  # equal for rows that may be duplicates
    "is_resent": pl.Boolean,  # true for a resent chat turn, or for an event that duplicates the text of a query
    "replica": pl.UInt64,  # identifies one of several writers that each log every row, such as a shard
}


@dataclass(frozen=True)
class Log:
    file: TextFile
    format: formats.TextFormat
    fields: dict[str, FieldPath]  # role -> field path

    @classmethod
    def from_file(cls, file: TextFile, field_overrides: Mapping[str, str]) -> Self:
        """`field_overrides` maps roles to the dotted paths that the user specified."""
        format = formats.detect_format(file, field_overrides.get("text"))
        if not format.has_fields:
            return cls(file, format, {})
        is_access_log = isinstance(format, formats.AccessLogFormat)
        if is_access_log and "text" in field_overrides:  # not validated, because a day's log may contain no search
            return cls(file, format, {"text": (field_overrides["text"],)})
        detector, first_block = FieldDetector(file.name, field_overrides), None
        with suppress(TruncatedFileError):
            for block in islice(format.iter_blocks(file, HEAD_BYTES, {}), _MAX_DETECTION_BLOCKS):
                detector.add_rows(format.parse_records(block))
                first_block = first_block or block
                if detector.has_required_fields():
                    break
        if not detector.row_count:
            if first_block and isinstance(format, formats.JsonLinesFormat):
                _validate_json_lines(file, first_block)
            # Rows may still follow the sampled blocks, so assume the format's default field.
            return cls(file, format, {"text": (field_overrides.get("text", "q" if is_access_log else "text"),)})
        if is_access_log:
            return cls(file, format, {"text": detector.detect_text_field()})
        if "time" in (fields := detector.detect_fields()):
            _validate_timestamps(file, fields["time"], detector.samples[fields["time"]])
        return cls(file, format, fields)

    def __str__(self) -> str:
        public_roles = (*DEFAULT_FIELD_NAMES, "messages")
        roles = [f"{role} {'.'.join(field)!r}" for role, field in self.fields.items() if role in public_roles]
        return f"{self.format.name} with {', '.join(roles)}" if roles else self.format.name

    @property
    def has_duplicate_rows(self) -> bool:
        return isinstance(self.format, formats.SlowLogFormat) or bool({"messages", "action"} & self.fields.keys())

    def iter_blocks(self, block_bytes: int) -> Iterator["LogBlock"]:
        try:
            for content in self.format.iter_blocks(self.file, block_bytes, self.fields):
                yield LogBlock(self, content)
        except TruncatedFileError as error:
            yield LogBlock(self, None, truncation_line=error.line_number)


@dataclass(frozen=True)
class LogBlock:
    """A part of a log that any worker can parse without access to the file."""

    log: Log
    content: Any  # a block from the format's `iter_blocks`, or None if `truncation_line` is set
    duplicates: pl.DataFrame | None = None  # `line` and `turn`: that turn and the line's earlier turns are duplicates
    truncation_line: int | None = None

    def read_rows(self) -> tuple[pl.DataFrame, RowErrorStats]:
        """The usable rows, with `text`, `user`, `session`, `time` and `count`, and the errors of all rows."""
        rows = self._parse_rows()
        if self.duplicates is not None:
            rows = rows.join(self.duplicates, on="line", how="left", suffix="_duplicate", maintain_order="left")
            duplicate_error = flag_rows(pl.col("turn") <= pl.col("turn_duplicate"), RowError.DUPLICATE)
            rows = rows.with_columns(error=pl.coalesce(duplicate_error, "error"))
        return rows.filter(_IS_USABLE).select(*DEFAULT_FIELD_NAMES), RowErrorStats.from_rows(rows)

    def compute_row_keys(self) -> pl.DataFrame:
        """Returns the deduplication keys of the usable rows, with the columns of `_KEY_SCHEMA` and no log text."""
        rows = self._parse_rows().filter(_IS_USABLE)
        if "action" in self.log.fields:
            is_event = pl.col("action").is_not_null()
            query_id = pl.coalesce("query_id", pl.when(is_event).then(pl.coalesce("session", "user")))
            key = pl.when(query_id.is_not_null()).then(pl.struct(query_id, "text").hash())
            rows = rows.with_columns(key=key, is_resent=is_event, replica=pl.struct("line", "time", "action").hash())
        return _add_missing_columns(rows, _KEY_SCHEMA).select(*_KEY_SCHEMA).drop_nulls("key")

    def _parse_rows(self) -> pl.DataFrame:
        if self.truncation_line is None:
            rows = self.log.format.read_rows(self.content, self.log.fields)
        else:
            rows = pl.DataFrame({"line": self.truncation_line, "error": RowError.TRUNCATED.value})
        roles = [role for role in (*DEFAULT_FIELD_NAMES, *self.log.fields) if role not in ("text", "messages")]
        rows = _add_missing_columns(rows, dict.fromkeys(roles, pl.String))
        rows = chat.extract_user_turns(rows) if "messages" in rows else rows.with_columns(turn=pl.lit(0, pl.Int64))
        rows = _add_missing_columns(rows, {"text": pl.String}).with_columns(pl.col("text").str.strip_chars())
        rows = self._parse_counts(rows) if "count" in self.log.fields else rows.with_columns(count=pl.lit(1, pl.Int64))
        text, error = pl.col("text"), pl.col("error")
        errors: list[pl.Expr] = [pl.when(~error.is_in(REPAIRED_ERRORS)).then(error)]
        if "role" in self.log.fields:
            errors.append(flag_rows(pl.col("role").is_in(chat.NON_USER_ROLES), RowError.NOT_USER_TURN))
        no_text_error = flag_rows(text.is_null() | (text == ""), RowError.NO_TEXT)
        placeholder_error = flag_rows(text.is_in(_PLACEHOLDERS), RowError.PLACEHOLDER)
        return rows.with_columns(error=pl.coalesce(*errors, no_text_error, placeholder_error, error))

    def _parse_counts(self, rows: pl.DataFrame) -> pl.DataFrame:
        count_text = pl.col("count").str.normalize("NFKC").str.strip_chars()
        is_delimited = isinstance(self.log.format, formats.DelimitedFormat)
        if is_delimited and len(ambiguous := rows.filter(count_text.str.contains(_AMBIGUOUS_COUNT_PATTERN))):
            raise PairsError(
                f"{self.log.file.name}:{ambiguous['line'][0]}: the count {ambiguous['count'][0]!r} may have a decimal "
                "point or a thousands separator. Save counts as integers, or ignore them with --count-field ''."
            )
        integer_digits = count_text.str.replace(r"([, '’]\d{3})\.\d+$", "$1").str.replace_all(r"\D", "")
        decimal = count_text.str.replace(r",(\d\d?)$", ".$1")
        number = pl.when(count_text.str.contains(_THOUSANDS_PATTERN)).then(integer_digits).otherwise(decimal)
        number = number.cast(pl.Float64, strict=False)
        number = pl.when(number.is_finite()).then(number)
        error = pl.coalesce("error", flag_rows(number.is_null() & (count_text != ""), RowError.INVALID_COUNT))
        return rows.with_columns(count=number.fill_null(1).clip(1, _MAX_COUNT).cast(pl.Int64), error=error)


def _add_missing_columns(rows: pl.DataFrame, schema: Mapping[str, Any]) -> pl.DataFrame:
    return rows.with_columns(pl.lit(None, dtype).alias(name) for name, dtype in schema.items() if name not in rows)


def _validate_json_lines(file: TextFile, block: LineBlock) -> None:
    rows = (json_rows.parse_json_row(line) for _, line in block.iter_numbered_lines())
    if errors := [row for row in rows if isinstance(row, RowError)]:
        is_encoding_error = mode(errors) == RowError.INVALID_ENCODING
        hint = streams.ENCODING_HINT if is_encoding_error else "If it is plain text or CSV, name it .txt or .csv."
        raise PairsError(f"{file.name} is not JSONL, with one object per line: {mode(errors)}. {hint}")


def _validate_timestamps(file: TextFile, field: FieldPath, samples: list[Any]) -> None:
    texts = pl.Series([str(value) for value in samples if value != ""], dtype=pl.String)
    parsed = timestamps.parse_timestamps(pl.select(timestamps.convert_serial_dates(pl.lit(texts))).to_series())
    invalid_texts = texts.filter(parsed["day_first"].is_null() & parsed["month_first"].is_null())
    if 2 * len(invalid_texts) > len(texts):
        raise PairsError(
            f"Cannot read {invalid_texts[0][:40]!r} in {'.'.join(field)!r} of {file.name} as a time. Save times as in "
            "2024-01-31T09:30:00, name another field with --time-field, or none with --time-field ''."
        )
