import io
import json
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import pairs
from pairs.rules.review import PrecisionEstimate
from pairs.scoring.known_pairs import load_known_pairs
from pairs.workdir import Workdir


def read_mined_pairs(workdir):
    return dict(pl.read_parquet(workdir / "pairs.parquet")["misspelled", "correct"].rows())


def write_review_csv(queue, path, **columns):
    sheet = pl.read_csv(io.StringIO(queue.to_csv()))
    sheet.with_columns(pl.Series(name, cells) for name, cells in columns.items()).write_csv(path, separator=";")
    return path


def test_queue_is_sorted_by_expected_error_count(shop_workdir, set_confidence):
    set_confidence(shop_workdir, "blendr", 0.8)  # count 8
    set_confidence(shop_workdir, "masscarra", 0.7)  # count 1
    set_confidence(shop_workdir, "teh", 0.99)
    first, *others = pairs.review(shop_workdir).rows.to_dicts()
    assert (first["misspelled"], first["status"]) == ("blendr", "no rule: confidence below the threshold")
    assert first["examples"][:2] == ["red blendr", "green blendr"]
    risks = [row["count"] * (1 - row["confidence"]) for row in others]
    assert risks == sorted(risks, reverse=True)


def test_decisions_persist_across_mining_and_apply_to_rules(shop_workdir, export_rules, write_queries):
    pairs.decide(shop_workdir, accept="refrigirator", reject="Blendr", retarget={"keybord": "keyboards"})
    original_bytes = (shop_workdir / "decisions.jsonl").read_bytes()
    count_overrides = {"large refrigirator": 0, "red blender": 0, "red blenders": 200, "red blends": 50}
    pairs.mine(write_queries("next.csv", count_overrides), shop_workdir)
    for scorer in ("linear", "calibrated"):
        pairs.score(shop_workdir, scorer=scorer)
        mined_pairs = read_mined_pairs(shop_workdir)
        assert (mined_pairs["refrigirator"], mined_pairs["keybord"], mined_pairs.get("blendr")) == (
            "refrigerator",
            "keyboards",
            None,
        )
    assert export_rules(shop_workdir).items() <= mined_pairs.items()
    assert {"refrigirator", "keybord"} <= export_rules(shop_workdir).keys()
    assert pairs.explain("blendr", shop_workdir).verdict == "no pair: rejected in review"
    assert "found by review" in str(pairs.explain("keybord", shop_workdir))
    assert not {"blendr", "keybord"} & set(pairs.review(shop_workdir).rows["misspelled"])
    assert (shop_workdir / "decisions.jsonl").read_bytes() == original_bytes


def test_rejected_word_is_valid_correction(shop_workdir):
    def is_excluded():
        reasons = dict(pairs.explain("masscarra", shop_workdir).candidates["correct", "reason"].rows())
        return reasons["mascarra"] == "the correction is itself misspelled"

    pairs.decide(shop_workdir, reject="mascarra")
    assert not is_excluded()
    pairs.decide(shop_workdir, undo="mascarra")
    assert is_excluded()


def test_decisions_override_imports(import_rows, export_rules):
    workdir = import_rows(("ketle", "kettle"), ("sonos", "sony"), ("阿斯匹林", "阿司匹林"))
    pairs.decide(workdir, reject="sonos", retarget={"ketle": "kettles", "布络芬": "布洛芬"})
    expected = {"ketle": "kettles", "阿斯匹林": "阿司匹林", "布络芬": "布洛芬"}
    assert export_rules(workdir) == dict(load_known_pairs(Workdir(workdir))["misspelled", "correct"].rows()) == expected


