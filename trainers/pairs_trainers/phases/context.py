"""Stage 2: distillation. The student reads noisy lines and matches the teacher's similarities of the clean lines."""

from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from pairs_trainers.data.noisy_text import NoisyBatch, NoisyCorpus
from pairs_trainers.experts.layer import ExpertLayer
from pairs_trainers.modules.network import PairsNetwork
from pairs_trainers.modules.training_encoder import EncoderOutput, TrainingEncoder
from pairs_trainers.phases.loop import TrainingPhase, create_parameter_groups

_BATCH_SIZE = 256  # the lines with teacher targets per batch; as many further lines are used without targets
_MAX_VALIDATION_LINES = 1000
# These three constants were chosen by hand.
_NEGATIVE_COUNT = 512  # the number of sampled words in the detector's word prediction loss
_SIMILARITY_SCALE = 20.0  # converts a cosine similarity to a logit
_WORD_LOSS_WEIGHT = 5.0  # at lower weights, the modulator moves corrected words away from their clean vectors


class SemanticEmbedding(nn.Module):
    """The semantic embeddings as a function of the teacher's word vectors, so training generalizes to unseen words."""

    teacher_VH: Tensor
    zipf_V1: Tensor

    def __init__(self, teacher_VH: Tensor, zipf_V: Tensor, dimensions: int) -> None:
        super().__init__()
        centered_VH = teacher_VH - teacher_VH.mean(0)
        self.register_buffer("teacher_VH", centered_VH, persistent=False)
        self.register_buffer("zipf_V1", zipf_V[:, None] - 4, persistent=False)
        principal_axes_HH = torch.linalg.eigh(centered_VH.T @ centered_VH).eigenvectors.flip(1)
        self.axes = nn.Parameter(functional.pad(principal_axes_HH, (0, dimensions))[:, :dimensions].clone())
        self.weight_mlp = nn.Sequential(nn.Linear(teacher_VH.shape[1] + 1, 32), nn.ReLU(), nn.Linear(32, 1))
        nn.init.zeros_(self.weight_mlp[-1].weight)  # type: ignore[arg-type]

    def forward(self, word_ids_N: Tensor) -> Tensor:
        unique_ids, inverse = word_ids_N.unique(return_inverse=True)
        teacher_NH, zipf_N1 = self.teacher_VH[unique_ids], self.zipf_V1[unique_ids]
        # Frequent words have a lower weight in a sentence. `weight_mlp` learns a residual to that prior.
        residual_N1 = self.weight_mlp(torch.cat([4 * teacher_NH, zipf_N1], -1)).float()
        weight_N1 = 2 * (residual_N1 - 0.8 * (zipf_N1 - 0.5).relu()).sigmoid()
        return (weight_N1 * functional.normalize((teacher_NH @ self.axes).float(), dim=-1))[inverse]


