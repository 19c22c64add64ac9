"""Stage 1, first phase: contrastive training of the spelling encoder on misspellings and their corrections."""

from functools import cached_property

import numpy as np
import polars as pl
import torch
from torch import Tensor
from torch.nn import functional

from pairs.config import TrainConfig
from pairs.model.lexicon import Lexicon, QuantizedVectors
from pairs.spelling.generators.symmetric_delete import SymmetricDeleteIndex
from pairs.spelling.noise import encode_padded
from pairs.text import letters
from pairs_trainers.data.training_data import TrainingData
from pairs_trainers.modules.network import PairsNetwork
from pairs_trainers.modules.spelling_encoder import COSINE_SCALE
from pairs_trainers.phases.loop import TrainingPhase

_BATCH_SIZE = 768  # pairs; chosen by hand, as was the fraction of real pairs
_MAX_REAL_PAIRS = round(0.2 * _BATCH_SIZE)  # per batch; the other pairs have synthetic misspellings


class SpellingPhase(TrainingPhase):
    name = "spelling"
    metric_name = "hit@10"

    def __init__(self, network: PairsNetwork, data: TrainingData, config: TrainConfig) -> None:
        self.trainable = network.spelling_encoder
        self._network, self._data, self._config = network, data, config
        # A small training split gets fewer pairs per batch, or the encoder would memorize the split.
        self._real_batches = data.iter_pair_batches(min(_MAX_REAL_PAIRS, len(data.train_split) // 150))
        # A word that is 10,000 times as frequent is sampled only 25 times as often, so rare words are trained too.
        self._sample_words = data.create_word_sampler(frequency_power=0.35)
        delete_index = SymmetricDeleteIndex(data.code_points, 1)
        neighbors = delete_index.find_neighbors(data.code_points, 1).sort("query", "target")
        self._neighbor_ids = neighbors["target"].to_numpy()
        self._neighbor_offsets = np.searchsorted(neighbors["query"], np.arange(len(data.words) + 1))

    def skip_steps(self, step_count: int) -> None:
        for _ in range(step_count):
            next(self._real_batches)

    def compute_loss(self, rng: np.random.Generator) -> Tensor:
        """The mean cross-entropy of the misspellings over all corrections and hard negatives of the batch."""
        data, real_pairs = self._data, next(self._real_batches)
        word_ids = self._sample_words(_BATCH_SIZE - len(real_pairs), rng)
        negatives = pl.Series([], dtype=pl.String)
        if self._config.hard_negatives:
            neighbor_count = len(word_ids) // 4  # the number of words to replace with in-batch hard negatives
            word_ids[:neighbor_count] = self._sample_neighbors(word_ids[neighbor_count : 2 * neighbor_count], rng)
            negative = pl.col("negatives").list.sample(1, with_replacement=True, seed=int(rng.integers(2**32)))
            negatives = real_pairs.filter(pl.col("negatives").list.len() > 0).select(negative.list.first()).to_series()
        intended = pl.concat([real_pairs["correct"], data.words.gather(word_ids)])
        candidates = pl.concat([intended, negatives]).unique().sort()
        typos = data.error_sampler(data.code_points[word_ids], rng)
        code_points = np.concatenate([encode_padded(real_pairs["misspelled"]), typos, encode_padded(candidates)])
        vectors = self._network.embed_spellings(code_points[:, : letters.get_lengths(code_points).max()])
        logits = COSINE_SCALE * vectors[: len(intended)] @ vectors[len(intended) :].T
        labels = self._network.to_tensor(candidates.search_sorted(intended).cast(int).to_numpy())
        return functional.cross_entropy(logits, labels)

    def compute_validation_score(self) -> float:
        typed, intended = self._data.validation_pairs
        lexicon = EmbeddedLexicon(self._network, self._data)
        ids_NK, _ = lexicon.retrieve_candidates(self._network.embed_spellings(typed), 10)
        return float((ids_NK.cpu().numpy() == intended[:, None]).any(axis=1).mean())

    def _sample_neighbors(self, word_ids: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """For each of `word_ids`, a random lexicon id within edit distance 1, which may be the same id."""
        return self._neighbor_ids[rng.integers(self._neighbor_offsets[word_ids], self._neighbor_offsets[word_ids + 1])]


class EmbeddedLexicon:
    """The lexicon's orthographic embeddings under the current weights of the spelling encoder."""

    @torch.no_grad()
    def __init__(self, network: PairsNetwork, data: TrainingData) -> None:
        self._retriever, self._data = network.retriever, data
        self.letter_ids = network.encode_letters(data.code_points)
        self.vectors = network.embed_spellings(data.code_points)
        self.zipf = network.to_tensor(data.lexicon["zipf"].to_numpy())

    @cached_property
    def lexicon(self) -> Lexicon:
        """Until stage 2, the semantic embeddings equal the orthographic ones."""
        language, (words, zipf) = self._data.language, self._data.lexicon
        vectors, phonemes = QuantizedVectors.from_floats(self.vectors.cpu().numpy()), language.transcribe_words(words)
        return Lexicon(language, words.to_numpy(), phonemes.to_numpy(), zipf.to_numpy(), vectors, vectors)

    def retrieve_candidates(self, orthographic_ND: Tensor, candidate_count: int) -> tuple[Tensor, Tensor]:
        top_k = torch.tensor([min(candidate_count, len(self.zipf))])
        return self._retriever(orthographic_ND, top_k, self.vectors.T, torch.ones_like(self.zipf), self.zipf)
