"""A classifier without a backbone: a convolutional head over the word vectors, and for Han text an n-gram SVM."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy import sparse
from sklearn.svm import LinearSVC
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from pairs.model import layout
from pairs.model.model import Model
from pairs.tasks.ngrams import NgramClassifier, compute_tf_idf, extract_ngram_keys
from pairs_trainers.data.noisy_text import NoisyBatch
from pairs_trainers.export import export_onnx
from pairs_trainers.modules.characters import SequenceConv
from pairs_trainers.modules.training_encoder import EncoderOutput
from pairs_trainers.phases.loop import TrainingPhase, get_device
from pairs_trainers.tasks.datasets import LabeledDataset
from pairs_trainers.tasks.front_end import FrontEnd
from pairs_trainers.tasks.objectives import create_objective
from pairs_trainers.tasks.task_corpus import TaskCorpus

_CHANNEL_COUNT, _INPUT_NORM, _MAX_NGRAM_COUNT = 384, 6, 100_000  # chosen by hand
_COPY_COUNT = 4  # the SVM trains on this many copies of each row: one clean, the others noisy; chosen by hand


class ClassifierHead(nn.Module):
    def __init__(self, dimensions: int, label_count: int, dropout: float) -> None:
        super().__init__()
        self.input_dropout = nn.Dropout(dropout / 2)
        self.convolution = SequenceConv(dimensions, _CHANNEL_COUNT, 3)
        self.output = nn.Sequential(nn.Dropout(dropout), nn.Linear(_CHANNEL_COUNT + dimensions, label_count))

    def forward(self, vectors_NLD: Tensor) -> Tensor:
        """[N, label] logits. Zero vectors are padding."""
        is_word_NL1 = vectors_NLD.ne(0).any(-1, keepdim=True)
        # Function words have small norms but matter for the intent, so all vectors are scaled to the same norm.
        words_NLD = self.input_dropout(_INPUT_NORM * normalize(vectors_NLD, dim=-1))
        pooled_NC = (self.convolution(words_NLD).relu() * is_word_NL1).amax(1)
        return self.output(torch.cat([pooled_NC, _INPUT_NORM * normalize(vectors_NLD.sum(1), dim=-1)], -1)).float()


class HeadPhase(TrainingPhase):
    name, batch_size = "head", 96

    def __init__(self, front_end: FrontEnd, corpus: TaskCorpus[LabeledDataset]) -> None:
        self._front_end, self._corpus, self._dataset = front_end, corpus, corpus.dataset
        self._objective = objective = create_objective(self._dataset)
        self._head = ClassifierHead(front_end.dimensions, len(self._dataset.labels), objective.dropout).to(get_device())
        self.metric_name, self.trainable = objective.metric_name, nn.ModuleList([front_end.trainable, self._head])

    def get_parameter_groups(self, learning_rate: float) -> list[dict[str, Any]]:
        head_group = {"params": self._head.parameters(), "lr": learning_rate}
        return [*self._front_end.get_parameter_groups(learning_rate), head_group]

    def compute_loss(self, rng: np.random.Generator) -> Tensor:
        rows = rng.choice(self._dataset.train_rows, self.batch_size)
        batch = self._corpus.sample_batch(rows, rng, rare_words_start=3 * self.batch_size // 4)
        output = self._front_end.encoder.encode_batch(batch)
        task_loss = self._objective.compute_loss(self._compute_logits(output, batch, len(rows)), rows)
        return task_loss + self._front_end.compute_loss(output, batch, rng)

    def compute_validation_score(self) -> float:
        logits, validation_rows = [], self._dataset.validation_rows
        for rng in (None, np.random.default_rng(0)):  # clean, then noisy
            for rows in np.array_split(validation_rows, 1 + len(validation_rows) // self.batch_size):
                batch = self._corpus.sample_batch(rows, rng)
                logits.append(self._compute_logits(self._front_end.encoder.encode_batch(batch), batch, len(rows)))
        return self._objective.compute_metric(torch.cat(logits), np.tile(validation_rows, 2))

    def save(self, directory: Path) -> None:
        self._front_end.save(directory)
        shape = ("N", "L", self._front_end.dimensions)
        export_onnx(self._head, {"vectors": (torch.float32, shape)}, directory / "head.onnx")

    def _compute_logits(self, output: EncoderOutput, batch: NoisyBatch, text_count: int) -> Tensor:
        logits = output.vectors.new_zeros(text_count, len(self._dataset.labels))
        vectors = pad(output.vectors, (0, 0, 0, 1))  # row -1 is padding
        for text_indices, word_indices in layout.bucket_lines(batch.line_index):
            logits[text_indices] = self._head(vectors[word_indices])
        return logits


def fit_ngram_classifier(model: Model, corpus: TaskCorpus[LabeledDataset], seed: int) -> NgramClassifier:
    train_rows, targets = corpus.dataset.train_rows, corpus.dataset.targets
    texts = corpus.dataset.get_texts(train_rows)
    occurrences = np.unique(np.column_stack(extract_ngram_keys(texts, model)), axis=0)
    keys, document_frequencies = np.unique(occurrences[:, 1], return_counts=True)
    selected = np.sort(np.argsort(-document_frequencies, kind="stable")[:_MAX_NGRAM_COUNT])
    keys, idf = keys[selected], 1 + np.log((1 + len(texts)) / (1 + document_frequencies[selected])).astype(np.float32)
    for copy_index in range(_COPY_COUNT - 1):
        texts += corpus.inject_errors(train_rows, np.random.default_rng([seed, copy_index]))
    rows, columns, values = compute_tf_idf(texts, model, keys, idf)
    tf_idf = sparse.csr_matrix((values, (rows, columns)), (len(texts), len(keys)))
    svm = LinearSVC(C=1 / _COPY_COUNT, tol=0.05, dual=True, random_state=0)
    svm.fit(sparse.hstack([tf_idf, model.embed(texts)], "csr"), np.tile(targets[train_rows], _COPY_COUNT))
    weights = np.column_stack([svm.coef_, svm.intercept_]).T.astype(np.float32)
    if weights.shape[1] == 1:  # a binary SVM has a single margin
        weights = np.hstack([-weights, weights])
    return NgramClassifier(keys, idf, weights[: len(keys)].astype(np.float16), weights[len(keys) : -1], weights[-1])
