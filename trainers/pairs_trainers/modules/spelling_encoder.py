"""A character CNN that embeds a word near its misspellings, and retrieval by those orthographic embeddings."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pairs.config import NetworkConfig
from pairs_trainers.modules.characters import LETTER_SIZE, LetterEmbedding, SequenceConv, create_mlp

# These constants were chosen by hand.
COSINE_SCALE = 20.0  # converts a cosine similarity to a logit
_ZIPF_WEIGHT = 1.4  # the logit increase for each factor of ten in frequency
_QUANTIZATION_STEP = 0.3 / 64  # components of a 128-dimensional unit vector rarely exceed 0.3
_BIN_COUNT = 4  # the number of segments of a word that are pooled separately
_HIDDEN_SIZE = 256


class SpellingEncoder(nn.Module):
    def __init__(self, letters: LetterEmbedding, config: NetworkConfig) -> None:
        super().__init__()
        self.letters, size = letters, config.channels
        self.input_conv = SequenceConv(LETTER_SIZE, size, 3)  # width 3 covers widths 1 and 2
        self.residual_convs = nn.ModuleList(SequenceConv(size, size, 3) for _ in range(config.layers - 1))
        pooled_size = _BIN_COUNT * size
        self.head = nn.Sequential(nn.LayerNorm(pooled_size), *create_mlp(pooled_size, _HIDDEN_SIZE, config.dimensions))

    def forward(self, ids_NL2: Tensor) -> Tensor:
        """Unit vectors [N, D]."""
        letters_NLC, mask_NL1 = self.letters(ids_NL2)
        x_NLC = self.input_conv(letters_NLC).relu() * mask_NL1
        for layer in self.residual_convs:
            x_NLC = x_NLC + layer(x_NLC).relu() * mask_NL1
        pooled_NC = (_compute_bin_weights(mask_NL1) @ x_NLC).flatten(1)
        return functional.normalize(self.head(pooled_NC).float(), dim=-1)


def _compute_bin_weights(mask_NL1: Tensor) -> Tensor:
    """[N, bin, L] overlapping triangular windows over each word, so that pooling keeps the letters' order."""
    mask_N1L = mask_NL1.transpose(1, 2).float()
    position_N1L = (mask_N1L.cumsum(-1) - 0.5) / mask_N1L.sum(-1, keepdim=True).clamp(min=1)
    centers = torch.arange(_BIN_COUNT, device=mask_NL1.device)[:, None]
    return (1 - (position_N1L * (_BIN_COUNT - 1) - centers).abs()).relu()


class CandidateRetriever(nn.Module):
    """Retrieves lexicon words by cosine similarity and frequency."""

    def forward(
        self, queries_ND: Tensor, count: Tensor, codes_DV: Tensor, scales_V: Tensor, zipf_V: Tensor
    ) -> tuple[Tensor, Tensor]:
        """[N, count] lexicon ids by descending approximate score, and exact scores. A vector is codes times scale."""
        bias_V = zipf_V * (_ZIPF_WEIGHT / COSINE_SCALE)
        approximate_NV = _approximate_scores(queries_ND, codes_DV, scales_V, bias_V)
        ids_NK = approximate_NV.topk(count.item()).indices  # type: ignore[arg-type]
        cosine_NK = (codes_DV[:, ids_NK].float() * queries_ND.T[..., None]).sum(0) * scales_V[ids_NK]
        return ids_NK, COSINE_SCALE * cosine_NK + _ZIPF_WEIGHT * zipf_V[ids_NK]


def _approximate_scores(queries_ND: Tensor, codes_DV: Tensor, scales_V: Tensor, bias_V: Tensor) -> Tensor:
    """Scores [N, V], in int8 once exported. The scale is fixed, so a word's scores are independent of its batch."""
    if not torch.compiler.is_exporting():
        return torch.addcmul(bias_V, queries_ND @ codes_DV.float(), scales_V)
    # The queries have seven bits, because processors without VNNI add two products in 16 bits.
    quantized_ND = ((queries_ND / _QUANTIZATION_STEP).round() + 64).clamp(0, 127).to(torch.uint8)
    scale, zero_point = torch.tensor(_QUANTIZATION_STEP), torch.tensor(64, dtype=torch.uint8)
    inputs = quantized_ND, codes_DV, scale, scales_V, zero_point, None, bias_V
    shape = quantized_ND.shape[0], codes_DV.shape[1]
    operator = "com.microsoft::MatMulIntegerToFloat"
    return torch.onnx.ops.symbolic(operator, inputs, dtype=torch.float32, shape=shape, version=1)