def test_decide_reads_csv_edited_in_spreadsheet(shop_workdir, export_rules, tmp_path):
    queue = pairs.review(shop_workdir, sample=3)
    accepted, rejected, retargeted = queue.rows["misspelled"]
    sheet = write_review_csv(
        queue, tmp_path / "sheet.csv", decision=["Accept ", "n", None], new_fix=[None, None, "Teapot"]
    )
    sheet.write_text(sheet.read_text("utf-8").replace("new_fix", "New Fix"), "utf-8")
    summary = pairs.decide(shop_workdir, sheet=sheet)
    assert ([decision.decision for decision in summary.new_decisions], summary.precision) == (
        ["accept", "reject", "retarget"],
        (1, 3),
    )
    assert (
        accepted in export_rules(shop_workdir),
        rejected in export_rules(shop_workdir),
        export_rules(shop_workdir)[retargeted],
    ) == (True, False, "teapot")
    second_summary = pairs.decide(shop_workdir, sheet=sheet)
    assert (second_summary.new_decisions, second_summary.precision) == ([], (1, 3))
    assert pairs.decide(shop_workdir, accept=retargeted, retarget={rejected: "teacup"}).precision == (1, 3)


def test_precision_requires_random_sample(shop_workdir, tmp_path):
    ranked_by_risk = write_review_csv(pairs.review(shop_workdir, top=1), tmp_path / "a.csv", decision=["a"])
    assert pairs.decide(shop_workdir, sheet=ranked_by_risk).precision is None
    rejections_only = write_review_csv(
        pairs.review(shop_workdir, sample=3), tmp_path / "b.csv", decision=[None, "reject", None]
    )
    assert pairs.decide(shop_workdir, sheet=rejections_only).precision is None
    assert PrecisionEstimate(95, 100).interval == pytest.approx((0.8882, 0.9785), abs=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"accept": ["blendr", "zzzqx"]}, "no pair has this word"),
        ({"accept": "blendr", "reject": "blendr"}, "two different decisions"),
        ({"retarget": {"blendr": "Blendr"}}, "reject it instead"),
        ({"retarget": {"blendr": "ann@example.org"}}, "an address"),
        ({"retarget": {"blendr": "very " * 7 + "long"}}, "longer than 32"),
        ({"undo": "blendr"}, "it has no decision"),
    ],
)
def test_invalid_decision_prevents_recording_any(arguments, message, shop_workdir):
    with pytest.raises(pairs.PairsError, match=message):
        pairs.decide(shop_workdir, **arguments)
    assert not (shop_workdir / "decisions.jsonl").exists()


def test_decisions_file_accepts_manual_edits(shop_workdir, export_rules):
    (file := shop_workdir / "decisions.jsonl").write_text(
        '\ufeff{"decision": "reject", "misspelled": "Blendr"}', encoding="utf-8"
    )
    with pytest.raises(pairs.PairsError, match="Run `pairs score"):
        export_rules(shop_workdir)
    pairs.decide(shop_workdir, reject="keybord")
    assert not {"blendr", "keybord"} & export_rules(shop_workdir).keys()
    cases = {'{"format": 2, "verdict": 1}': "Upgrade pairs", "<<<<<<< HEAD": "jsonl:1 is not a valid decision"}
    for line, message in cases.items():
        file.write_text(line)
        with pytest.raises(pairs.PairsError, match=message):
            pairs.score(shop_workdir)


def test_interactive_review_records_decisions(shop_workdir, export_rules):
    accepted, rejected, retargeted, _ = pairs.review(shop_workdir, sample=4).rows["misspelled"]
    primary_fd, terminal_fd = os.openpty()
    os.write(primary_fd, b"a\nwhat\nr\nt\nteapot\nq\n")
    command = [Path(sys.executable).with_name("pairs"), "review", "--sample", "5", "--workdir", shop_workdir]
    subprocess.run(command, stdin=terminal_fd, stdout=terminal_fd, stderr=terminal_fd, check=True, timeout=120)
    output = os.read(primary_fd, 10_000).decode()
    os.close(primary_fd), os.close(terminal_fd)
    assert f"[1/5] {accepted} => " in output
    decisions = [json.loads(line) for line in (shop_workdir / "decisions.jsonl").read_text().splitlines()]
    assert [(row["decision"], row["sampled"]) for row in decisions] == [
        ("accept", True),
        ("reject", True),
        ("retarget", True),
    ]
    assert (rejected in export_rules(shop_workdir), export_rules(shop_workdir)[retargeted]) == (False, "teapot")
