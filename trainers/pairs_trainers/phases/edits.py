"""Stage 1, second phase: trains the edit encoder to rank the retrieved candidates, and the fusion to combine them."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pairs.config import TrainConfig
from pairs.model.word_encoder import CANDIDATE_POOL_SIZE, compute_distance_features
from pairs.spelling.noise import encode_padded, sample_gibberish
from pairs.text import letters
from pairs.text.edits import align_words
from pairs_trainers.data.training_data import TrainingData
from pairs_trainers.modules.network import PairsNetwork, trim_padding
from pairs_trainers.phases.loop import TrainingPhase
from pairs_trainers.phases.spelling import EmbeddedLexicon

# The composition of a batch, chosen by hand
_TYPO_COUNT = 112
_MAX_REAL_TYPO_COUNT = 32  # with more real typos, the encoder memorizes the real pairs
_LEXICON_WORD_COUNT = 3
_OTHER_WORD_COUNT = 10  # valid words and names outside the lexicon: the class "valid as typed"
_GIBBERISH_COUNT = 3
_TOP_CANDIDATE_COUNT = 6  # per word
_RANDOM_CANDIDATE_COUNT = 4  # per word, sampled from the candidate pool without its top candidates
_CANDIDATE_COUNT = _TOP_CANDIDATE_COUNT + _RANDOM_CANDIDATE_COUNT
_REAL_TARGET_LOGIT_BIAS = 4.0  # in real pairs' rows, added to each correction of `sample_pairs`; chosen by hand


class EditPhase(TrainingPhase):
    name = "edits"
    metric_name = "mean ln P(correction)"

    def __init__(self, network: PairsNetwork, data: TrainingData, config: TrainConfig) -> None:
        self.trainable = nn.ModuleList([network.edit_encoder, network.edit_scorer, network.fusion])
        self._network, self._data, self._config = network, data, config
        self._real_batches = data.iter_pair_batches(min(_MAX_REAL_TYPO_COUNT, len(data.train_split) // 300))
        # The sampler approximates the distribution of misspelled words, so that the encoder learns a matching prior.
        self._sample_words = data.create_word_sampler(frequency_power=0.85, length_power=2)
        self._lexicon = EmbeddedLexicon(network, data)
        target_ids = data.encode_word_pairs(data.sample_pairs())[1]
        self._is_real_target_V = network.to_tensor(np.bincount(target_ids, minlength=len(data.words)) > 0).float()
        self._other_words = data.language.lexical_features.list_other_words(data.words)

    def skip_steps(self, step_count: int) -> None:
        for _ in range(step_count):
            next(self._real_batches)

    def compute_loss(self, rng: np.random.Generator) -> Tensor:
        network, lexicon = self._network, self._lexicon
        typed, intended, real_count = self._sample_batch(rng)
        target_count, no_target_count = len(intended), len(typed) - len(intended)
        features = self._data.language.lexical_features.get_features(letters.from_code_points(typed))
        features[target_count:] *= rng.random((no_target_count, 1)) < 0.7  # many real names are in no word list
        with torch.no_grad():
            orthographic_ND = network.spelling_encoder(trim_padding(network.encode_letters(typed)))
            pool_NP, scores_NP = lexicon.retrieve_candidates(orthographic_ND, CANDIDATE_POOL_SIZE)
        intended_N = network.to_tensor(np.pad(intended, (0, no_target_count), constant_values=-1))  # -1: no correction
        is_intended_NP = pool_NP == intended_N[:, None]
        ranks_NK, importance_NK = _sample_candidates(is_intended_NP)
        ids_NK, candidate_count = pool_NP.gather(1, ranks_NK), ranks_NK.shape[1]
        logits_NJ, edits_NKE = self._score_candidates(typed, features, ids_NK, scores_NP.gather(1, ranks_NK))
        class_sizes = [target_count, _OTHER_WORD_COUNT, _GIBBERISH_COUNT]
        labels_N = network.to_tensor(np.repeat([0, candidate_count, candidate_count + 1], class_sizes))
        # Inserting a correction that retrieval missed would bias the encoder toward unlikely candidates.
        has_label_N = is_intended_NP.any(1) | (labels_N > 0)
        # Real pairs have few distinct corrections. With this bias, the encoder gains nothing by memorizing them.
        bias_NK = importance_NK.log()
        bias_NK[:real_count] += _REAL_TARGET_LOGIT_BIAS * self._is_real_target_V[ids_NK[:real_count]]
        biased_NJ = logits_NJ + functional.pad(bias_NK, (0, 2))
        ranking_loss = functional.cross_entropy(biased_NJ[has_label_N], labels_N[has_label_N])

        candidates = self._data.code_points[ids_NK.flatten().cpu().numpy()]
        edit_counts = align_words(typed.repeat(candidate_count, axis=0), candidates).count_ops(len(candidates))
        edit_loss = functional.smooth_l1_loss(edits_NKE.flatten(0, 1), network.to_tensor(edit_counts).float())

        zeros_ND = 0 * orthographic_ND
        fused_ND = network.fusion(orthographic_ND, logits_NJ.detach(), edits_NKE, lexicon.vectors[ids_NK], zeros_ND)
        clean_ND = torch.cat([lexicon.vectors[network.to_tensor(intended)], orthographic_ND[target_count:]])
        reconstruction_loss = (fused_ND - clean_ND).square().sum(-1).mean()
        return ranking_loss + reconstruction_loss + self._config.edit_loss_weight * edit_loss

    def compute_validation_score(self) -> float:
        network, (typed, intended) = self._network, self._data.validation_pairs
        ids_NK, scores_NK = self._lexicon.retrieve_candidates(network.embed_spellings(typed), _CANDIDATE_COUNT)
        features = self._data.language.lexical_features.get_features(letters.from_code_points(typed))
        logits_NJ, _ = self._score_candidates(typed, features, ids_NK, scores_NK)
        probability_N = (logits_NJ[:, :-2].softmax(1) * (ids_NK == network.to_tensor(intended)[:, None])).sum(1)
        # This metric is less noisy than hit@1. The 0.01 keeps it finite when retrieval misses a correction.
        return (probability_N + 0.01).log().mean().item()

    def _sample_batch(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, int]:
        """Typed code points, intended ids (none for the trailing other words and gibberish), the real pair count."""
        real_typed, real_ids = self._data.encode_word_pairs(next(self._real_batches))
        sampled_ids = self._sample_words(_TYPO_COUNT + _LEXICON_WORD_COUNT - len(real_ids), rng)
        valid_words, intended = np.split(self._data.code_points[sampled_ids], [_LEXICON_WORD_COUNT])
        other_words = encode_padded(self._other_words[rng.integers(len(self._other_words), size=_OTHER_WORD_COUNT)])
        typos = self._data.error_sampler(intended, rng)
        gibberish = sample_gibberish(self._data.language.alphabet, _GIBBERISH_COUNT, rng)
        typed = np.concatenate([real_typed, valid_words, typos, other_words, gibberish])
        return typed, np.concatenate([real_ids, sampled_ids]), len(real_ids)

    def _score_candidates(
        self, typed: np.ndarray, lexical_features: np.ndarray, ids_NK: Tensor, scores_NK: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The outputs of `EditScorer`, computed in buckets of similar length to minimize padding."""
        network, lexicon, letter_ids = self._network, self._lexicon, self._network.vocabulary.encode_code_points(typed)
        words, phonemes = letters.from_code_points(typed), network.vocabulary.decode_phonemes(letter_ids)
        distances = compute_distance_features(words, phonemes, lexicon.lexicon, ids_NK.cpu().numpy())
        letter_ids_NL2, lexical_NF, distances_NKF = map(network.to_tensor, (letter_ids, lexical_features, distances))
        order = (lexicon.letter_ids[ids_NK, :, 0] > 0).sum(2).amax(1).argsort(stable=True)
        outputs = []
        for rows in order.split(64):
            typed_NLC, _, typed_NC = network.edit_encoder(trim_padding(letter_ids_NL2[rows]))
            encodings = network.edit_encoder(trim_padding(lexicon.letter_ids[ids_NK[rows].flatten()]))[1:]
            candidates = [encoding.unflatten(0, (len(rows), -1)) for encoding in encodings]
            candidate_features = distances_NKF[rows], lexicon.zipf[ids_NK[rows]], scores_NK[rows]
            outputs.append(network.edit_scorer(typed_NLC, typed_NC, lexical_NF[rows], *candidates, *candidate_features))
        logits_NJ, edits_NKE = (torch.cat(buckets)[order.argsort()] for buckets in zip(*outputs, strict=True))
        return logits_NJ, edits_NKE


def _sample_candidates(is_intended_NP: Tensor) -> tuple[Tensor, Tensor]:
    """[N, K] ranks among the P candidates, with the intended word first if retrieved, and importance weights."""
    rank_P = torch.arange(is_intended_NP.shape[1], device=is_intended_NP.device)
    random_NP = _TOP_CANDIDATE_COUNT + torch.rand(is_intended_NP.shape, device=rank_P.device)
    keys_NP = torch.where(rank_P < _TOP_CANDIDATE_COUNT, rank_P, random_NP)
    ranks_NK = keys_NP.masked_fill(is_intended_NP, -1).argsort(1)[:, :_CANDIDATE_COUNT]
    is_random_NK = (ranks_NK >= _TOP_CANDIDATE_COUNT) & ~is_intended_NP.gather(1, ranks_NK)
    return ranks_NK, torch.where(is_random_NK, (len(rank_P) - _TOP_CANDIDATE_COUNT) / _RANDOM_CANDIDATE_COUNT, 1.0)
