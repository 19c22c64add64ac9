import json
import shutil

import pytest
from typer.testing import CliRunner

import pairs
from pairs.cli import app
from pairs.config import FinetuneConfig
from pairs.tasks.classifier import TextPreprocessor
from pairs_trainers.tasks.datasets import LabeledDataset

LABEL_BY_MISSPELLED_TEXT = {
    "I wnat a refnd for the kettle": "refund",
    "my guitar arivved damagd": "damage",
    "wich drill do you recomend": "advice",
}


@pytest.fixture(scope="module")
def classifier_workdir(trained_workdir, sample_directory, tmp_path_factory):
    """A workdir with the tasks "backbone" and "head". The latest task is "head"."""
    workdir = shutil.copytree(trained_workdir, tmp_path_factory.mktemp("classifier") / "out")
    pairs.finetune(
        sample_directory / "labels.jsonl", workdir, name="backbone", backbone="sentence-transformers/all-MiniLM-L6-v2"
    )
    pairs.finetune(sample_directory / "labels.jsonl", workdir, name="head")
    return workdir


@pytest.mark.parametrize("name", ["head", "backbone"])
def test_predict_labels_misspelled_texts_independently_of_batch(classifier_workdir, name):
    classifier, texts = pairs.load_task(classifier_workdir, name=name), list(LABEL_BY_MISSPELLED_TEXT)
    predictions = classifier.predict([*texts, "", "when will my kettle arrive " * 200])
    assert [prediction.label for prediction in predictions[:3]] == list(LABEL_BY_MISSPELLED_TEXT.values())
    assert predictions[-1].label == "delivery"
    assert classifier.predict(texts[:1])[0].score == pytest.approx(predictions[0].score, abs=1e-4)


@pytest.mark.parametrize(
    ("obfuscated", "clean"),
    [
        ("iph0ne14pro", "iphone 14 pro"),
        ("iphon14promaxx", "iphone 14 pro max"),
        ("pаypal", "paypal"),  # with a Cyrillic а
        ("i d i o t", "idiot"),
    ],
)
def test_obfuscated_text_is_embedded_and_labeled_like_clean_text(classifier_workdir, obfuscated, clean):
    model = pairs.load(classifier_workdir)
    model.add_words(clean.split())
    obfuscated_vector, clean_vector = model.embed(TextPreprocessor(model, is_moderator=False)([obfuscated, clean]))
    assert obfuscated_vector @ clean_vector > 0.8
    predictions = pairs.load_task(classifier_workdir).predict([f"cancel my {obfuscated}", f"my {obfuscated} is broken"])
    assert [label for label, _ in predictions] == ["refund", "damage"]


def test_predict_returns_unsure_below_threshold(classifier_workdir):
    predictions = pairs.load_task(classifier_workdir).predict(["", "cancel my kettle"], unsure_below=0.5)
    assert [label for label, _ in predictions] == ["unsure", "refund"]


def test_load_task_defaults_to_latest_and_rejects_unknown_name(classifier_workdir):
    assert pairs.load_task(classifier_workdir).task.backbone is None
    with pytest.raises(pairs.PairsError, match="pairs finetune FILE --name other"):
        pairs.load_task(classifier_workdir, name="other")


def test_dataset_keeps_duplicates_in_same_split(write_log):
    rows = [{"text": template.format(n), "label": n % 3} for n in range(200) for template in ("Order {}?", "order  {}")]
    path = write_log([*rows, {"text": "?", "label": 1}])
    dataset = LabeledDataset.from_config(FinetuneConfig(str(path), validation=0.3))
    assert not set(dataset.held_out_rows // 2) & set(dataset.train_rows // 2)
    assert 60 < len(dataset.held_out_rows) < 180
    assert (dataset.labels, dataset.dropped_count) == ([0, 1, 2], 1)


def test_dataset_rejects_single_label(write_log):
    with pytest.raises(pairs.PairsError, match="two different labels"):
        LabeledDataset.from_config(FinetuneConfig(str(write_log([{"text": "hi", "label": "a"}]))))


def test_predict_command_writes_one_record_per_row(classifier_workdir, write_log):
    path = write_log([{"text": None}, "cancel my kettle"])
    arguments = ["predict", str(path), "--unsure-below", "0.5", "--workdir", str(classifier_workdir)]
    result = CliRunner().invoke(app, arguments)
    assert [json.loads(line)["label"] for line in result.stdout.splitlines()] == ["unsure", "refund"]
