"""A gated CNN over a line, which detects incorrect Han characters and predicts the intended ones. D is the key size."""

import torch
from torch import Tensor, nn

from pairs.config import NetworkConfig
from pairs.model.hanzi import PHONETIC_ID_COUNT, SEPARATOR_ID, HanziVocabulary
from pairs_trainers.modules.characters import SequenceConv

_CHARACTER_SIZE, _PHONETIC_SIZE, _GLYPH_SIZE = 64, 40, 40
_KEY_SIZE = _CHARACTER_SIZE + _PHONETIC_SIZE + _GLYPH_SIZE
_HIDDEN_SIZE, _LAYER_COUNT = 112, 3
_ERROR_LOGIT_OFFSET = 1.0  # errors are rarer at inference than in training; chosen by hand


class HanziEmbedding(nn.Module):
    """Concatenates embeddings of a character's identity, pronunciation and glyph."""

    def __init__(self, vocabulary: HanziVocabulary, config: NetworkConfig) -> None:
        super().__init__()
        channels = _split_channels(torch.tensor(vocabulary.ids))
        character_count, phonetic_count, glyph_count = (int(ids.max()) + 1 for ids in channels)
        self.identity = nn.Embedding(character_count, _CHARACTER_SIZE)
        self.phonetic = nn.Embedding(phonetic_count, _PHONETIC_SIZE, padding_idx=0)
        self.glyph = nn.Embedding(glyph_count, _GLYPH_SIZE, padding_idx=0)
        for table, scale in ((self.identity, 0.1), (self.phonetic, 0.3), (self.glyph, 0.15)):
            table.weight.data *= scale
        self._phonetic_scale, self._glyph_scale = float(config.pinyin), float(config.glyphs)

    def forward(self, ids_TF: Tensor) -> Tensor:
        character_ids, phonetic_ids, glyph_ids = _split_channels(ids_TF)
        phonetic_TC = self._phonetic_scale * self.phonetic(phonetic_ids).sum(1)
        glyph_TC = self._glyph_scale * self.glyph(glyph_ids).sum(1)
        return torch.cat([self.identity(character_ids), phonetic_TC, glyph_TC], -1)


class HanziNetwork(nn.Module):
    def __init__(self, vocabulary: HanziVocabulary, config: NetworkConfig) -> None:
        super().__init__()
        self.key_embedding = HanziEmbedding(vocabulary, config)
        self.input_conv = SequenceConv(_KEY_SIZE, _HIDDEN_SIZE, 3)
        self.norms = nn.ModuleList(nn.LayerNorm(_HIDDEN_SIZE) for _ in range(_LAYER_COUNT + 1))
        self.convs = nn.ModuleList(SequenceConv(_HIDDEN_SIZE, _HIDDEN_SIZE, 3) for _ in range(_LAYER_COUNT))
        self.gates = nn.ModuleList(nn.Linear(_HIDDEN_SIZE, _HIDDEN_SIZE) for _ in range(_LAYER_COUNT))
        self.error_head = nn.Linear(_HIDDEN_SIZE, 1)
        self.prediction_head = nn.Linear(_HIDDEN_SIZE, _KEY_SIZE + _CHARACTER_SIZE)  # the query and a predicted vector
        # The weight of the typed character's key in the query, which favors characters of similar sound or shape
        self.key_weights = nn.Parameter(torch.tensor([0.0] * _CHARACTER_SIZE + [0.7] * (_PHONETIC_SIZE + _GLYPH_SIZE)))

    def encode_context(self, ids_TF: Tensor, keys_TD: Tensor) -> tuple[Tensor, Tensor]:
        """The logit of p_error [T], and a query [T, D] whose dot product with a key is that character's logit."""
        mask_T1 = ids_TF[:, :1] != SEPARATOR_ID  # masked separators keep adjacent lines independent
        x_TC = self.input_conv((keys_TD * mask_T1)[None])[0]
        for norm, conv, gate in zip(self.norms, self.convs, self.gates, strict=False):
            normalized_TC = norm(x_TC) * mask_T1
            x_TC = x_TC + nn.functional.silu(conv(normalized_TC[None])[0]) * gate(normalized_TC)
        x_TC = self.norms[-1](x_TC)
        queries_TD, predicted_TC = self.prediction_head(x_TC).float().split([_KEY_SIZE, _CHARACTER_SIZE], -1)
        context_score_T = (predicted_TC * keys_TD[:, :_CHARACTER_SIZE]).sum(-1)
        return self.error_head(x_TC)[:, 0].float() - context_score_T, queries_TD + self.key_weights * keys_TD

    def forward(self, ids_TF: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """p_error, the queries and the keys, for the characters of lines that are joined by `SEPARATOR_ID`."""
        keys_TD = self.key_embedding(ids_TF)
        error_logit_T, queries_TD = self.encode_context(ids_TF, keys_TD)
        return (error_logit_T - _ERROR_LOGIT_OFFSET).sigmoid(), queries_TD, keys_TD


def _split_channels(ids_TF: Tensor) -> tuple[Tensor, Tensor, Tensor]:  # (character, phonetic, glyph) ids
    return ids_TF[:, 0], ids_TF[:, 1 : 1 + PHONETIC_ID_COUNT], ids_TF[:, 1 + PHONETIC_ID_COUNT :]
