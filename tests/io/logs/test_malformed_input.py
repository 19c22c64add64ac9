import gzip
import json
from compression import zstd

import polars as pl
import pytest

import pairs
from pairs import PairsError
from pairs.io import streams
from pairs.io.row_errors import RowError

VALID_LINE = b'{"text": "hello world", "user": 7}\n'
EXPECTED_ROW = ("hello world", "7", None, None, 1)


@pytest.mark.parametrize("block_bytes", [50, 1 << 25])
def test_malformed_lines_are_counted_with_line_numbers(read_log, block_bytes):
    errors_by_line = {
        b'{"text": "cut of': RowError.INVALID_JSON,
        b'{"text": "\xff"}': RowError.INVALID_ENCODING,
        b"[1]": RowError.NOT_AN_OBJECT,
        b'{"other": 1}': RowError.NO_TEXT,
        b'{"text": {"a": 1}}': RowError.WRONG_TYPE,
        b'{"text": 12}': RowError.NUMERIC_TEXT,
        b'{"text": "a", "b": ' + b"[" * 100_000 + b"]" * 100_000 + b"}": RowError.NESTING_TOO_DEEP,
    }
    rows, errors = read_log(
        VALID_LINE * 9 + b"\n" + b"\n".join(errors_by_line) + b"\n" + VALID_LINE, block_bytes=block_bytes
    )
    assert rows == [EXPECTED_ROW] * 10
    assert errors.lines == {error: [line] for line, error in enumerate(errors_by_line.values(), 11)}
    assert errors.counts == dict.fromkeys(errors_by_line.values(), 1)


def test_non_string_values_are_distinguished_from_equivalent_strings(read_log):
    values = [True, "true", ["a"], '["a"]', {"a": 1}, '{"a": 1}']
    rows, errors = read_log("\n".join(json.dumps({"text": value}) for value in values))
    assert ([row[0] for row in rows], errors.lines) == (values[1::2], {RowError.WRONG_TYPE: [1, 3, 5]})


def test_malformed_line_in_large_block_does_not_affect_other_lines(read_log):
    rows, errors = read_log(VALID_LINE * 30_000 + b"{\n" + VALID_LINE * 30_000)
    assert (len(rows), errors.lines) == (60_000, {RowError.INVALID_JSON: [30_001]})


@pytest.mark.parametrize("surrogate", [rb"\ud83d", rb"\ude00"])
def test_lone_surrogate_is_removed_from_text(read_log, surrogate):
    rows, errors = read_log(b'{"text": "nice day' + surrogate + b'"}\n')
    assert (rows[0][0], errors.lines) == ("nice day", {RowError.LONE_SURROGATE: [1]})


def test_nan_is_read_as_null(read_log):
    assert read_log(b'{"text": "a", "user": NaN}\n' + VALID_LINE)[0] == [("a", None, None, None, 1), EXPECTED_ROW]


@pytest.mark.parametrize("compress", [gzip.compress, zstd.compress])
def test_truncated_archive_yields_complete_rows(read_log, compress):
    rows, errors = read_log(compress(VALID_LINE * 100) + compress(VALID_LINE * 100)[:12])
    assert (rows, errors.lines) == ([EXPECTED_ROW] * 100, {RowError.TRUNCATED: [101]})


@pytest.mark.parametrize("tail", ['{"text": "thr', '{"text": "three", "a": fal', ""])
def test_truncated_json_array_yields_complete_items(read_log, tail):
    rows, errors = read_log('[{"text": "one"},\n{"text": "two"},\n' + tail)
    assert ([row[0] for row in rows], errors.lines) == (["one", "two"], {RowError.TRUNCATED: [3]})


def test_unclosed_quote_does_not_affect_later_rows(read_log):
    rows, errors = read_log('query,count\na,1\n"b,2\nc,3\n"d, e",4\n"f\ng\nh,5,6\ni,n/a\n', "log.csv")
    assert [(row[0], row[4]) for row in rows] == [("a", 1), ('"b', 2), ("c", 3), ("d, e", 4), ("i", 1)]
    assert errors.lines == {
        RowError.UNCLOSED_QUOTE: [6],
        RowError.TOO_FEW_CELLS: [7],
        RowError.TOO_MANY_CELLS: [8],
        RowError.INVALID_COUNT: [9],
    }


