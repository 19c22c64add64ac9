"""The `finetune` stage: schedules and trains a classifier, moderator or tagger."""

import math
import shutil
import time
from copy import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch

from pairs.config import FinetuneConfig
from pairs.languages import CHARACTER_LANGUAGE
from pairs.model.model import Model
from pairs.tasks.classifier import Classifier, TextPreprocessor, compute_harm_scores
from pairs.tasks.metadata import ModerationThreshold, TaggerMetadata, TaskMetadata
from pairs.tasks.tag_decoding import compute_entity_f1
from pairs.tasks.tagger import Tagger
from pairs.text.scripts import HAN
from pairs.workdir import Workdir, create_task_stage
from pairs_trainers import distributed
from pairs_trainers.phases.hanzi import create_adaptation_phase
from pairs_trainers.phases.loop import TrainingSchedule, train_phase
from pairs_trainers.tasks.backbone_classifier import BackboneClassifier, BackboneClassifierPhase
from pairs_trainers.tasks.backbone_tagger import BackboneTagger, BackboneTaggerPhase
from pairs_trainers.tasks.bilstm_tagger import BiLstmTaggerPhase
from pairs_trainers.tasks.datasets import LabeledDataset, TaggedDataset, read_dataset
from pairs_trainers.tasks.front_end import AdaptationConfig, FrontEnd
from pairs_trainers.tasks.head_classifier import HeadPhase, fit_ngram_classifier
from pairs_trainers.tasks.moderation import compute_threshold
from pairs_trainers.tasks.task_corpus import TaskCorpus

# All constants were chosen by hand. A tagger's dropout is higher for words than for Han: more are unseen in training.
_WORD_ADAPTATION, _HAN_ADAPTATION = AdaptationConfig(dropout=0.3), AdaptationConfig(rate_factor=1.2, dropout=0.1)
_BILSTM_EPOCH_FRACTION = 0.25  # scales `tagging_epochs` with a backbone, where the BiLSTM only fine-tunes the front end
_HEAD_TIME_FRACTION = 0.2  # the head's fraction of the remaining time, if a backbone is trained afterwards
_RESERVED_SECONDS = 20  # subtracted from `config.minutes` for the ONNX export and the final evaluation
_MIN_STEP_COUNT = 60
_CHARACTERS_PER_HANZI_STEP = 200  # gives the Han character encoder about 12 epochs
_MAX_HANZI_STEP_COUNT = 600  # takes about 30 seconds, in addition to `config.minutes`

type Metrics = dict[str, float]


class TimeBudget:
    def __init__(self, config: FinetuneConfig) -> None:
        self.config, self._start_time = config, time.monotonic()

    @property
    def elapsed_seconds(self) -> float:
        return time.monotonic() - self._start_time

    def create_schedule(self, step_count: float, is_head: bool = False) -> TrainingSchedule:
        time_fraction = _HEAD_TIME_FRACTION if is_head and self.config.backbone else 1
        minutes, step_count = self.config.minutes, max(_MIN_STEP_COUNT, math.ceil(step_count))
        seconds = minutes and max(time_fraction * (60 * minutes - self.elapsed_seconds - _RESERVED_SECONDS), 1)
        return TrainingSchedule(step_count, self.config.learning_rate, self.config.seed, seconds)


@distributed.join_process_group()
def finetune_model(config: FinetuneConfig, workdir: Workdir) -> dict[str, Any]:
    budget, stage, dataset = TimeBudget(config), create_task_stage(config.name), read_dataset(config)
    with distributed.write_stage(workdir, stage, config) as staging:
        torch.manual_seed(config.seed)
        model, directory = Model(workdir / "model"), staging.path / stage.outputs[0]
        directory.mkdir()
        if config.front_end:
            shutil.copytree(model.directory, directory, dirs_exist_ok=True)
        if isinstance(dataset, TaggedDataset):
            metrics = _train_tagger(model, dataset, directory, budget)
        else:
            metrics = _train_classifier(model, dataset, directory, budget)
        staging.summary = {
            "name": config.name,
            "labels": len(dataset.labels),
            "rows": len(dataset.train_rows),
            "held_out": len(dataset.held_out_rows),
            "dropped": dataset.dropped_count,
            "figures": metrics if len(dataset.held_out_rows) else {},
            "seconds": round(budget.elapsed_seconds),
        }
    return staging.summary


