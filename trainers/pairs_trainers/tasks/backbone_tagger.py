"""A tagger on a backbone: a CRF over the hidden state of each token's first subword."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from pairs.tasks.sentences import SentenceBatch
from pairs_trainers.phases.loop import create_autocast
from pairs_trainers.tasks.backbone import Backbone, BackbonePhase, TokenWindow, batch_by_length
from pairs_trainers.tasks.corrections import CorrectedText, find_text_corrections
from pairs_trainers.tasks.crf import Crf
from pairs_trainers.tasks.datasets import TaggedDataset
from pairs_trainers.tasks.task_corpus import TaskCorpus


class SubwordSentence(NamedTuple):
    windows: list[TokenWindow]
    first_subwords: np.ndarray  # [token, 2] the window index and position of each token's first subword


class BackboneTagger(Backbone):
    def prepare_inputs(self, batch: SentenceBatch) -> list[SubwordSentence]:
        """Corrects `batch`, and joins all tokens (including Han) with spaces, so that no subword spans two tokens."""
        corrections = find_text_corrections(self.model, batch.texts)
        spans = [correction.spans for correction in corrections]
        token_vectors: list[np.ndarray | None] = [None] * len(batch.tokens)
        for index, span in batch.align_spans(spans):
            token_vectors[index] = corrections[batch.line_index[index]].vectors[span.start]
        texts, start_offsets = [], []
        for tokens, vectors in zip(batch.apply_spans(spans), batch.split_by_row(token_vectors), strict=True):
            offsets = np.cumsum([0, *(len(token) + 1 for token in tokens)])
            ranges = [(offsets[i], offsets[i + 1], vector) for i, vector in enumerate(vectors) if vector is not None]
            texts.append(CorrectedText(" ".join(tokens), ranges))
            start_offsets.append(offsets[:-1])
        windows: list[list[TokenWindow]] = [[] for _ in texts]
        for window in self.split_windows(texts):
            windows[window.text_index].append(window)
        return list(map(_align_subwords, windows, start_offsets, strict=True))

    def forward(self, sentences: list[SubwordSentence]) -> Tensor:
        """[token, tag] emission scores."""
        windows, first_subwords = list[TokenWindow](), []
        for sentence in sentences:
            first_subwords.append(sentence.first_subwords + np.array([len(windows), 0]))
            windows += sentence.windows
        window_indices, positions = np.concatenate(first_subwords).T
        return (self.encode_windows(windows)[window_indices, positions] @ self.head["labels"].T).float()

    @torch.no_grad()
    def predict(self, batch: SentenceBatch) -> np.ndarray:
        sentences = self.prepare_inputs(batch)
        scores = np.zeros((len(batch.tokens), len(self.head["labels"])), np.float32)
        indices_by_row = batch.split_by_row(list(range(len(scores))))
        for rows in batch_by_length([len(sentence.first_subwords) for sentence in sentences]):
            token_indices = [index for row in rows for index in indices_by_row[row]]
            scores[token_indices] = self([sentences[row] for row in rows]).cpu().numpy()
        return scores


def _align_subwords(windows: list[TokenWindow], start_offsets: np.ndarray) -> SubwordSentence:
    """A token without subwords is aligned with the next token's first subword, or with the final special token."""
    positions = np.array([(i, j) for i, window in enumerate(windows) for j in range(len(window.token_ids))])
    ends = np.maximum.accumulate(np.concatenate([window.end_offsets for window in windows]))
    return SubwordSentence(windows, positions[ends.searchsorted(start_offsets, "right").clip(max=len(ends) - 1)])


class BackboneTaggerPhase(BackbonePhase[BackboneTagger, TaggedDataset]):
    metric_name, head_lr_factor = "entity F1", 30

    def __init__(self, backbone: BackboneTagger, corpus: TaskCorpus[TaggedDataset], learning_rate: float) -> None:
        super().__init__(backbone, corpus, learning_rate)
        self.crf = Crf(corpus.dataset).to(backbone.encoder.device)
        self.trainable = nn.ModuleList([backbone, self.crf])

    def iter_losses(self, rows: np.ndarray, rng: np.random.Generator) -> Iterator[Tensor]:
        sentences = self._backbone.prepare_inputs(SentenceBatch(self._inject_errors(rows, rng)))
        batches = batch_by_length([len(sentence.first_subwords) for sentence in sentences])
        for batch_index in rng.permutation(len(batches)):
            batch = [sentences[index] for index in batches[batch_index]]
            line_index = np.arange(len(batch)).repeat([len(sentence.first_subwords) for sentence in batch])
            yield self.crf(self._backbone(batch), line_index, self._dataset.get_tags(rows[batches[batch_index]]))

    def compute_validation_score(self) -> float:
        rows, rng = self._dataset.validation_rows, np.random.default_rng(0)
        batch = SentenceBatch([*self._dataset.get_sentences(rows).rows, *self._inject_errors(rows, rng)])
        with create_autocast(self._backbone.encoder.device):
            return self.crf.compute_f1(self._backbone.predict(batch), batch, np.tile(self._dataset.get_tags(rows), 2))

    def _inject_errors(self, rows: np.ndarray, rng: np.random.Generator) -> list[list[str]]:
        spans = self._corpus.find_error_spans(rows, self._corpus.sample_batch(rows, rng))
        return self._dataset.get_sentences(rows).apply_spans(spans)
