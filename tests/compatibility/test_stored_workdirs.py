"""The pairs, decisions, exports, shards and count caches that commit 5ee1ed9 wrote stay usable."""

import json
import os
from pathlib import Path

import polars as pl
import pytest

import pairs

PROJECTS = ["english", "experts", "chinese"]
SHARD_COLUMNS = {"misspelled", "correct", "kind", "lang", "confidence", "negatives", "negative_kinds"}

STAGE_1_RECIPE = """
[train]
lexicon_size = 500
spelling_steps = 2
edit_steps = 2
teacher = ""

[train.network]
dimensions = 16
channels = 16
layers = 1
edit_channels = 16
"""


def read_corrections():
    return dict(pl.read_parquet("out/pairs.parquet").select("misspelled", "correct").rows())


def assert_decisions_are_applied():
    corrections = read_corrections()
    assert corrections["ketle"] == "kettle"  # accepted
    assert corrections["laddr"] == "lantern"  # retargeted
    assert corrections["blendr"] == "blender"  # rejected, then undone
    assert "walet" not in corrections  # rejected
    assert "toastr" not in corrections  # protected


@pytest.mark.parametrize("name", ["english", "chinese"])
def test_export_reproduces_every_format_in_moved_workdir(unpack_project, name):
    expected = unpack_project(name)["exports"]
    assert {key: pairs.export(key, catalog="catalog.csv").text for key in expected} == expected


def test_export_accepts_protect_file_with_new_mtime_and_same_content(unpack_project):
    expected = unpack_project("english", moved=False)["exports"]
    os.utime("protect.txt")
    assert pairs.export("solr").text == expected["solr"]


def test_export_history_permits_replacing_only_an_unchanged_export(unpack_project):
    expected = unpack_project("english")["exports"]
    assert not len(pairs.diff("synonyms.txt", catalog="catalog.csv").changes)
    pairs.export("solr", out="synonyms.txt", catalog="catalog.csv")
    assert Path("synonyms.txt").read_text(encoding="utf-8") == expected["solr"]

    Path("synonyms.txt").write_text(expected["solr"] + "sofa, couch\n", encoding="utf-8")
    with pytest.raises(pairs.PairsError, match="overwrite"):
        pairs.export("solr", out="synonyms.txt", catalog="catalog.csv")


def test_score_applies_stored_decisions_to_stored_candidates(unpack_project):
    unpack_project("english")
    assert_decisions_are_applied()
    pairs.score()
    assert_decisions_are_applied()


def test_decide_appends_to_stored_decisions(unpack_project):
    unpack_project("english")
    stored_decisions = Path("out/decisions.jsonl").read_bytes()
    pairs.decide(reject="blendr")
    assert Path("out/decisions.jsonl").read_bytes().startswith(stored_decisions)
    assert not {"blendr", "walet"} & read_corrections().keys()


def test_mine_runs_over_stored_count_cache(unpack_project):
    unpack_project("english")
    assert list(Path("out/.counts").glob("*/*.arrow"))
    stored_pairs = read_corrections().items()
    pairs.mine("log.jsonl", catalog="catalog.csv", protect="protect.txt", workers=1)
    pairs.score()
    assert_decisions_are_applied()
    assert len(stored_pairs & read_corrections().items()) >= 0.9 * len(stored_pairs)


def test_explain_review_replay_and_report_read_stored_workdir(unpack_project):
    unpack_project("english", moved=False)
    assert "blender" in str(pairs.explain("blendr"))
    assert len(pairs.review(top=5).rows) == 5
    assert len(pairs.replay().queries)
    assert "blendr" in pairs.report().read_text(encoding="utf-8")


@pytest.mark.parametrize("name", PROJECTS)
def test_tables_keep_every_row_after_workdir_is_opened(unpack_project, name):
    expected = unpack_project(name)["row_counts"]
    pairs.export("solr", catalog="catalog.csv")
    pairs.load("out")
    assert {path: pl.read_parquet(Path("out", path)).height for path in expected} == expected
    assert set(pl.read_parquet("out/shards/train/*.parquet").columns) >= SHARD_COLUMNS


def test_evaluate_reproduces_stored_metrics(unpack_project):
    unpack_project("english")
    stored_metrics = json.loads(Path("out/metrics.json").read_bytes())
    pairs.evaluate()
    assert json.loads(Path("out/metrics.json").read_bytes()) == stored_metrics


def test_train_reads_stored_shards(unpack_project, expect_onnx_export):
    unpack_project("english")
    Path("stage1.toml").write_text(STAGE_1_RECIPE)
    with expect_onnx_export:
        pairs.train(recipe="stage1.toml")
