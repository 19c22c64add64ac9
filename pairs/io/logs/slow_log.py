"""Elasticsearch and OpenSearch slow logs, in JSON or text. The search text is inside the request's `source`."""

import json
import re
from collections.abc import Iterator

import polars as pl

from pairs.io import json_rows
from pairs.io.blocks import LineBlock
from pairs.io.row_errors import RowError, flag_rows

LINE_PATTERN = r'\btook\[.*\bsource\[|"took_millis".*"source"|"source".*"took_millis"|slowlog\.source"|"slowlog": ?\{'
_SHARD_PATTERN = r'\[[^\[\]\s]+\] ?\[\d+\]|shard(?:[._]id)?": ?"?\d+'
_PHASE_PATTERN = r"(?:slowlog|i\.s\.s)\.(query|fetch)"
_SINGLE_FIELD_CLAUSES = ("match", "match_phrase", "match_phrase_prefix", "match_bool_prefix")
_MULTI_FIELD_CLAUSES = ("multi_match", "query_string", "simple_query_string")
_MAX_ESCAPE_DEPTH = 3  # each logger in a pipeline may JSON-encode the source again


def read_slow_log_rows(block: LineBlock) -> pl.DataFrame:
    """A search is logged once per shard and phase. `key` hashes `source`; `replica` hashes the shard and phase."""
    rows, line = block.to_frame(), pl.col("text")
    sources = [_parse_source(text) for text in rows["text"]]
    texts = [" ".join(dict.fromkeys(_iter_query_texts(source))).encode(errors="ignore").decode() for source in sources]
    is_unparsed = pl.lit(pl.Series([source is None for source in sources], dtype=pl.Boolean))
    json_error = flag_rows(is_unparsed & line.str.contains(LINE_PATTERN), RowError.INVALID_JSON)
    return rows.select(
        "line",
        text=pl.Series(texts, dtype=pl.String),
        key=pl.Series(map(ascii, sources), dtype=pl.String).hash(),
        replica=pl.struct(shard=line.str.extract(_SHARD_PATTERN, 0), phase=line.str.extract(_PHASE_PATTERN)).hash(),
        error=pl.coalesce("error", json_error, flag_rows(is_unparsed, RowError.FORMAT_MISMATCH)),
    )


def _parse_source(line: str) -> dict[str, object] | None:
    source: object = line.partition("source[")[2]
    if isinstance(row := json_rows.parse_json_row(line.encode()), dict):
        slowlog = nested.get("slowlog") if isinstance(nested := row.get("elasticsearch"), dict) else None
        parent = slowlog if isinstance(slowlog, dict) else row
        source = row.get("elasticsearch.slowlog.source") or parent.get("source")
    for _ in range(_MAX_ESCAPE_DEPTH):
        if isinstance(source, str):
            try:
                source = json.JSONDecoder().raw_decode(f'"{source}"' if re.match(r'\{\\+"', source) else source)[0]
            except ValueError, RecursionError:
                return None
    return source if isinstance(source, dict) else None


def _iter_query_texts(source: object) -> Iterator[str]:
    """The texts of the full-text clauses. Skips filters and aggregations, which contain no user input."""
    stack = [source]
    while stack:
        if isinstance(node := stack.pop(), list):
            stack += reversed(node)
        for name, clause in node.items() if isinstance(node, dict) else ():
            if isinstance(clause, dict) and name in (*_SINGLE_FIELD_CLAUSES, *_MULTI_FIELD_CLAUSES):
                for value in clause.values() if name in _SINGLE_FIELD_CLAUSES else [clause]:
                    if isinstance(text := value.get("query") if isinstance(value, dict) else value, str):
                        yield text
            elif name not in ("filter", "must_not", "post_filter", "aggs", "aggregations"):
                stack.append(clause)
