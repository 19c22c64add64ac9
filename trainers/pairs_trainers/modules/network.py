"""`PairsNetwork`, which holds the submodule of each exported graph."""

from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from pairs.config import NetworkConfig
from pairs.model.character_vocabulary import PADDING_ID, CharacterVocabulary
from pairs.model.model import Model
from pairs_trainers.modules.characters import LetterEmbedding
from pairs_trainers.modules.context import ErrorDetector, Modulator
from pairs_trainers.modules.edit_encoder import EditEncoder, EditScorer
from pairs_trainers.modules.fusion import GatedFusion
from pairs_trainers.modules.reranker import ContextReranker
from pairs_trainers.modules.spelling_encoder import CandidateRetriever, SpellingEncoder
from pairs_trainers.phases.loop import get_device
from pairs_trainers.stored_weights import from_stored_keys, save_float16

_BUCKET_SIZE = 512  # the number of words of similar length that are padded together


class PairsNetwork(nn.Module):
    def __init__(self, vocabulary: CharacterVocabulary, config: NetworkConfig) -> None:
        super().__init__()
        self.vocabulary, self.config = vocabulary, config
        sizes = len(vocabulary), len(vocabulary.transcriber.outputs)
        self.spelling_encoder = SpellingEncoder(LetterEmbedding(*sizes), config)
        self.retriever = CandidateRetriever()
        self.edit_encoder = EditEncoder(LetterEmbedding(*sizes), config)
        self.edit_scorer = EditScorer()
        self.fusion = GatedFusion(config)
        self.detector = ErrorDetector(config)
        self.reranker = ContextReranker()
        self.modulator = Modulator(config)

    @classmethod
    def load(cls, model: Model) -> Self:
        network = cls(model.encoder.word_encoder.vocabulary, model.metadata.network)
        network.load_state_dict(from_stored_keys(load_file(model.directory / "weights.safetensors"), network))
        return network.to(get_device()).eval()

    def save(self, model_directory: Path) -> None:
        save_float16(self, model_directory / "weights.safetensors")

    def to_tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self.fusion.to_semantic.weight.device)

    def encode_letters(self, code_points: np.ndarray) -> Tensor:
        return self.to_tensor(self.vocabulary.encode_code_points(code_points))

    def embed_spellings(self, code_points: np.ndarray) -> Tensor:
        """The orthographic embeddings of a code point matrix, computed in buckets to minimize padding."""
        ids_NL2 = self.encode_letters(code_points)
        order = (ids_NL2[..., 0] != PADDING_ID).sum(1).argsort(stable=True)
        vectors = [self.spelling_encoder(trim_padding(ids_NL2[rows])) for rows in order.split(_BUCKET_SIZE)]
        return torch.cat(vectors)[order.argsort()]


def trim_padding(ids: Tensor) -> Tensor:
    """Ids [..., L, 2] without the positions that are padding in every word."""
    return ids[..., : max(1, int((ids[..., 0] != PADDING_ID).sum(-1).max())), :]