def test_summary_reports_file_and_line(tmp_path):
    (log := tmp_path / "log.jsonl").write_bytes(VALID_LINE * 20 + b'{"text": "a\\ud83d"}\n{"te')
    summary = pairs.mine(log, tmp_path / "out")
    assert summary["logs"] == {str(log): "JSONL with text 'text', user 'user'"}
    assert (summary["lines"], summary["skipped"]) == (21, {"not valid JSON": 1})
    assert summary["skipped_lines"] + summary["mended_lines"] == [
        f"{log}:22: not valid JSON",
        f"{log}:21: a lone surrogate, removed",
    ]


def test_mine_fails_above_max_lost(tmp_path):
    (log := tmp_path / "log.jsonl").write_bytes(VALID_LINE * 8 + b'{"text": "caf\xe9"}\n' * 2)
    with pytest.raises(PairsError, match=r"2 of 10 rows \(20%\) are malformed.*log.jsonl:9.*--encoding.*--max-lost"):
        pairs.mine(log, tmp_path / "out")
    assert not (tmp_path / "out" / "candidates.parquet").exists()
    assert pairs.mine(log, tmp_path / "out", max_lost=0.2)["lines"] == 8


def test_max_lost_counts_renamed_field_but_not_textless_events(count_log_words, write_log):
    assert count_log_words(write_log(["hello"] + [{"event": "click"}] * 50)) == {"hello": 1}
    with pytest.raises(PairsError, match="the text is in another field"):
        count_log_words(write_log(["hello"] * 20_000 + [{"query": "world"}] * 5000))


CORRUPT_PARQUET = b"PAR1" + bytes(range(200))


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("log.jsonl", b"", "no words to mine"),
        ("log.jsonl", b'{"text": "123"}\n', "no words to mine"),
        ("log.jsonl", b"just some text\n", "not JSONL"),
        ("log.jsonl", VALID_LINE.decode().encode("utf-16"), "not UTF-8 text.*--encoding"),
        ("log.txt", "hello\n".encode("utf-16-le"), "not UTF-8 text.*--encoding"),
        ("log.json", b'[{"text": "a"},\n{"text": oops}, {"text": "b"}]', "log.json:2 is not valid JSON"),
        ("log.json", b'[{"text": ' + b"[" * 100_000, "log.json:1 is nested too deeply"),
        ("log.jsonl.gz", gzip.compress(VALID_LINE * 100)[:-8] + bytes(8), "corrupt archive"),
        ("log.xlsx", b"PK\x03\x04\x14", "Excel workbook"),
        ("log.parquet", CORRUPT_PARQUET, "corrupt or truncated"),
        ("log.csv", b"query,count\nhello,1.200\n", "log.csv:2: the count '1.200'"),
        ("log.csv", b"query,time\nhello,yesterday\n", "'yesterday' in 'time'.*--time-field"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_log_raises_specific_error(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(PairsError, match=message):
        pairs.mine(tmp_path / name, tmp_path / "out")
    assert not (tmp_path / "out" / "candidates.parquet").exists()


def test_binary_column_is_rejected_as_text_field(read_log, tmp_path):
    pl.DataFrame({"text": [b"hello", b"\xff"], "query": "a"}).write_parquet(tmp_path / "log")
    with pytest.raises(PairsError, match="no text field 'text'"):
        read_log((tmp_path / "log").read_bytes(), text="text")


@pytest.mark.parametrize("prefix", [VALID_LINE + b'{"text": "', b'[{"text": "a"},\n{"text": "'])
def test_oversized_line_is_rejected(read_log, prefix):
    with pytest.raises(PairsError, match="log:2 is longer than 64 MB"):
        read_log(prefix + b"a" * (66 << 20))


def test_excessive_compression_ratio_is_rejected(read_log, monkeypatch):
    monkeypatch.setattr(streams, "MIN_RATIO_CHECK_BYTES", 1 << 20)
    with pytest.raises(PairsError, match="over 250 times its size"):
        read_log(zstd.compress(VALID_LINE * 100_000))