class ContextPhase(TrainingPhase):
    name = "context"
    metric_name = "agreement with the teacher"

    def __init__(self, network: PairsNetwork, embedding: nn.Module, corpus: NoisyCorpus, teacher_NH: Tensor) -> None:
        """`teacher_NH` has the targets for the first N lines of `corpus`. Other lines skip the similarity loss."""
        context_modules = network.fusion, network.detector, network.reranker, network.modulator
        self.trainable = nn.ModuleList([embedding, *context_modules])
        self._network, self._corpus, self._teacher_NH = network, corpus, teacher_NH
        # Only clean lines train `embedding`. Noisy lines would pull the vectors of confusable words together.
        self._clean_encoder = TrainingEncoder(network, corpus, embedding)
        self._noisy_encoder = TrainingEncoder(network, corpus, torch.no_grad()(embedding.forward))
        self._validation_size = min(_MAX_VALIDATION_LINES, len(teacher_NH) // 5)

    def get_parameter_groups(self, learning_rate: float) -> list[dict[str, Any]]:
        # The embedding and the fusion are well initialized, so their learning rates are lower.
        return create_parameter_groups(self.trainable, learning_rate, (0.3, 0.3, 2, 2, 1))

    # Batch shapes vary, and a CPU caches a bfloat16 kernel for each shape, which is slower and uses 1 GB more memory.
    @torch.autocast("cpu", enabled=False)
    def compute_loss(self, rng: Generator) -> Tensor:
        teacher_rows = rng.integers(self._validation_size, len(self._teacher_NH), _BATCH_SIZE)
        detector_rows = rng.integers(self._validation_size, len(self._corpus), _BATCH_SIZE)
        batch = self._corpus.sample_batch(np.append(teacher_rows, detector_rows), rng, _BATCH_SIZE)
        output = self._noisy_encoder.encode_batch(batch)
        clean_TD = self._clean_encoder.embed_tokens(batch.intended, batch)
        is_error_T = self._network.to_tensor(batch.typed != batch.intended)
        distances_T = (output.vectors - clean_TD.detach()).square().sum(-1)
        word_loss = (distances_T * is_error_T).sum() / is_error_T.sum().clamp(min=1)
        if isinstance(experts := self._network.modulator.feed_forward, ExpertLayer):
            experts.record_losses(distances_T[output.modulated_indices])
        students = (self._pool_lines(vectors, batch, 2 * _BATCH_SIZE) for vectors in (clean_TD, output.vectors))
        teacher_NH = self._teacher_NH[teacher_rows]
        line_loss = sum(_compute_similarity_loss(student_ND[:_BATCH_SIZE], teacher_NH) for student_ND in students)
        return line_loss + _WORD_LOSS_WEIGHT * word_loss + compute_detector_loss(output, clean_TD.detach(), batch, rng)

    def compute_validation_score(self) -> float:
        """The correlation between the student's and the teacher's similarities of all pairs of validation lines."""
        line_count = self._validation_size
        batch = self._corpus.sample_batch(np.arange(line_count), np.random.default_rng(0))
        student_ND = self._pool_lines(self._noisy_encoder.encode_batch(batch).vectors, batch, line_count)
        pairs = torch.triu_indices(line_count, line_count, 1).unbind()
        similarities = [(vectors @ vectors.T)[pairs] for vectors in (student_ND, self._teacher_NH[:line_count])]
        return torch.stack(similarities).corrcoef()[0, 1].nan_to_num().item()

    def _pool_lines(self, vectors_TD: Tensor, batch: NoisyBatch, line_count: int) -> Tensor:
        line_index_T = self._network.to_tensor(batch.line_index)
        zeros_ND = vectors_TD.new_zeros(line_count, vectors_TD.shape[1])
        return functional.normalize(zeros_ND.index_add(0, line_index_T, vectors_TD), dim=-1)


def compute_detector_loss(output: EncoderOutput, clean_TD: Tensor, batch: NoisyBatch, rng: Generator) -> Tensor:
    is_error_T = output.error_logit.new_tensor(batch.typed != batch.intended)
    loss = functional.binary_cross_entropy_with_logits(output.error_logit, is_error_T) + 0.3 * output.reranker_loss
    return loss + 0.3 * _compute_prediction_loss(output.predicted_vectors, clean_TD, batch.intended, rng)


def _compute_similarity_loss(student_ND: Tensor, teacher_NH: Tensor) -> Tensor:
    """Compares the two similarity matrices, which needs no common vector space and cannot collapse."""
    student_NN, teacher_NN = (student_ND @ student_ND.T).float(), (teacher_NH @ teacher_NH.T).float()
    diagonal_penalty = 99 * torch.eye(len(student_NN), device=student_NN.device)
    log_probabilities = (_SIMILARITY_SCALE * student_NN - diagonal_penalty).log_softmax(1)
    targets = (_SIMILARITY_SCALE * teacher_NN - diagonal_penalty).softmax(1)
    ranking_loss = functional.kl_div(log_probabilities, targets, reduction="batchmean")
    return ranking_loss + 10 * functional.mse_loss(student_NN, teacher_NN)


def _compute_prediction_loss(predicted_TD: Tensor, clean_TD: Tensor, ids: np.ndarray, rng: Generator) -> Tensor:
    """InfoNCE with negatives that are sampled by frequency from the word `ids`, so the dot product estimates a PMI."""
    unit_TD = functional.normalize(clean_TD, dim=-1)
    sampled = rng.integers(len(unit_TD), size=_NEGATIVE_COUNT)
    _, first_indices, counts = np.unique(ids[sampled], return_index=True, return_counts=True)
    negative_TS = (predicted_TD @ unit_TD[sampled[first_indices]].T).float() + predicted_TD.new_tensor(counts).log()
    positive_T = (predicted_TD * unit_TD).sum(-1)
    return (torch.logaddexp(positive_T, negative_TS.logsumexp(1)) - positive_T).mean()
