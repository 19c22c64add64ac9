"""Classifier accuracy on banking77, with and without typos. Compared runs share data, steps and seed."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import LinearSVC

from benchmarks import baselines, data, models
from benchmarks.report import print_table
from pairs.config import FinetuneConfig, TrainConfig, override_config
from pairs.tasks.classifier import Classifier
from pairs.training import finetune_model
from pairs.workdir import Workdir, create_task_stage

type LabelPredictor = Callable[[list[str]], Iterable[object]]

MINILM, _BERT = TrainConfig().teacher, "google-bert/bert-base-uncased"
CLASSIFIER_RUNS: dict[str, dict[str, object]] = {
    "small": {},
    "minilm": {"backbone": MINILM},
    "minilm-alone": {"backbone": MINILM, "front_end": False, "noise": False},
    "minilm-with-noise": {"backbone": MINILM, "front_end": False},
    "bert-eight-minutes": {"backbone": _BERT, "minutes": 8},
}


def main() -> None:
    workdir, train = models.ensure_model(), data.read_dataset("tasks/banking77/train")
    predictors = {
        name: create_label_predictor(ensure_task(workdir, "banking77", name, **settings))
        for name, settings in CLASSIFIER_RUNS.items()
    }
    symspell = baselines.create_symspell()
    for word in baselines.WORD_PATTERN.findall(" ".join(train["text"]).lower()):
        symspell.create_dictionary_entry(word, 10**9)

    def predict_after_symspell(texts: list[str]) -> Iterable[object]:
        corrected = baselines.correct_texts(texts, partial(baselines.correct_with_symspell, symspell))
        return predictors["minilm-alone"](corrected)

    predictors["SymSpell, then minilm-alone"] = predict_after_symspell
    predictors["character TF-IDF, linear SVM"] = fit_character_svm(train["text"], train["label"]).predict
    print_table("banking77", {name: evaluate_accuracy(predict, "banking77") for name, predict in predictors.items()})


def ensure_task(workdir: Path, dataset_name: str, name: str, **settings: object) -> Path:
    """Trains a task on the dataset's training split unless the task is up to date; returns the task's directory."""
    file = data.DATA_DIRECTORY / "tasks" / dataset_name / "train.jsonl.gz"
    config = override_config(FinetuneConfig(), file=file, name=f"{dataset_name}-{name}", **settings)
    if not Workdir(workdir).is_current(stage := create_task_stage(config.name), config):
        finetune_model(config, Workdir(workdir))
    return workdir / stage.outputs[0]


def create_label_predictor(task_directory: Path) -> LabelPredictor:
    """Each call loads the classifier again, so that only one backbone is in memory at a time."""
    return lambda texts: [prediction.label for prediction in Classifier(task_directory).predict(texts)]


def evaluate_accuracy(predict_labels: LabelPredictor, dataset_name: str) -> dict[str, float]:
    accuracies = {}
    for split in ("test", "test_typos"):
        texts, labels = data.read_dataset(f"tasks/{dataset_name}/{split}").select("text", "label")
        accuracies[split] = float(np.mean(np.array(predict_labels(texts.to_list())) == labels.to_numpy()))
    return accuracies


def fit_character_svm(texts: pl.Series, labels: pl.Series) -> Pipeline:
    tfidf = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    return make_pipeline(tfidf, LinearSVC()).fit(texts.to_list(), labels.to_list())
