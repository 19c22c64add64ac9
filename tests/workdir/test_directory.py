import json
import os
import resource
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from itertools import count

import pytest

import pairs
from pairs import PairsError
from pairs.config import NegativesConfig
from pairs.shards.writer import write_shards
from pairs.workdir import MINE, NEGATIVES, SCORE, TRAIN, Workdir


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file() and path.name != ".lock"}


@pytest.mark.parametrize("stage", [pairs.score, pairs.negatives, pairs.train])
def test_stage_out_of_order_names_first_command(stage, tmp_path):
    with pytest.raises(PairsError, match=r"Run `pairs mine LOG\.\.\. --workdir"):
        stage(tmp_path)


def test_stale_output_error_names_command_to_rerun(workdir, write_log):
    pairs.score(workdir, min_conf=0.9)
    with pytest.raises(PairsError, match=r"shards is older than its inputs\. Run `pairs negatives"):
        pairs.train(workdir)
    pairs.mine(write_log(["other wrods"]), workdir)
    with pytest.raises(PairsError, match="Run `pairs score"):
        pairs.train(workdir)


def test_rerun_with_identical_output_keeps_later_stages_current(workdir, sample_directory):
    pairs.mine(sample_directory / "log.jsonl", workdir)
    assert pairs.negatives(workdir)["pairs"] > 0


def test_interrupted_stage_preserves_previous_outputs(workdir):
    initial_files = read_files(workdir)
    with pytest.raises(KeyboardInterrupt), Workdir(workdir).write_stage(SCORE) as staging:
        (staging.path / "pairs.parquet").write_text("partial")
        raise KeyboardInterrupt
    assert read_files(workdir) == initial_files


def write_model(workdir, text):
    with Workdir(workdir).write_stage(TRAIN) as staging:
        (staging.path / "model").mkdir()
        for name in ("weights", "words"):
            (staging.path / "model" / name).write_text(text)


def read_texts(directory):
    return {path.name: path.read_text() for path in directory.iterdir()}


def test_commit_is_atomic_when_killed_at_any_step(workdir, tmp_path, monkeypatch):
    write_model(workdir, "old")
    pairs.negatives(workdir, seed=1)
    (workdir / "model" / "notes").write_text("user data")
    old, new = ({"weights": text, "words": text, "notes": "user data"} for text in ("old", "new"))
    for step in count():
        directory, remaining_calls = shutil.copytree(workdir, tmp_path / str(step)), [step]

        def wrap_with_interrupt(function, remaining_calls=remaining_calls):
            def call_or_interrupt(*arguments, **options):
                if not remaining_calls[0]:
                    raise KeyboardInterrupt  # raised on every later call too, so no cleanup runs
                remaining_calls[0] -= 1
                return function(*arguments, **options)

            return call_or_interrupt

        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            for name in ("rename", "replace", "unlink", "rmdir", "mkdir"):
                patch.setattr(os, name, wrap_with_interrupt(getattr(os, name)))
            write_model(directory, "new")
        assert not (directory / "model").exists() or read_texts(directory / "model") in (old, new)
        manifest = Workdir(directory).get_manifest(TRAIN)
        assert read_texts(directory / "model") == (
            new if manifest.inputs == Workdir(directory).hash_inputs(TRAIN) else old
        )
        write_model(directory, "new")
        assert [read_texts(path) for path in (directory / "model", *(directory / "earlier").iterdir())] == [new, old]
        if remaining_calls[0]:
            break
    assert step > 8


def test_killed_mine_preserves_outputs_and_rerun_reuses_counts(workdir, write_log):
    logs, manifest = [write_log(["hello world"]), write_log(["other words"])], Workdir(workdir).require_stage(MINE)
    script = """
import os, signal, sys, pairs
from pairs.mining.counting.cache import CountCache
commit_entry = CountCache.commit_entry
CountCache.commit_entry = lambda *arguments: (commit_entry(*arguments), os.kill(os.getpid(), signal.SIGKILL))
pairs.mine(sys.argv[2:], sys.argv[1])
"""
    assert subprocess.run([sys.executable, "-c", script, workdir, *logs], check=False).returncode == -signal.SIGKILL
    assert Workdir(workdir).require_stage(MINE) == manifest
    assert Workdir(workdir).require_stage(NEGATIVES)
    summary = pairs.mine(logs, workdir)
    assert (summary["reused"], summary["words"]) == (1, 4)


