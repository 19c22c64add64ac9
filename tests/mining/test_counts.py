import polars as pl
from polars.testing import assert_frame_equal

import pairs
from pairs.config import MineConfig, ResourceConfig
from pairs.mining.counting.cache import CountCache
from pairs.mining.counting.map_reduce import count_logs
from pairs.mining.miner import read_counts
from pairs.text import tokens


def count_log(path, sample_bytes):
    return read_counts([path], MineConfig(sample_bytes=sample_bytes))


def test_counts_are_independent_of_files_blocks_and_order(sample_directory, write_log, tmp_path):
    texts = [
        f"{text} {number}" for number, text in enumerate(pl.read_ndjson(sample_directory / "log.jsonl")["text"][:8000])
    ]
    expected, logs = count_log(write_log(texts), 5000), [write_log(texts[:3000]), write_log(texts[:2999:-1])]
    cache = CountCache(tmp_path / "counts", tmp_path)
    actual, _ = count_logs(logs, MineConfig(sample_bytes=5000), ResourceConfig(memory="1MB"), cache)
    assert_frame_equal(expected.words, actual.words, check_row_order=False)
    assert_frame_equal(expected.lines.drop("position"), actual.lines.drop("position"))


def test_line_keeps_position_of_first_row(write_log, tmp_path):
    log = write_log([{"text": "b" * (1 + row % 300) + ".", "user": "ann" * (row % 2)} for row in range(900)])
    cache = CountCache(tmp_path / "counts", tmp_path)
    lines = count_logs([log], MineConfig(), ResourceConfig(memory="0.2MB"), cache)[0].lines
    assert (lines["position"] == lines["size"] - 2).all()


def test_small_sample_contains_every_word(sample_directory):
    counts = count_log(sample_directory / "log.jsonl", 100)
    assert len(counts.lines) < len(counts.words) + 10
    assert set(counts.words["word"]) == set(
        tokens.split_whitespace_tokens(counts.lines.select(whitespace_token="text"))["word"]
    ) - {" "}


def test_long_line_is_counted_completely(write_log):
    counts = count_log(write_log(["one two three " * 5000 + "end"]), 10**6)
    assert dict(counts.words.select("word", "count").rows()) == {"one": 5000, "two": 5000, "three": 5000, "end": 1}


def test_mining_is_deterministic(sample_directory, sharded_workdir, tmp_path):
    pairs.mine(sample_directory / "log.jsonl", tmp_path)
    pairs.score(tmp_path)
    pairs.negatives(tmp_path)
    for path in sharded_workdir.rglob("*.parquet"):
        assert path.read_bytes() == (tmp_path / path.relative_to(sharded_workdir)).read_bytes(), path.name
