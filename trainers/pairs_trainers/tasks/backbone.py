"""A pretrained transformer encoder (the backbone), with the pairs model as its input layer (the front end).

Uncorrected words keep the backbone's embeddings, so clean text is encoded as in pretraining. A corrected word gets
the embeddings of its correction plus a projection of its front-end vector, which also encodes competing candidates.
"""

from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from pairs.model.model import Model
from pairs.tasks.metadata import TaskMetadata
from pairs_trainers.modules.teacher import load_transformer
from pairs_trainers.phases.loop import TrainingPhase
from pairs_trainers.tasks.corrections import CorrectedText
from pairs_trainers.tasks.datasets import TaskDataset
from pairs_trainers.tasks.task_corpus import TaskCorpus

_BATCH_SIZE = 32
_BUFFER_SIZE = 40 * _BATCH_SIZE  # the number of rows that are corrected in one call and then batched by length


class TokenWindow(NamedTuple):
    """A slice of a text that fits the backbone's maximum sequence length."""

    text_index: int
    token_ids: list[int]
    end_offsets: np.ndarray  # [subword] exclusive end offsets in the text, in characters; zero for special tokens
    correction_vectors: np.ndarray  # [subword, D] zero for uncorrected words


class Backbone(nn.Module):
    def __init__(self, name: str, label_count: int) -> None:
        super().__init__()
        self.tokenizer, self.encoder = load_transformer(name, "backbone")
        self.encoder.get_input_embeddings().requires_grad_(False)  # training would update only the task's words
        # Stored keys: "labels" is the output layer, and "bridge" the projection of the front end's vectors.
        self.head = nn.ParameterDict({"labels": torch.zeros(label_count, self.encoder.config.hidden_size)})
        self.attach_front_end(None)

    def attach_front_end(self, model: Model | None) -> None:
        """Sets `model` as the front end. With `model` None, the input is not corrected (the baseline)."""
        self.model, input_size = model, model.encoder.word_encoder.lexicon.dimensions if model else 1
        self.head["bridge"] = torch.zeros(input_size, self.encoder.get_input_embeddings().embedding_dim)
        self.head.to(self.encoder.device)

    @classmethod
    def load(cls, directory: Path, task: TaskMetadata, model: Model | None) -> Self:
        backbone = cls(str(directory / "backbone"), len(task.labels))
        backbone.attach_front_end(model)
        backbone.head.load_state_dict(load_file(directory / "top.safetensors"))
        return backbone.eval()

    def save(self, directory: Path) -> None:
        self.tokenizer.save_pretrained(directory / "backbone")
        self.encoder.save_pretrained(directory / "backbone")
        (directory / "top.safetensors").write_bytes(save(self.head.state_dict()))

    def split_windows(self, texts: list[CorrectedText]) -> list[TokenWindow]:
        max_length = min(self.tokenizer.model_max_length, self.encoder.config.max_position_embeddings - 2)
        options = {"truncation": True, "return_overflowing_tokens": True, "return_offsets_mapping": True}
        encoding, windows = self.tokenizer([text for text, _ in texts], max_length=max_length, **options), []
        for index, text_index in enumerate(encoding["overflow_to_sample_mapping"]):
            end_offsets = np.array(encoding["offset_mapping"][index])[:, 1]
            vectors = np.zeros((len(end_offsets), len(self.head["bridge"])), np.float32)
            for start, end, vector in texts[text_index].span_vectors:
                vectors[(end_offsets > start) & (end_offsets <= end)] = vector
            windows.append(TokenWindow(text_index, encoding["input_ids"][index], end_offsets, vectors))
        return windows

    def encode_windows(self, windows: list[TokenWindow]) -> Tensor:
        """[window, subword, H] the last hidden states, padded with zeros."""
        mask_NL = self._pad_rows([[1] * len(window.token_ids) for window in windows])
        inputs_NLH = self.encoder.get_input_embeddings()(self._pad_rows([window.token_ids for window in windows]))
        corrections_NLD = self._pad_rows([window.correction_vectors for window in windows])
        inputs_NLH = inputs_NLH + corrections_NLD @ self.head["bridge"]
        states_NLH = self.encoder(inputs_embeds=inputs_NLH, attention_mask=mask_NL).last_hidden_state
        return states_NLH.float() * mask_NL[..., None]

    def _pad_rows(self, rows: list[Any]) -> Tensor:
        return nn.utils.rnn.pad_sequence(list(map(torch.tensor, rows)), batch_first=True).to(self.encoder.device)


def batch_by_length(lengths: list[int]) -> list[np.ndarray]:
    """Batches of indices into `lengths`, sorted by length to minimize padding."""
    return np.split(np.argsort(lengths, kind="stable"), range(_BATCH_SIZE, len(lengths), _BATCH_SIZE))


class BackbonePhase[B: Backbone, D: TaskDataset](TrainingPhase):
    name, batch_size = "backbone", _BATCH_SIZE
    head_lr_factor: float  # the new parameters' learning rate divided by `encoder_learning_rate`; chosen by hand

    def __init__(self, backbone: B, corpus: TaskCorpus[D], encoder_learning_rate: float) -> None:
        self.trainable = self._backbone = backbone
        self._corpus, self._dataset, self._encoder_rate = corpus, corpus.dataset, encoder_learning_rate
        self._row_queue = np.zeros(0, np.int64)
        self._losses: Iterator[Tensor] = iter(())

    @abstractmethod
    def iter_losses(self, rows: np.ndarray, rng: np.random.Generator) -> Iterator[Tensor]:
        """Splits `rows` into batches, and lazily computes the loss of each batch."""

    def compute_loss(self, rng: np.random.Generator) -> Tensor:
        while (loss := next(self._losses, None)) is None:
            while len(self._row_queue) < _BUFFER_SIZE:
                self._row_queue = np.append(self._row_queue, rng.permutation(self._dataset.train_rows))
            rows, self._row_queue = np.split(self._row_queue, [_BUFFER_SIZE])
            self._losses = self.iter_losses(rows, rng)
        return loss

    def get_parameter_groups(self, learning_rate: float) -> list[dict[str, Any]]:
        encoder = [parameter for parameter in self._backbone.encoder.parameters() if parameter.requires_grad]
        head = [parameter for name, parameter in self.trainable.named_parameters() if "encoder." not in name]
        head_rate = self.head_lr_factor * self._encoder_rate
        return [{"params": encoder, "lr": self._encoder_rate}, {"params": head, "lr": head_rate}]
