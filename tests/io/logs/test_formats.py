import csv
import gzip
import io
import json
from compression import zstd
from datetime import UTC, datetime
from urllib.parse import quote_plus

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pairs
from pairs import PairsError
from pairs.io.logs import timestamps
from pairs.workdir import Workdir
from pairs.workdir.directory import find_log_files

TEXTS = st.text(st.sampled_from("ab é中😀,;\t\"'\\\n{[%+&"), max_size=12).map(lambda text: f"x{text}y")
ROWS = st.lists(st.tuples(TEXTS, st.sampled_from(["ann", "bob"]), st.integers(1, 5000)), min_size=1, max_size=8)
COLUMN_NAMES = ("query", "user", "count")


def to_dicts(rows):
    return [dict(zip(COLUMN_NAMES, row, strict=True)) for row in rows]


def to_delimited_text(rows, separator):
    csv.writer(file := io.StringIO(), delimiter=separator, lineterminator="\n").writerows([COLUMN_NAMES, *rows])
    return file.getvalue()


def to_parquet_bytes(table):
    table.write_parquet(file := io.BytesIO())
    return file.getvalue()


WRITERS = {
    "jsonl": lambda rows: "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in to_dicts(rows)),
    "array": lambda rows: json.dumps(to_dicts(rows)),
    "indented array": lambda rows: json.dumps(to_dicts(rows), indent=2),
    "indented objects": lambda rows: "\n".join(json.dumps(row, indent=2) for row in to_dicts(rows)),
    "csv": lambda rows: to_delimited_text(rows, ","),
    "tsv": lambda rows: to_delimited_text(rows, "\t"),
    "csv with a title": lambda rows: "Searches in May\n\n" + to_delimited_text(rows, ";"),
}


@pytest.mark.parametrize("writer", WRITERS)
@settings(max_examples=20)
@given(
    rows=ROWS,
    line_ending=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "gb18030"]),
    compress=st.sampled_from([bytes, gzip.compress, zstd.compress]),
    block_bytes=st.sampled_from([33, 150, 1 << 20]),
)
def test_rows_round_trip_through_every_format(read_log, writer, rows, line_ending, encoding, compress, block_bytes):
    data = compress(WRITERS[writer](rows).replace("\n", line_ending).encode(encoding))
    actual_rows, errors = read_log(data, encoding=encoding.removesuffix("-sig"), block_bytes=block_bytes)
    assert ([(text, user, count) for text, user, _, _, count in actual_rows], errors.counts) == (rows, {})


@given(st.lists(st.binary(max_size=20).map(lambda line: line.translate(None, b"\r\n\0")), max_size=6))
def test_arbitrary_bytes_do_not_affect_other_json_lines(read_log, random_lines):
    valid_line = b'{"text": "a"}\n'
    rows, errors = read_log(valid_line * 9 + b"".join(line + b"\n" + valid_line for line in random_lines))
    assert (len(rows), sum(errors.counts.values())) == (
        9 + len(random_lines),
        sum(bool(line.strip()) for line in random_lines),
    )


@given(st.lists(TEXTS, min_size=1, max_size=5))
def test_access_log_yields_request_parameter(read_log, texts):
    line = '10.0.0.1 - - [31/Jan/2024:09:30:00 +0100] "GET /s?faq=1&q={}&page=2 HTTP/1.1" 200 5 "/s?q=old" "Agent"\n'
    rows, _ = read_log("".join(line.format(quote_plus(text)) for text in texts))
    assert rows == [(text, "10.0.0.1 Agent", None, "31/Jan/2024:09:30:00 +0100", 1) for text in texts]


def test_access_log_decodes_server_escapes_in_custom_parameter(read_log):
    line = '::1 - - [31/Jan/2024:09:30:00 +0100] "GET {} HTTP/1.1" 200 5\n'
    log = "".join(map(line.format, [r"/?wd=caf\xC3\xA9+\x22a\x22", "/logo.png", "/?wd=100%2525", "/?wd=%C0%B6"]))
    rows, errors = read_log(log, text="wd")
    assert [row[0] for row in rows] == ['café "a"', "100%25"]
    assert errors.lines == {"not a search": [2], "bad bytes for the encoding": [4]}
    assert read_log(log, text="wd", encoding="gbk")[0][-1][0] == "蓝"
    assert read_log(log, text="q")[0] == []
    with pytest.raises(PairsError, match="--field: wd"):
        read_log(log)


def test_plain_text_has_one_text_per_line(read_log):
    rows, _ = read_log("red, wool\n\n message \nhello, text\n")
    assert [row[0] for row in rows] == ["red, wool", "message", "hello, text"]


def test_parquet_supports_typed_and_nested_fields(read_log):
    table = pl.DataFrame({"req": [{"q": "hi"}], "user_id": 7, "ts": datetime(2024, 1, 31, tzinfo=UTC), "count": 3.0})
    (row,), _ = read_log(to_parquet_bytes(table))
    assert (row[0], row[1], row[4]) == ("hi", "7", 3)
    assert timestamps.parse_timestamps(pl.Series([row[3]])).row(0)[0] == datetime(2024, 1, 31, tzinfo=UTC).timestamp()


