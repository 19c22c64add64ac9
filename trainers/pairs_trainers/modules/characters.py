"""Letter embeddings, their skip-gram initialization, and the layers that several modules use."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pairs.model.character_vocabulary import PADDING_ID

CHARACTER_SIZE = 32
PHONEME_SIZE = 16
LETTER_SIZE = CHARACTER_SIZE + PHONEME_SIZE
_MAX_NGRAM_COUNT = 3000  # the skip-gram model predicts only the most frequent n-grams; chosen by hand


class LetterEmbedding(nn.Module):
    """Concatenates a character embedding and a phoneme embedding. Padding is zero, which marks word boundaries."""

    def __init__(self, character_count: int, phoneme_count: int) -> None:
        super().__init__()
        self.characters = nn.Embedding(character_count, CHARACTER_SIZE)
        self.phonetic = nn.Embedding(phoneme_count, PHONEME_SIZE)

    def forward(self, ids_NL2: Tensor) -> tuple[Tensor, Tensor]:
        """Maps (character id, phoneme id) pairs to vectors [N, L, LETTER_SIZE] and a non-padding mask [N, L, 1]."""
        mask_NL1 = ids_NL2[..., :1] != PADDING_ID
        return torch.cat([self.characters(ids_NL2[..., 0]), self.phonetic(ids_NL2[..., 1])], -1) * mask_NL1, mask_NL1


class SequenceConv(nn.Linear):
    """A convolution along the middle axis of [N, L, C]. As one matrix product, it is fast on CPUs in bfloat16."""

    def __init__(self, input_size: int, output_size: int, width: int) -> None:
        super().__init__(input_size * width, output_size)
        self.width = width

    def forward(self, x_NLC: Tensor) -> Tensor:
        padded = functional.pad(x_NLC, (0, 0, self.width // 2, (self.width - 1) // 2))
        shifted = [padded[:, offset : offset + x_NLC.shape[1]] for offset in range(self.width)]
        return super().forward(torch.cat(shifted, -1))


def create_mlp(input_size: int, hidden_size: int, output_size: int, zero_output: bool = False) -> nn.Sequential:
    hidden, output = nn.Linear(input_size, hidden_size), nn.Linear(hidden_size, output_size)
    return nn.Sequential(hidden, nn.ReLU(), init_zeros(output) if zero_output else output)


def init_zeros(layer: nn.Linear) -> nn.Linear:
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def train_skip_gram(ids_NL: np.ndarray, character_count: int) -> Tensor:
    """[character_count, CHARACTER_SIZE] vectors that predict the 1- to 4-grams on either side of each character."""
    padded = np.pad(ids_NL, ((0, 0), (4, 4))).astype(np.int64)
    windows = np.lib.stride_tricks.sliding_window_view(padded, 9, axis=1)[ids_NL != PADDING_ID]
    ngrams = [windows[:, 4 - n : 4] for n in range(1, 5)] + [windows[:, 5 : 5 + n] for n in range(1, 5)]
    keys = [ids @ character_count ** np.arange(ids.shape[1]) * len(ngrams) + index for index, ids in enumerate(ngrams)]
    _, ngram_ids, totals = np.unique(np.concatenate(keys), return_inverse=True, return_counts=True)
    pair_ids = np.tile(windows[:, 4], len(ngrams)) * len(totals) + ngram_ids
    cooccurrences = np.bincount(pair_ids, minlength=character_count * len(totals)).reshape(character_count, -1)
    counts = torch.tensor(cooccurrences[:, np.argsort(-totals, kind="stable")[:_MAX_NGRAM_COUNT]]).float()

    # With so few characters, the full softmax costs less than negative sampling.
    vectors, predictor = nn.Embedding(character_count, CHARACTER_SIZE), nn.Linear(CHARACTER_SIZE, counts.shape[1])
    optimizer = torch.optim.Adam([vectors.weight, *predictor.parameters()], 0.03)
    for _ in range(200):
        optimizer.zero_grad()
        functional.cross_entropy(predictor(vectors.weight), functional.normalize(counts, p=1, dim=1)).backward()
        optimizer.step()
    return functional.layer_norm(vectors.weight.detach(), [CHARACTER_SIZE])
