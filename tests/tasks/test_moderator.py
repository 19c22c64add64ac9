import shutil
from itertools import cycle

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import pairs
from pairs.cli import app
from pairs.config import FinetuneConfig
from pairs_trainers.tasks import moderation
from pairs_trainers.tasks.corrections import find_text_corrections
from pairs_trainers.tasks.datasets import LabeledDataset

INSULTS = ["idiot", "moron", "shithead"]


@pytest.fixture(scope="module")
def moderator_workdir(trained_workdir, sample_directory, tmp_path_factory):
    """A workdir with a moderator. A training text is labeled "rude" if it starts with an insult, else "ok"."""
    workdir = shutil.copytree(trained_workdir, tmp_path_factory.mktemp("moderator") / "out")
    prefixes = cycle([*INSULTS, "hello", "sorry", "thanks", "friend", "please"])
    texts = pl.read_ndjson(sample_directory / "labels.jsonl")["text"]
    rows = [
        (f"{prefix}, {text}", "rude" if prefix in INSULTS else "ok")
        for prefix, text in zip(prefixes, texts, strict=False)
    ]
    pl.DataFrame(rows, ["text", "label"], orient="row").write_csv(workdir / "rows.csv")
    arguments = ["finetune", str(workdir / "rows.csv"), "--false-alarm", "0.05", "--workdir", str(workdir)]
    assert "false alarms 0.0" in CliRunner().invoke(app, arguments).stderr
    return workdir


@pytest.mark.parametrize(
    "insult", ["idiot", "i d i o t", "1d10t", "іdіоt", "m.o.r.o.n", "moooron", "$h!thead", "shithaed"]
)
def test_moderator_flags_obfuscated_insult(moderator_workdir, insult):
    [(label, score)] = pairs.load_task(moderator_workdir).predict([f"{insult}, cancel my kettle"])
    assert (label, score > 0.5) == ("rude", True)


def test_moderator_accepts_harmless_and_empty_texts(moderator_workdir):
    texts = [f"hello, my {product} arrived damaged" for product in ("drill", "kettle", "ladder", "guitar", "pillow")]
    *predictions, empty_text_prediction = pairs.load_task(moderator_workdir).predict([*texts, ""])
    assert max(score for _, score in predictions) < 0.5
    assert [label for label, _ in predictions].count("ok") >= 4
    assert empty_text_prediction.label == "ok"


def test_backbone_corrections_include_offensive_words(moderator_workdir):
    model = pairs.load(moderator_workdir / "task-default")
    [corrections] = find_text_corrections(model, ["shithed, cancel my kettle"])
    assert [span.fix for span in corrections.spans] == ["shithead"]


def test_threshold_gives_requested_false_alarm_rate_on_average():
    rng = np.random.default_rng(0)
    # The scores are uniform on [0, 1), so a threshold t has the false-alarm rate 1 - t.
    rates = [1 - moderation.compute_threshold(rng.random(249), 0.012) for _ in range(2000)]
    assert np.mean(rates) == pytest.approx(0.012, abs=0.0005)


def test_dataset_holds_out_enough_harmless_rows_or_rejects_rate(write_log):
    file = str(write_log([{"text": f"text {n}", "label": n % 2 == 0} for n in range(2000)]))
    dataset = LabeledDataset.from_config(FinetuneConfig(file, false_alarm=0.04))
    assert np.bincount(dataset.targets[dataset.held_out_rows]) == pytest.approx([250, 50], abs=25)
    with pytest.raises(pairs.PairsError, match=r"at least 6,667 different harmless texts, and .* has 1,000"):
        LabeledDataset.from_config(FinetuneConfig(file, false_alarm=0.001))


@pytest.mark.parametrize(
    ("labels", "requested", "expected_index"),
    [
        (["hate", "neither", "offensive"], None, 1),
        ([0, 1], None, 0),
        (["Not toxic", "toxic"], None, 0),
        ([0, 1, 2], "2", 2),
    ],
)
def test_find_harmless_label_returns_index(labels, requested, expected_index):
    assert moderation.find_harmless_label(labels, requested) == expected_index


@pytest.mark.parametrize(
    ("labels", "requested"), [([0, 1, 2], None), (["a", "b"], None), (["ok", "clean"], None), (["a"], "c")]
)
def test_find_harmless_label_rejects_ambiguous_or_missing_label(labels, requested):
    with pytest.raises(pairs.PairsError, match="--harmless"):
        moderation.find_harmless_label(labels, requested)
