"""A classifier on a backbone: the cosine similarity of a text's summed hidden states and each label's vector."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import torch
from torch import Tensor
from torch.nn.functional import normalize

from pairs_trainers.phases.loop import create_autocast
from pairs_trainers.tasks.backbone import Backbone, BackbonePhase, TokenWindow, batch_by_length
from pairs_trainers.tasks.corrections import build_corrected_text, find_text_corrections
from pairs_trainers.tasks.datasets import LabeledDataset
from pairs_trainers.tasks.objectives import create_objective
from pairs_trainers.tasks.task_corpus import TaskCorpus

_LOGIT_SCALE = 20.0  # converts cosine similarities to logits; chosen by hand
_TEXTS_PER_CENTROID = 20  # the maximum number of texts that initialize a label's vector; chosen by hand


class BackboneClassifier(Backbone):
    def prepare_inputs(self, texts: list[str]) -> list[TokenWindow]:
        corrections = find_text_corrections(self.model, texts)
        return self.split_windows(list(map(build_corrected_text, texts, corrections, strict=True)))

    def forward(self, pooled_NH: Tensor) -> Tensor:
        return _LOGIT_SCALE * (normalize(pooled_NH, dim=-1) @ normalize(self.head["labels"], dim=-1).T).float()

    @torch.no_grad()
    def embed_texts(self, texts: list[str]) -> Tensor:
        """[text, H] the sum of the hidden states of all windows of each text."""
        windows = self.prepare_inputs(texts)
        sums_NH = self.head["labels"].new_zeros(len(texts), self.head["labels"].shape[1])
        for indices in batch_by_length([len(window.token_ids) for window in windows]):
            batch = [windows[index] for index in indices]
            text_indices = torch.tensor([window.text_index for window in batch], device=sums_NH.device)
            sums_NH.index_add_(0, text_indices, self.encode_windows(batch).sum(1))
        return sums_NH

    @torch.no_grad()
    def predict(self, texts: list[str]) -> np.ndarray:
        return self(self.embed_texts(texts)).cpu().numpy()


class BackboneClassifierPhase(BackbonePhase[BackboneClassifier, LabeledDataset]):
    head_lr_factor = 5

    def __init__(self, backbone: BackboneClassifier, corpus: TaskCorpus[LabeledDataset], learning_rate: float) -> None:
        super().__init__(backbone, corpus, learning_rate)
        dataset, device, labels_CH = corpus.dataset, backbone.encoder.device, backbone.head["labels"]
        self._objective = create_objective(dataset)
        self.metric_name = self._objective.metric_name
        # Each label vector is initialized to a centroid of its texts, which converges faster than a random vector.
        train_table = pl.DataFrame({"row": dataset.train_rows, "label": dataset.targets[dataset.train_rows]})
        rows = train_table.group_by("label").head(_TEXTS_PER_CENTROID)["row"].sort()
        with create_autocast(device):
            vectors_NH = normalize(backbone.eval().embed_texts(dataset.get_texts(rows.to_numpy())), dim=-1)
        targets_N = torch.tensor(dataset.targets[rows], device=device)
        labels_CH.data = normalize(labels_CH.data.index_add(0, targets_N, vectors_NH - vectors_NH.mean(0)), dim=-1)

    def iter_losses(self, rows: np.ndarray, rng: np.random.Generator) -> Iterator[Tensor]:
        windows = self._backbone.prepare_inputs(self._corpus.inject_errors(rows, rng))
        batches = batch_by_length([len(window.token_ids) for window in windows])
        for batch_index in rng.permutation(len(batches)):
            batch = [windows[index] for index in batches[batch_index]]
            logits = self._backbone(self._backbone.encode_windows(batch).sum(1))
            yield self._objective.compute_loss(logits, rows[[window.text_index for window in batch]])

    def compute_validation_score(self) -> float:
        rows = self._dataset.validation_rows
        texts = self._dataset.get_texts(rows) + self._corpus.inject_errors(rows, np.random.default_rng(0))
        with create_autocast(self._backbone.encoder.device):
            return self._objective.compute_metric(self._backbone(self._backbone.embed_texts(texts)), np.tile(rows, 2))