def test_parquet_supports_dotted_names_and_zero_rows(read_log):
    table = pl.DataFrame({"req.user_query": ["hi"]})
    assert (read_log(to_parquet_bytes(table))[0], read_log(to_parquet_bytes(table.clear()))[0]) == (
        [("hi", None, None, None, 1)],
        [],
    )


def test_analytics_export_is_weighted_by_count(read_log):
    export = '# ---\n#\n\nSearch term,Event count\n,"1,300",Grand total\nblendr,"1,234"\n(not set),60\nhose,6\n'
    assert [(row[0], row[4]) for row in read_log(export)[0]] == [("blendr", 1234), ("hose", 6)]


@pytest.mark.parametrize("count", ["1,234", "1,234.5", "1,234.567", "1 234.5678", "1'234.00"])
def test_count_with_thousands_separator_drops_decimals(read_log, count):
    assert read_log(f'query,count\nblendr,"{count}"\n')[0][0][4] == 1234


@pytest.mark.parametrize(
    ("row", "overrides"),
    [
        ({"request": {"q": "hi"}}, {}),
        ({"_source": {"searchTerm": "hi", "results": {"count": 40}}}, {}),
        ({"request.body": "hi", "request": {"body": "no"}}, {"text": "request.body"}),
        ({"text": "hi", "reply": {"text": "no"}, "keyword": "no"}, {}),
        ({"^a.*$": "hi", "count": 40}, {"text": "^a.*$", "count": ""}),
    ],
)
def test_nested_and_dotted_fields_are_resolved(read_log, row, overrides):
    assert read_log(json.dumps(row), **overrides)[0] == [("hi", None, None, None, 1)]


def test_field_detection_ignores_case_and_punctuation(read_log):
    row = {"Query": "hi", "user": {"id": "a"}, "sessionId": 3, "@timestamp": 5, "count": 40}
    assert read_log(json.dumps(row))[0] == [("hi", "a", "3", "5", 40)]


def test_field_is_detected_after_first_block(read_log):
    assert read_log('{"event": "click"}\n' * 30_000 + '{"query": "hi"}')[0] == [("hi", None, None, None, 1)]


@pytest.mark.parametrize(
    ("log", "message"),
    [
        ('{"text": "a", "query": "b"}', "--field: query, text"),
        ('{"body": "a"}', "--field: body"),
        ('{"message": "ok", "hits": {"hits": [{"_source": {"q": "a"}}]}}', "rows in 'hits.hits'"),
        ('{"q": "a", "b": {"user_id": 1}, "c": {"user_id": 2}}', "--user-field: b.user_id, c.user_id"),
        ("".join(f'{{"message": "done", "req": {{"q": "{n}"}}}}\n' for n in range(9)), "--field: message, req.q"),
        ("Suchbegriff\tAnzahl\nmessage\t4\nhose\t3\n", "--field: Anzahl, Suchbegriff"),
    ],
)
def test_ambiguous_field_error_lists_choices(read_log, log, message):
    with pytest.raises(PairsError, match=message):
        read_log(log)


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("2024-01-31T23:59:50", "2024-02-01 00:00:20.5"),
        ("2024-01-31T23:59:50+01:00", "2024-01-31T23:00:20Z"),
        ("1706745590", "1706745620000"),
        ("1706745590000000", "1706745620000000000"),
        ("31/01/2024 23:59:50", "01/02/2024 00:00:20"),
        ("1/31/24 11:59:50 PM", "2/1/24 12:00:20 AM"),
        ("01.02.2024 23:59:50", "02.02.2024 00:00:20"),
        ("2024/01/31 23:59:50", "2024/02/01 00:00:20"),
        ("31 Jan 2024 23:59:50", "February 1, 2024 00:00:20"),
        ("Wed, 31 Jan 2024 23:59:50 GMT", "01/Feb/2024:01:00:20 +0100"),
        ("09:30:00", "09:30:30"),
    ],
)
def test_common_timestamp_formats_are_parsed(earlier, later):
    assert timestamps.compute_time_deltas(pl.Series([earlier, None]), pl.Series([later, later])).tolist() == [30, 0]


def test_spreadsheet_serial_dates_are_parsed(read_log):
    rows, _ = read_log("query;time\na;45322,5\n")
    assert float(rows[0][3]) == datetime(2024, 1, 31, 12, tzinfo=UTC).timestamp()


def test_directories_and_glob_patterns_expand_to_logs(tmp_path):
    directory = tmp_path / "logs [1]"
    (directory / "may").mkdir(parents=True)
    for name in ("a.log", "may/b.log.1", "may/_SUCCESS", ".hidden", "README.md"):
        (directory / name).write_text("hello world\n")
    logs = [directory / "a.log", directory / "may/b.log.1"]
    assert list(pairs.mine([directory, tmp_path / "**" / "*.log.1"], directory / "out")["logs"]) == list(map(str, logs))
    assert find_log_files(directory, Workdir(tmp_path / "other")) == logs
    (directory / "words.parquet").touch()
    assert find_log_files(directory, Workdir(directory)) == logs
