"""The differentiable counterpart of `SentenceEncoder`: word ids to contextual vectors, for stages 2 and 3."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pairs.model import context_features, layout
from pairs.model.lexicon import QuantizedVectors
from pairs_trainers.data.noisy_text import NoisyBatch, NoisyCorpus
from pairs_trainers.modules.network import PairsNetwork
from pairs_trainers.phases.loop import get_device

# The fraction of tokens for which the reranker gets another token's predicted vector, to simulate a new domain
_CONTEXT_SHUFFLE_RATE = 0.3  # chosen by hand


class EncoderOutput(NamedTuple):
    vectors: Tensor  # [T, D]
    error_logit: Tensor  # [T] the detector's logit of p_error
    predicted_vectors: Tensor  # [T, D] the detector's prediction of each token from its neighbors
    reranker_loss: Tensor
    modulated_indices: list[int]  # the tokens that the modulator changed, in processing order


class TrainingEncoder:
    def __init__(self, network: PairsNetwork, corpus: NoisyCorpus, embedding: Callable[[Tensor], Tensor]) -> None:
        """`embedding` maps lexicon ids to semantic embeddings."""
        self._network, self._corpus, self._embedding, self._to_tensor = network, corpus, embedding, network.to_tensor
        self._candidate_scores = [network.to_tensor(array) for array in corpus.candidate_scores]

    def embed_words(self, word_ids: np.ndarray) -> Tensor:
        """[T, D] each word's vector without context."""
        unique_ids, inverse = np.unique(word_ids, return_inverse=True)
        known_ids, unknown_ids = np.split(unique_ids, [unique_ids.searchsorted(len(self._corpus.lexicon.words))])
        orthographic, logits, edits, semantic = self._gather_candidates(unknown_ids)
        fused = self._network.fusion(orthographic, logits, edits, semantic[:, :-1], semantic[:, -1])
        return torch.cat([self._embedding(self._to_tensor(known_ids)), fused])[self._to_tensor(inverse)]

    def embed_tokens(self, word_ids: np.ndarray, batch: NoisyBatch) -> Tensor:
        """`embed_words`, except that Han characters get the vectors of `batch.hanzi_mixture`."""
        vectors_TD = self.embed_words(word_ids)
        if batch.hanzi_mixture is None:
            return vectors_TD
        positions, lexicon_ids, weights = map(self._to_tensor, batch.hanzi_mixture)
        weighted_ND = (weights[:, None] * self._embedding(lexicon_ids)).to(vectors_TD.dtype)
        return vectors_TD.index_fill(0, positions.unique(), 0).index_add(0, positions, weighted_ND)

    def encode_batch(self, batch: NoisyBatch) -> EncoderOutput:
        network, corpus, to_tensor = self._network, self._corpus, self._to_tensor
        vectors_TD, features_TF = self.embed_tokens(batch.typed, batch), to_tensor(batch.features)
        neighbors_TR = to_tensor(layout.get_neighbor_indices(batch.line_index))
        error_logit_T, predicted_TD = network.detector(vectors_TD.detach(), features_TF, neighbors_TR)
        is_alphabetic = corpus.is_alphabetic[batch.typed]
        p_error_T = error_logit_T.detach().sigmoid() * to_tensor(is_alphabetic)

        is_detected = (p_error_T >= context_features.MIN_ERROR_PROBABILITY).cpu().numpy()
        positions = np.flatnonzero(corpus.is_suspected[batch.typed] & is_alphabetic | is_detected)
        typed, positions_N = batch.typed[positions], to_tensor(positions)
        orthographic, logits, edits, semantic = self._gather_candidates(typed)
        candidate_ids = corpus.candidate_scores.word_ids[corpus.score_indices[typed]]
        candidate_features = context_features.compute_candidate_features(
            corpus.lexicon, candidate_ids, corpus.lexicon_ids[typed], batch.neighbor_ids[positions]
        )
        is_shuffled = torch.rand(len(typed), device=logits.device) < _CONTEXT_SHUFFLE_RATE * network.reranker.training
        shuffled_N = torch.where(is_shuffled, positions_N.roll(len(typed) // 2), positions_N)
        context = features_TF[positions_N], error_logit_T.detach()[positions_N], predicted_TD.detach()[shuffled_N]
        vectors = vectors_TD.detach().float().cpu().numpy()
        topics = context_features.sum_context_vectors(vectors, batch.line_index, positions)
        logits = network.reranker(logits, edits, to_tensor(candidate_features), semantic, *context, to_tensor(topics))
        reranker_loss = self._compute_reranker_loss(logits, candidate_ids, typed, batch.intended[positions])

        is_suspected = to_tensor(corpus.is_suspected[typed])
        fused = network.fusion(orthographic, logits.detach(), edits, semantic[:, :-1], semantic[:, -1])
        vectors_TD = vectors_TD.index_put((positions_N[is_suspected],), fused[is_suspected].to(vectors_TD.dtype))
        p_error_T[positions_N[is_suspected]] = logits.detach().softmax(1)[is_suspected, :-2].sum(1)
        vectors_TD, modulated_indices = self._modulate_tokens(vectors_TD, p_error_T, batch)
        return EncoderOutput(vectors_TD, error_logit_T, predicted_TD, reranker_loss, modulated_indices)

    def _gather_candidates(self, word_ids: np.ndarray) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Orthographic embeddings, logits, edits, and [N, K + 1, D] semantic embeddings, with the word itself last."""
        rows = self._to_tensor(self._corpus.score_indices[word_ids])
        orthographic, logits, edits, candidate_ids = (tensor[rows] for tensor in self._candidate_scores)
        ids = torch.cat([candidate_ids, self._to_tensor(self._corpus.lexicon_ids[word_ids, None])], 1)
        semantic = self._embedding(ids.flatten().clamp(min=0)).unflatten(0, ids.shape) * (ids >= 0)[..., None]
        return orthographic, logits, edits, semantic

    def _compute_reranker_loss(
        self, logits_NJ: Tensor, candidate_ids: np.ndarray, typed: np.ndarray, intended: np.ndarray
    ) -> Tensor:
        """If the intended word of an error is not among `candidate_ids`, every candidate counts as a target."""
        is_error, is_intended = (typed != intended)[:, None], candidate_ids == intended[:, None]
        is_missed = ~is_intended.any(axis=1, keepdims=True)
        is_target = np.hstack([is_error & (is_intended | is_missed), ~is_error, ~is_error])  # K, as typed, gibberish
        log_likelihood_N = logits_NJ.log_softmax(1).masked_fill(~self._to_tensor(is_target), -1e4).logsumexp(1)
        return -log_likelihood_N.sum() / max(len(typed), 1)

    def _modulate_tokens(self, vectors_TD: Tensor, p_error_T: Tensor, batch: NoisyBatch) -> tuple[Tensor, list[int]]:
        is_uncertain_T = p_error_T >= self._network.config.bypass_below
        delta_TD, modulated_indices = torch.zeros_like(vectors_TD), []
        for indices_WL in map(self._to_tensor, layout.iter_windows(batch.line_index, is_uncertain_T.cpu().numpy())):
            is_uncertain_WL = (indices_WL >= 0) & is_uncertain_T[indices_WL]
            indices_M = indices_WL[is_uncertain_WL]
            delta_TD[indices_M] = self._network.modulator(vectors_TD[indices_WL], indices_WL >= 0, is_uncertain_WL)
            modulated_indices += indices_M.tolist()
        return vectors_TD + p_error_T[:, None] * delta_TD, modulated_indices


@torch.no_grad()
def compute_embedding_table(embedding: Callable[[Tensor], Tensor], word_count: int) -> QuantizedVectors:
    return QuantizedVectors.from_floats(embedding(torch.arange(word_count, device=get_device())).cpu().numpy())
