"""The modules that use a token's context. They are initialized to have no effect, as in a stage 1 model."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pairs.config import NetworkConfig
from pairs.model.context_features import LOGIT_SCALE, TOKEN_FEATURE_COUNT
from pairs.model.layout import DETECTOR_RADIUS, WINDOW_SIZE
from pairs_trainers.experts.layer import ExpertLayer
from pairs_trainers.modules.characters import create_mlp, init_zeros

_NEIGHBOR_SIZE, _HIDDEN_SIZE, _CLASSIFIER_SIZE = 48, 192, 32
_HEAD_COUNT = 4


class ErrorDetector(nn.Module):
    """Predicts each token's vector from its neighbors, and computes p_error from that prediction and `features_TF`."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.neighbor_projection = nn.Linear(config.dimensions + 1, _NEIGHBOR_SIZE)
        self.window = nn.Linear(2 * DETECTOR_RADIUS * _NEIGHBOR_SIZE, _HIDDEN_SIZE)
        self.prediction_head = init_zeros(nn.Linear(_HIDDEN_SIZE, config.dimensions))
        self.residual_mlp = create_mlp(TOKEN_FEATURE_COUNT + 2, _CLASSIFIER_SIZE, 1, zero_output=True)
        self.rare_word_head = nn.Linear(_HIDDEN_SIZE, 1)  # how likely a name or a rare word is in this context

    def forward(self, vectors_TD: Tensor, features_TF: Tensor, neighbors_TR: Tensor) -> tuple[Tensor, Tensor]:
        """The logit of p_error [T], and the predicted vectors [T, D]. A neighbor index of -1 is padding."""
        unit_TD = functional.normalize(vectors_TD, dim=-1)
        projected_TC = self.neighbor_projection(torch.cat([4 * unit_TD, features_TF[:, 2:3]], -1))  # column 2: Zipf
        context_TRC = projected_TC[neighbors_TR.clamp(min=0)] * (neighbors_TR >= 0)[..., None]
        hidden_TC = self.window(context_TRC.flatten(1)).relu()
        predicted_TD = 4 * self.prediction_head(hidden_TC).float()
        score_T1 = (predicted_TD * unit_TD).sum(-1, keepdim=True).detach()
        residual_T1 = self.residual_mlp(torch.cat([features_TF, score_T1 / 3, self.rare_word_head(hidden_TC)], -1))
        return LOGIT_SCALE * (features_TF[:, 0] + residual_T1[:, 0].float()), predicted_TD


class FeedForward(nn.Sequential):
    def __init__(self, size: int, width: int) -> None:
        super().__init__(nn.Linear(size, width), nn.ReLU(), nn.Linear(width, size))

    def forward(self, x_WLD: Tensor, mask_WL: Tensor, is_uncertain_WL: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(x_WLD[is_uncertain_WL])


class Modulator(nn.Module):
    """One transformer layer that computes a residual for each uncertain token's vector, given that it is misspelled."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        size = config.dimensions
        self.position_embedding = nn.Parameter(torch.randn(WINDOW_SIZE, size) * 0.02)
        self.attention_norm, self.feed_forward_norm = nn.LayerNorm(size), nn.LayerNorm(size)
        self.attention = nn.Linear(size, 3 * size)
        self.feed_forward = ExpertLayer(size, config.experts) if config.experts else FeedForward(size, 2 * size)
        self.output_projection = init_zeros(nn.Linear(size, size))

    def forward(self, vectors_WLD: Tensor, mask_WL: Tensor, is_uncertain_WL: Tensor) -> Tensor:
        """Residuals [M, D] for the M uncertain tokens. The other tokens in `mask_WL` serve only as context."""
        x_WLD = self.apply_attention(vectors_WLD, mask_WL)
        output_MD = self.feed_forward(self.feed_forward_norm(x_WLD), mask_WL, is_uncertain_WL)
        return 0.1 * self.output_projection(x_WLD[is_uncertain_WL] + output_MD).float()

    def apply_attention(self, vectors_WLD: Tensor, mask_WL: Tensor) -> Tensor:
        x_WLD = vectors_WLD + self.position_embedding[: vectors_WLD.shape[1]]
        projected = self.attention(self.attention_norm(x_WLD))
        query, key, value = projected.unflatten(-1, (3, _HEAD_COUNT, -1)).permute(2, 0, 3, 1, 4)
        # Not fused, because the fused kernel's backward pass is several times slower on CPUs at this size.
        scores = (query @ key.transpose(2, 3) * key.shape[-1] ** -0.5).masked_fill(~mask_WL[:, None, None], -1e4)
        return 4 * x_WLD + (scores.softmax(-1) @ value).transpose(1, 2).flatten(2)
