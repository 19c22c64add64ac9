"""The pairs model as a task's input layer. Its context modules and the embeddings of the task's words are trained."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from pairs.model.model import Model
from pairs_trainers.data.noisy_text import NoisyBatch
from pairs_trainers.export import LINE_GRAPHS, export_network
from pairs_trainers.modules.network import PairsNetwork
from pairs_trainers.modules.training_encoder import EncoderOutput, TrainingEncoder, compute_embedding_table
from pairs_trainers.phases.context import compute_detector_loss
from pairs_trainers.phases.loop import create_parameter_groups
from pairs_trainers.tasks.task_corpus import TaskCorpus

_RATE_FACTORS = (0.1, 0.5, 0.5, 0.3)  # learning rate multipliers for `context_modules`, in order; chosen by hand


class AdaptationConfig(NamedTuple):
    rate_factor: float = 0.3  # the embedding offsets' learning rate divided by the head's learning rate
    dropout: float = 0  # the probability that a word's offset is dropped, to simulate words unseen in training


class AdaptedEmbedding(nn.Module):
    """A frozen embedding `table`, plus a trainable offset for each of `word_ids`, scaled by the row's norm."""

    def __init__(self, table: Tensor, word_ids: Tensor, dropout: float) -> None:
        super().__init__()
        self.table, self._dropout = nn.Buffer(table, persistent=False), dropout
        self.offset_ids = nn.Buffer(word_ids.new_zeros(len(table)), persistent=False)  # 0: a constant zero offset
        self.offset_ids[word_ids] = torch.arange(1, len(word_ids) + 1, device=word_ids.device)
        zeros = table.new_zeros(len(word_ids) + 1, table.shape[1])
        self.offsets = nn.Embedding.from_pretrained(zeros, freeze=False, padding_idx=0)

    def forward(self, word_ids: Tensor) -> Tensor:
        offset_ids = self.offset_ids[word_ids]
        if self.training and self._dropout:
            offset_ids = offset_ids * (torch.rand(len(word_ids), device=word_ids.device) >= self._dropout)
        return self.table[word_ids] + self.table[word_ids].norm(dim=-1, keepdim=True) * self.offsets(offset_ids)


class FrontEnd:
    def __init__(self, model: Model, corpus: TaskCorpus, adapted_rows: np.ndarray, config: AdaptationConfig) -> None:
        """Only the words that occur in `adapted_rows` get trainable embeddings."""
        self._network = network = PairsNetwork.load(model)
        self.model, self.dimensions, self._lexicon = model, corpus.lexicon.dimensions, corpus.lexicon
        table = network.to_tensor(corpus.lexicon.semantic.dequantize_rows(np.arange(len(corpus.lexicon.words))))
        word_ids = network.to_tensor(corpus.noisy_corpus.find_used_word_ids(adapted_rows))
        self._embedding, self._config = AdaptedEmbedding(table, word_ids, config.dropout), config
        self.encoder = TrainingEncoder(network, corpus.noisy_corpus, self._embedding)
        context_modules = network.fusion, network.detector, network.reranker, network.modulator
        self.trainable = nn.ModuleList([self._embedding, *context_modules])

    def get_parameter_groups(self, learning_rate: float) -> list[dict[str, Any]]:
        return create_parameter_groups(self.trainable, learning_rate, (self._config.rate_factor, *_RATE_FACTORS))

    def compute_loss(self, output: EncoderOutput, batch: NoisyBatch, rng: np.random.Generator) -> Tensor:
        """The auxiliary loss for detecting and correcting spelling errors."""
        return compute_detector_loss(output, self.encoder.embed_words(batch.intended).detach(), batch, rng)

    def save(self, directory: Path) -> None:
        """Overwrites the lexicon, weights and graphs of the model in `directory` with the fine-tuned ones."""
        table = compute_embedding_table(self._embedding, len(self._lexicon.words))
        replace(self._lexicon, semantic=table).save(directory)
        self._network.save(directory)
        export_network(self._network, LINE_GRAPHS, directory)
