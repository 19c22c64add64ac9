import gzip
import io
import json
from pathlib import Path

import pytest

from pairs import PairsError
from pairs.io.lines import iter_line_batches
from pairs.io.tables import read_table, read_words

ROWS = [{"text": "café, noir", "label": "a"}, {"text": "two\nlines", "label": "b"}]
CSV = 'text,label\n"café, noir",a\n"two\nlines",b\n'


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("rows [*].csv", CSV, "utf-8"),
        ("rows.csv.gz", CSV.replace("\n", "\r"), "cp1252"),
        ("rows.txt", 'sep=;\nReport;May\n\nTEXT ; Label;\n;;\ncafé, noir; a;\n"two\r\nlines"; "b";\n', "utf-16"),
        ("rows.json", json.dumps(ROWS, indent=1), "utf-8"),
        ("rows.jsonl", "\ufeff" + "\r\n\r\n".join(map(json.dumps, ROWS)), "utf-8"),
    ],
)
def test_all_formats_yield_same_table(tmp_path, name, text, encoding):
    (tmp_path / "rows other.csv").write_text("text,label\nmatches,the pattern\n")
    (tmp_path / name).write_bytes((gzip.compress if name.endswith(".gz") else bytes)(text.encode(encoding)))
    assert read_table(tmp_path / name, ["text", "label"], encoding).to_dicts() == ROWS


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (CSV.encode("cp1252"), "rows:2: bad bytes.*--encoding"),
        (b"text,label\na,b\nc,d,e\nf,g\n", "rows:3: more cells than the header"),
        (b'{"text": "a"}\n{"text": \n', "rows:2: not valid JSON"),
        (b"text,Text\na,b\n", "several columns named 'text'"),
        (gzip.compress(CSV.encode())[:-9], "truncated"),
        (b"", "is empty"),
    ],
)
def test_malformed_table_is_rejected(tmp_path, data, message):
    (tmp_path / "rows").write_bytes(data)
    with pytest.raises(PairsError, match=message):
        read_table(tmp_path / "rows", ["text"])


def test_line_endings_are_kept_in_lines_and_stripped_from_words(tmp_path):
    (path := tmp_path / "words.txt").write_bytes("Café\r\n# note\r\rwi  fi".encode("utf-16"))
    assert list(iter_line_batches(path, "utf-16")) == [["Café\r\n", "# note\r", "\r", "wi  fi"]]
    assert read_words(path, "utf-16").to_list() == ["café", "wi fi"]
    with pytest.raises(PairsError, match=r"words\.txt:1 is not UTF-8 text"):
        read_words(path)
    with pytest.raises(PairsError, match="no encoding 'utf-9'"):
        read_words(path, "utf-9")


def test_dash_reads_stdin(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"one\ntwo")))
    assert list(iter_line_batches(Path("-"))) == [["one\n", "two"]]