def _train_classifier(model: Model, dataset: LabeledDataset, directory: Path, budget: TimeBudget) -> Metrics:
    """Writes the task to `directory`, and returns the task's metrics on `dataset.held_out_rows`."""
    config, train_rows = budget.config, dataset.train_rows
    backbone = BackboneClassifier(config.backbone, len(dataset.labels)) if config.backbone else None
    if config.front_end:
        preprocess = TextPreprocessor(model, is_moderator=dataset.harmless_index is not None)
        dataset = replace(dataset, texts=pl.Series(preprocess(dataset.texts.to_list())))
    corpus = TaskCorpus(model, dataset, config)
    if config.front_end:
        # With Han text the embeddings stay frozen, or they would leak the training labels to the n-gram classifier.
        adapted_rows = train_rows[:0] if corpus.is_mostly_han else train_rows
        head_phase = HeadPhase(FrontEnd(model, corpus, adapted_rows, AdaptationConfig()), corpus)
        epochs = config.moderation_epochs if config.false_alarm else config.epochs
        train_phase(head_phase, budget.create_schedule(epochs * len(train_rows) / head_phase.batch_size, is_head=True))
        head_phase.save(directory)
        if corpus.is_mostly_han:
            fit_ngram_classifier(Model(directory), corpus, config.seed).save(directory)
    if backbone:
        backbone.attach_front_end(Model(directory) if config.front_end else None)
        phase = BackboneClassifierPhase(backbone, corpus, config.backbone_learning_rate)
        train_phase(phase, budget.create_schedule(config.backbone_epochs * (len(train_rows) / phase.batch_size)))
        backbone.save(directory)
    task = TaskMetadata(dataset.labels, config.backbone, config.front_end)
    if config.false_alarm:
        return _calibrate_moderator(task, corpus, directory, config.false_alarm)
    task.save(directory)
    predicted_ids = Classifier(directory).predict_probabilities(dataset.get_texts(dataset.held_out_rows)).argmax(axis=1)
    return {"accuracy": _compute_fraction(predicted_ids == dataset.targets[dataset.held_out_rows])}


def _calibrate_moderator(task: TaskMetadata, corpus: TaskCorpus, directory: Path, false_alarm_rate: float) -> Metrics:
    """Saves `task` with a threshold that meets `false_alarm_rate` on both the clean and the noisy held-out rows."""
    dataset, rows, harmless_index = corpus.dataset, corpus.dataset.held_out_rows, corpus.dataset.harmless_index
    assert harmless_index is not None
    replace(task, moderation=ModerationThreshold(harmless_index, 1)).save(directory)  # `Classifier` reads this file
    moderator, is_harmless = Classifier(directory), dataset.targets[rows] == harmless_index
    versions = dataset.get_texts(rows), corpus.inject_errors(rows, np.random.default_rng(1))
    clean, noisy = (compute_harm_scores(moderator.predict_probabilities(texts), harmless_index) for texts in versions)
    threshold = max(compute_threshold(scores[is_harmless], false_alarm_rate) for scores in (clean, noisy))
    replace(task, moderation=ModerationThreshold(harmless_index, threshold)).save(directory)
    recall, measured_rate = (_compute_fraction(clean[mask] > threshold) for mask in (~is_harmless, is_harmless))
    return {"recall": recall, "false alarms": measured_rate, "threshold": threshold}


def _train_tagger(model: Model, dataset: TaggedDataset, directory: Path, budget: TimeBudget) -> Metrics:
    """Writes the task to `directory`, and returns the task's metrics on `dataset.held_out_rows`."""
    config, train_rows = budget.config, dataset.train_rows
    backbone = BackboneTagger(config.backbone, len(dataset.labels)) if config.backbone else None
    corpus = TaskCorpus(model, dataset, config)
    adaptation = _HAN_ADAPTATION if corpus.is_mostly_han else _WORD_ADAPTATION
    front_end = FrontEnd(model, corpus, train_rows, adaptation) if config.front_end else None
    if front_end or not backbone:
        bilstm_phase = BiLstmTaggerPhase(front_end, corpus)
        sample_count = config.tagging_epochs * (_BILSTM_EPOCH_FRACTION if backbone else 1) * len(train_rows)
        train_phase(bilstm_phase, budget.create_schedule(sample_count / bilstm_phase.batch_size, is_head=True))
    if front_end:
        front_end.save(directory)
    if backbone:
        backbone.attach_front_end(Model(directory) if front_end else None)
        phase = BackboneTaggerPhase(backbone, corpus, config.backbone_learning_rate)
        train_phase(phase, budget.create_schedule(config.backbone_epochs * (len(train_rows) / phase.batch_size)))
        backbone.save(directory)
    han_texts = CHARACTER_LANGUAGE.select_texts(dataset.texts.gather(train_rows))
    if front_end and corpus.hanzi_sampler and len(han_texts):
        # The Han encoder is adapted last; otherwise the tagger would train on sentences that the encoder has memorized.
        hanzi_phase = create_adaptation_phase(model, corpus.hanzi_sampler, han_texts)
        step_count = math.ceil(int(han_texts.str.count_matches(HAN).sum()) / _CHARACTERS_PER_HANZI_STEP)
        schedule = TrainingSchedule(min(step_count, _MAX_HANZI_STEP_COUNT), config.learning_rate / 2, config.seed)
        train_phase(hanzi_phase, schedule)
        hanzi_phase.save(directory)
    tagging = TaggerMetadata(phase.crf.transitions.tolist()) if backbone else bilstm_phase.save(directory)
    TaskMetadata(dataset.labels, config.backbone, config.front_end, tagging=tagging).save(directory)
    predicted = Tagger(directory).predict(dataset.get_sentences(dataset.held_out_rows).rows)
    expected = [[dataset.labels[tag_id] for tag_id in dataset.targets[row]] for row in dataset.held_out_rows]
    return {"entity F1": compute_entity_f1(predicted, expected)}


def _compute_fraction(mask: np.ndarray) -> float:
    return float(mask.sum() / max(len(mask), 1))
