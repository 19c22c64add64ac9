"""Web server access logs in the common or combined format. The search text is a query parameter of the request."""

import re
from urllib.parse import parse_qsl, unquote_to_bytes

import polars as pl

from pairs.io.blocks import LineBlock
from pairs.io.row_errors import RowError, flag_rows

PREFIX_PATTERN = r'^(?:\S+ )?(?P<address>\S+) \S+ \S+ \[(?P<time>[^\]]+)\] "'
_QUOTED = r'(?:[^"\\]|\\.)*'
_LINE_PATTERN = rf'{PREFIX_PATTERN}(?P<request>{_QUOTED})" \d{{3}} \S+(?: "{_QUOTED}" "(?P<agent>{_QUOTED})")?'


def parse_query_parameters(block: LineBlock) -> list[dict[str, str]]:
    return [dict(parse_qsl(query)) for query in _parse_lines(block)["request"].str.extract(r"\?(\S*)").drop_nulls()]


def read_access_rows(block: LineBlock, parameter: str, encoding: str) -> pl.DataFrame:
    """Reads `text` from `parameter` in the request URL. Ignores the referer, which duplicates earlier queries."""
    name_pattern = "".join(f"(?:{pl.escape_regex(letter)}|(?i:%{ord(letter):02x}))" for letter in parameter)
    raw_value = pl.col("request").str.extract(rf"\?(?:\S*?&)??{name_pattern}=([^&#\s]*)")
    raw_value = raw_value.str.replace_all("+", " ", literal=True).str.replace_all("%20", " ", literal=True)
    rows = _parse_lines(block).with_columns(raw=raw_value)
    escaped_values = rows["raw"].filter(rows["raw"].str.contains(r"[%\\]")).unique()
    texts = pl.Series([_unescape_value(value, encoding) for value in escaped_values], dtype=pl.String)
    rows = rows.with_columns(text=pl.col("raw").replace(escaped_values, texts))
    errors = {"request": RowError.FORMAT_MISMATCH, "raw": RowError.NOT_A_SEARCH, "text": RowError.INVALID_ENCODING}
    error = pl.coalesce("error", *(flag_rows(pl.col(column).is_null(), error) for column, error in errors.items()))
    user = pl.concat_str("address", "agent", separator=" ", ignore_nulls=True)
    return rows.select("line", "text", "time", user=user, error=error)


def _parse_lines(block: LineBlock) -> pl.DataFrame:
    return block.to_frame().with_columns(pl.col("text").str.extract_groups(_LINE_PATTERN)).unnest("text")


def _unescape_value(value: str, encoding: str) -> str | None:
    """Decodes the server's `\\xHH` and `\\"` escapes and the browser's `%HH`. None if `encoding` rejects `value`."""
    data = unquote_to_bytes(re.sub(r'\\(?:x(?=[0-9A-Fa-f]{2})|(["\\]))', lambda match: match[1] or "%", value))
    try:
        return data.decode(encoding if "%".encode(encoding) == b"%" else "utf-8")  # URLs are never in UTF-16
    except UnicodeDecodeError:
        return None
