"""Private text, added to a log of a few thousand lines, must not reach the workdir or its outputs."""

import json
import shutil
from itertools import product

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pairs
from pairs.config import MineConfig, ResourceConfig
from pairs.mining.counting.cache import CountCache
from pairs.mining.counting.map_reduce import count_logs

PASSWORD_LINES = ["my password is Sunshinne", "login jsmith passw0rd", "wifi pass Butterflly", "我的密码是Raiinbow"]
PASSWORDS = [b"sunshinne", b"passw0rd", b"butterflly", b"raiinbow"]
DIAGNOSIS_LINE = "Margaret Okonkwo has hiv medicaton"
SHARED_LINE = "Dyson cordless vacuum replacment filter"


def read_raw_bytes(path):
    """The file's bytes and its decompressed buffers, including the bytes that no value refers to."""
    chunks = [data := path.read_bytes()]
    if path.suffix == ".arrow":
        arrays = [array for column in pa.ipc.open_file(data).read_all().columns for array in column.chunks]
        chunks += [buffer.to_pybytes() for array in arrays for buffer in array.buffers() if buffer]
    elif path.suffix == ".parquet":
        # Read as dictionaries, string columns expose every entry of their dictionary pages, used or not.
        schema = pq.ParquetFile(path).schema
        table = pq.read_table(path, read_dictionary=[schema.column(index).path for index in range(len(schema))])
        arrays = [array for column in table.columns for array in column.chunks]
        while arrays:
            array = arrays.pop()
            chunks += [buffer.to_pybytes() for buffer in array.buffers() if buffer]
            arrays += [getattr(array, name) for name in ("dictionary", "values") if hasattr(array, name)]
    return b"\n".join(chunks).lower()


def find_leaks(directory, secrets):
    contents = {path: read_raw_bytes(path) for path in directory.rglob("*") if path.is_file()}
    return {(path.name, secret) for path, data in contents.items() for secret in secrets if secret in data}


@pytest.fixture(scope="module")
def private_workdir(sample_directory, tmp_path_factory):
    """A workdir that also holds the exports, the report and the review sheet."""
    workdir, log = tmp_path_factory.mktemp("private"), tmp_path_factory.mktemp("log") / "log.jsonl"
    texts = pl.read_ndjson(sample_directory / "log.jsonl")["text"].head(4000).to_list()
    texts += [f"mail jane.doe{index}@example.com card 4111 1111 1111 1111" for index in range(200)]
    texts += ["sunshine", "butterfly", "rainbow", "password", "medication", "replacement", "monitor"] * 20
    texts += [SHARED_LINE, "m0nitor"] * 8
    rows = [{"text": text, "user": f"user{index % 97}"} for index, text in enumerate(texts)]
    single_user_texts = [*PASSWORD_LINES, "my password is Sunshine", "try dr4gon", "dr4gon again", DIAGNOSIS_LINE]
    rows += [
        {"text": text, "user": "margaret"} for text in [PASSWORD_LINES[0], single_user_texts[4], *single_user_texts] * 3
    ]
    log.write_text("".join(json.dumps(row) + "\n" for row in rows))
    pairs.mine(log, workdir)
    pairs.score(workdir, min_conf=0.1)
    pairs.negatives(workdir)
    pairs.export("csv", workdir, out=workdir / "rules.csv", min_conf=0.1)
    pairs.export("dataset", workdir, out=workdir / "dataset")
    pairs.report(workdir)
    (workdir / "review.csv").write_text(pairs.review(workdir, top=10_000).to_csv())
    return workdir


def test_masked_text_is_absent_from_workdir_bytes(private_workdir):
    assert find_leaks(private_workdir, [b"jane.doe", b"@example.com", b"4111 1111"]) == set()
    assert {name for name, _ in find_leaks(private_workdir, ["mail □ card".encode()])} >= {
        "0.lines.arrow",
        "sentences.parquet",
    }


@pytest.mark.parametrize("distinct_count", [1, 20, 200])
def test_masked_text_is_not_in_arrow_buffers(write_log, tmp_path, distinct_count):
    """`distinct_count` varies the unreferenced fraction of a string buffer, which decides if polars compacts it."""
    texts = [f"a long line about the garden hose {''.join(letters)}" for letters in product("abcdefgh", repeat=4)]
    texts += [f"mail jane.doe{index % distinct_count}@example.com card 4111 1111 1111 1111" for index in range(200)]
    count_logs([write_log(texts)], MineConfig(), ResourceConfig(), CountCache(tmp_path / "out", tmp_path))
    assert find_leaks(tmp_path / "out", [b"jane.doe", b"4111 1111"]) == set()


def test_passwords_are_absent_from_workdir(private_workdir):
    assert find_leaks(private_workdir, [*PASSWORDS, b"jsmith"]) == set()


def test_word_with_digits_requires_two_users(private_workdir):
    assert {name for name, _ in find_leaks(private_workdir, [b"dr4gon"])} <= {"0.words.arrow", "0.lines.arrow"}
    assert "m0nitor" in pl.read_parquet(private_workdir / "pairs.parquet")["misspelled"]


def test_distinct_anonymous_lines_count_as_users(mine_rows):
    mined_pairs = mine_rows(["monitor", "dragon"] * 20 + ["dr4gon"] * 9 + ["m0nitor", "big m0nitor"])
    assert "m0nitor" in mined_pairs
    assert "dr4gon" not in mined_pairs


def test_quotes_omit_names_and_diagnoses(private_workdir):
    assert pairs.explain("medicaton", private_workdir).examples == ["…has □ medicaton"]
    for name in ("review.csv", "report.html"):
        output = (private_workdir / name).read_text().lower()
        assert "medicaton" in output
        assert not any(secret in output for secret in ("margaret", "okonkwo", " hiv"))


def test_shared_line_is_quoted_in_full(private_workdir):
    assert SHARED_LINE in pairs.explain("replacment", private_workdir).examples


@pytest.mark.parametrize(
    ("text", "word", "expected"),
    [
        (DIAGNOSIS_LINE, "medicaton", ["…has □ medicaton"]),
        ("my medicaton: Mark okonkwo, flat nine", "medicaton", ["my medicaton: □ □…"]),
        ("王秀英有艾滋病吃布络芬住幸福路", "布络芬", ["…□布络芬□…"]),
        ("my password is Sunshinne", "sunshinne", []),
        (DIAGNOSIS_LINE, "?", []),
    ],
)
def test_lines_without_user_sketch_are_never_quoted_in_full(private_workdir, tmp_path, text, word, expected):
    workdir = shutil.copytree(private_workdir, tmp_path / "out")
    pl.DataFrame({"text": [text], "count": [50]}).write_parquet(workdir / "sentences.parquet")
    pairs.score(workdir)
    assert pairs.explain(word, workdir).examples == expected
