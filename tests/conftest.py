import json
import shutil
from itertools import count

import polars as pl
import pytest
from filelock import FileLock
from hypothesis import settings

import pairs
from pairs.config import DEFAULT_ENCODING, MineConfig
from pairs.io.logs.log import Log
from pairs.io.row_errors import RowErrorStats
from pairs.io.streams import TextFile
from pairs.mining.miner import read_counts
from pairs.sample import write_sample

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")

TINY_RECIPE = """
[train]
lexicon_size = 12000
spelling_steps = 200
edit_steps = 250
teacher_lines = 3000
context_steps = 150
"""


@pytest.fixture(scope="session")
def sample_directory(tmp_path_factory):
    """A directory with the generated sample files."""
    directory = tmp_path_factory.mktemp("sample")
    write_sample(directory)
    return directory


@pytest.fixture(scope="session")
def sharded_workdir(sample_directory, tmp_path_factory):
    """A workdir with the sample mined, scored and sharded. Read-only: tests that write use `workdir`."""
    directory = tmp_path_factory.mktemp("sharded")
    pairs.mine(sample_directory / "log.jsonl", directory)
    pairs.score(directory)
    pairs.negatives(directory)
    return directory


@pytest.fixture
def workdir(sharded_workdir, tmp_path):
    """A writable copy of `sharded_workdir`."""
    return shutil.copytree(sharded_workdir, tmp_path / "out")


@pytest.fixture(scope="session")
def trained_workdir(sharded_workdir, tmp_path_factory, worker_id):
    """A workdir with a tiny model, trained once for all xdist workers. Tests that write must copy it."""
    worker_directory = tmp_path_factory.getbasetemp()
    directory = (worker_directory if worker_id == "master" else worker_directory.parent) / "trained"
    with FileLock(directory.with_suffix(".lock")):
        if not directory.exists():
            shutil.copytree(sharded_workdir, directory)
            (directory / "tiny.toml").write_text(TINY_RECIPE)
            pairs.run(directory / "tiny.toml", workdir=directory)
    return directory


@pytest.fixture
def model(trained_workdir):
    return pairs.load(trained_workdir)


@pytest.fixture
def write_log(tmp_path):
    """A function that writes texts or rows to a new JSONL file and returns its path."""
    paths = (tmp_path / f"log{number}.jsonl" for number in count())

    def write_rows(rows):
        path = next(paths)
        path.write_text("".join(json.dumps({"text": row} if isinstance(row, str) else row) + "\n" for row in rows))
        return path

    return write_rows


@pytest.fixture(scope="session")
def read_log(tmp_path_factory):
    """A function that parses `data` as a log, and returns (text, user, session, time, count) rows and error stats."""
    directory = tmp_path_factory.mktemp("read")

    def parse_log(data, name="log", encoding=DEFAULT_ENCODING, block_bytes=1 << 25, **fields):
        (directory / name).write_bytes(data if isinstance(data, bytes) else data.encode(encoding))
        log = Log.from_file(TextFile(directory / name, name, encoding), fields)
        results = [block.read_rows() for block in log.iter_blocks(block_bytes)]
        errors = sum((block_errors for _, block_errors in results), RowErrorStats())
        return [row for rows, _ in results for row in rows.rows()], errors

    return parse_log


@pytest.fixture
def count_log_words():
    """A function that returns the word counts of `logs`, after deduplication."""

    def count_words(*logs):
        words = read_counts(logs, MineConfig()).words
        return dict(words.filter(pl.col("word").str.contains("[a-z]")).select("word", "count").rows())

    return count_words


@pytest.fixture
def mine_rows(write_log, tmp_path):
    """A function that mines and scores `rows`, and returns {misspelled: (correct, kind)}."""

    def mine_and_score(rows, **options):
        pairs.mine(write_log(rows), tmp_path / "mined", **options)
        pairs.score(tmp_path / "mined")
        mined = pl.read_parquet(tmp_path / "mined" / "pairs.parquet").select("misspelled", "correct", "kind")
        return {misspelled: (correct, kind) for misspelled, correct, kind in mined.rows()}

    return mine_and_score