@pytest.mark.parametrize("output", ["candidates.parquet", "scores.parquet", "shards/lexicon.parquet"])
def test_full_disk_preserves_outputs_and_rerun_succeeds(workdir, sample_directory, output):
    run_stage = {
        "candidates.parquet": lambda: pairs.mine(sample_directory / "log.jsonl", workdir),
        "scores.parquet": lambda: pairs.score(workdir),
        "shards/lexicon.parquet": lambda: pairs.negatives(workdir),
    }[output]
    initial_files, limits = read_files(workdir), resource.getrlimit(resource.RLIMIT_FSIZE)
    max_file_bytes = (workdir / output).stat().st_size - 1  # writing the last byte of `output` fails
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, limits[1]))
    try:
        with pytest.raises(PairsError, match="Free some space"):
            run_stage()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert read_files(workdir) == initial_files
    run_stage()
    assert Workdir(workdir).require_stage(NEGATIVES)


def test_concurrent_write_is_rejected(workdir):
    with pytest.raises(PairsError, match="Another command"), Workdir(workdir).write_stage(SCORE):
        pairs.score(workdir)


def test_untracked_file_is_not_overwritten(tmp_path, write_log):
    (tmp_path / "words.parquet").write_text("user data")
    with pytest.raises(PairsError, match="not written by pairs"):
        pairs.mine(write_log(["hello"]), tmp_path)
    assert (tmp_path / "words.parquet").read_text() == "user data"


def test_edited_output_is_not_overwritten(workdir):
    (workdir / "pairs.parquet").write_text("edited")
    with pytest.raises(PairsError, match="has been changed"):
        pairs.score(workdir)
    assert (workdir / "pairs.parquet").read_text() == "edited"


@pytest.mark.parametrize("has_file_list", [True, False], ids=["files listed", "manifest malformed"])
def test_commit_keeps_untracked_files_and_deletes_obsolete_shards(workdir, has_file_list):
    write_shards(NegativesConfig(rows_per_shard=500), Workdir(workdir))
    if not has_file_list:
        (workdir / "negatives.manifest.json").write_text("{")
    (workdir / "shards" / "train" / "notes.txt").write_text("user data")
    pairs.negatives(workdir)
    assert sorted(path.name for path in (workdir / "shards" / "train").iterdir()) == ["00000.parquet", "notes.txt"]


def test_mining_other_logs_preserves_model_and_untracked_files(workdir, write_log):
    write_model(workdir, "old")
    (workdir / "decisions.csv").write_text("user data")
    pairs.mine(write_log(["please recieve the parcel"] + ["please receive the parcel"] * 50), workdir)
    assert (workdir / "model" / "weights").read_text() == "old"
    pairs.score(workdir)
    pairs.negatives(workdir)
    write_model(workdir, "new")
    assert (workdir / "earlier" / "model-1" / "weights").read_text() == "old"
    assert (workdir / "decisions.csv").read_text() == "user data"


def test_newer_manifest_format_is_rejected(workdir):
    path = workdir / "mine.manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    with pytest.raises(PairsError, match="Upgrade pairs"):
        pairs.score(workdir)


@pytest.mark.parametrize("stage", [pairs.score, pairs.negatives])
def test_newer_manifest_schema_is_neither_read_nor_replaced(stage, workdir):
    (workdir / "score.manifest.json").write_text('{"format": 99}')
    initial_files = read_files(workdir)
    with pytest.raises(PairsError, match="Upgrade pairs"):
        stage(workdir)
    assert read_files(workdir) == initial_files


def test_mine_does_not_overwrite_newer_format(workdir, sample_directory):
    path = workdir / "mine.manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    with pytest.raises(PairsError, match="Upgrade pairs"):
        pairs.mine(sample_directory / "log.jsonl", workdir)


def test_non_numeric_format_is_reported_as_malformed(tmp_path):
    (tmp_path / "model.json").write_text('{"format": "1"}')
    with pytest.raises(PairsError, match=r"model\.json is corrupt"):
        pairs.load(tmp_path)


def test_format_command_quotes_workdir_path(tmp_path):
    assert shlex.split(Workdir(tmp_path / "my logs").format_command(SCORE))[-1] == str(tmp_path / "my logs")
