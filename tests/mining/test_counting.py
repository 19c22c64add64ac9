"""The result of counting does not depend on how the work is partitioned."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from tempfile import mkdtemp

import polars as pl
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from polars.testing import assert_frame_equal

import pairs
from pairs import PairsError
from pairs.config import MineConfig, ResourceConfig
from pairs.io.logs.log import LogBlock
from pairs.mining.counting import map_reduce, sessions
from pairs.mining.counting.cache import CountCache

RESULT_FILES = ("candidates.parquet", "words.parquet", "sentences.parquet")
SMALL_MEMORY = "1.5MB"  # splits a log into blocks of 30 kB


def read_results(workdir):
    return [pl.read_parquet(workdir / name).rows() for name in RESULT_FILES]


@pytest.fixture(scope="module")
def daily_logs(sample_directory, tmp_path_factory):
    """Two logs, in which every seventh line is preceded by an incomplete or misspelled version."""
    rows = pl.read_ndjson(sample_directory / "log.jsonl").head(7000).to_dicts()
    for index in range(len(rows) - 7, 40, -7):
        text = rows[index]["text"]
        rows[index - index % 40] = rows[index] | {"text": text[:-2] if index % 2 else text[:2] + text[3:]}
    paths = [tmp_path_factory.mktemp("days") / "search.log" for _ in range(2)]
    for path, part in zip(paths, (rows[:5500], rows[5500:]), strict=True):
        path.write_text("".join(json.dumps(row) + "\n" for row in part))
    return paths


@pytest.fixture(scope="module")
def expected_results(daily_logs, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("single_worker")
    assert pairs.mine(daily_logs, workdir, workers=1)["half_typed"] > 20
    assert pl.read_parquet(workdir / "candidates.parquet")["retyped"].sum() > 20
    return read_results(workdir)


def test_result_is_independent_of_worker_count_and_memory(daily_logs, expected_results, tmp_path):
    arguments = ["mine", *daily_logs[::-1], "--workers", "3", "--memory", SMALL_MEMORY, "--workdir", tmp_path]
    environment = os.environ | {"POLARS_MAX_THREADS": "5"}
    subprocess.run([Path(sys.executable).with_name("pairs"), *arguments], env=environment, check=True)
    assert read_results(tmp_path) == expected_results


def count_log(log, directory, memory=None, **settings):
    """Runs only the counting step of `mine`."""
    cache = CountCache(directory / "counts", Path(mkdtemp(dir=directory)))
    result = map_reduce.count_logs([log], MineConfig(**settings), ResourceConfig(memory=memory), cache)
    cache.evict_unused()
    return result


def test_max_row_gap_is_independent_of_block_boundaries(daily_logs, tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setattr(sessions, "PARAMETERS", sessions.SessionParameters(max_row_gap=15))
    one_block, _ = count_log(daily_logs[1], tmp_path_factory.mktemp("one_block"))
    many_blocks, _ = count_log(daily_logs[1], tmp_path, "0.2MB")
    assert any(tmp_path.glob("counts/*/1.words.arrow"))  # the counts were spilled to disk
    assert one_block.incomplete_count == many_blocks.incomplete_count > 0
    for table in ("words", "lines", "reformulations"):
        assert_frame_equal(getattr(one_block, table), getattr(many_blocks, table), check_row_order=False)


def test_cache_skips_rotated_logs(daily_logs, expected_results, tmp_path, monkeypatch):
    current_log, workdir, read_paths = tmp_path / "search.log", tmp_path / "out", []
    current_log.write_bytes(daily_logs[0].read_bytes())
    pairs.mine(current_log, workdir)
    current_log.rename(tmp_path / "search.log.1")
    current_log.write_bytes(daily_logs[1].read_bytes())
    read_rows = LogBlock.read_rows
    monkeypatch.setattr(LogBlock, "read_rows", lambda block: read_paths.append(block.log.file.path) or read_rows(block))
    assert pairs.mine(tmp_path / "search.log*", workdir)["reused"] == 1
    assert (read_paths, read_results(workdir)) == ([current_log], expected_results)


def test_cache_misses_on_changed_content_config_or_corruption(tmp_path):
    (log := tmp_path / "log.csv").write_text("text,note\nhello,apple\n")
    assert [count_log(log, tmp_path)[1]["reused"] for _ in range(2)] == [0, 1]
    original_stat = log.stat()
    log.write_text("text,note\nworld,apple\n")
    os.utime(log, ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))
    assert count_log(log, tmp_path)[0].words["word"].to_list() == ["world"]
    assert count_log(log, tmp_path, field="note")[0].words["word"].to_list() == ["apple"]
    (stored,) = tmp_path.glob("counts/*/0.words.arrow")  # the earlier entries were evicted
    stored.write_bytes(b"")
    assert count_log(log, tmp_path, field="note")[0].words["word"].to_list() == ["apple"]


def test_insufficient_memory_budget_fails_and_keeps_cache(daily_logs, tmp_path, monkeypatch):
    monkeypatch.setattr(map_reduce, "_BYTES_PER_WORD", 10**7)
    with pytest.raises(PairsError, match="Rerun with more than --memory 2GB"):
        count_log(daily_logs[1], tmp_path, "2GB")
    assert count_log(daily_logs[1], tmp_path, "1TB")[1]["reused"] == 1


def create_kill_plugin(pid):
    class Plugin(WorkerPlugin):
        """Kills the worker `pid` at its second task. The class is local, so that it is pickled by value."""

        task_count = 0

        def setup(self, worker):
            self.is_target = os.getpid() == pid

        def transition(self, key, start, finish, **details):
            self.task_count += finish == "executing"
            if self.is_target and self.task_count == 2:
                os.kill(os.getpid(), signal.SIGKILL)

    return Plugin()


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_dask_cluster_matches_local_result_after_worker_failure(daily_logs, expected_results, tmp_path):
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False},
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster, Client(cluster) as client:
        pairs.mine(daily_logs, tmp_path / "healthy", memory=SMALL_MEMORY, scheduler=cluster.scheduler_address)
        worker_pids = set(client.run(os.getpid).values())
        client.register_plugin(create_kill_plugin(min(worker_pids)))
        pairs.mine(daily_logs, tmp_path / "degraded", memory=SMALL_MEMORY, scheduler=cluster.scheduler_address)
        assert worker_pids - set(client.run(os.getpid).values()) == {min(worker_pids)}
    assert read_results(tmp_path / "healthy") == read_results(tmp_path / "degraded") == expected_results
