"""Routers, which select the experts for each uncertain token."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from pairs.config.experts import ExpertsConfig


class Routing(NamedTuple):
    probabilities_ME: Tensor
    experts_MK: Tensor
    weights_MK: Tensor


class ExpertRouter(nn.Module, ABC):
    def __init__(self, input_size: int, config: ExpertsConfig) -> None:
        super().__init__()
        self.score, self._top_k = nn.Linear(input_size, config.count), config.top_k

    @abstractmethod
    def gather_inputs(self, x_WLD: Tensor, mask_WL: Tensor, is_uncertain_WL: Tensor) -> Tensor:
        """The router's inputs [M, input_size] for the uncertain tokens."""

    def forward(self, x_WLD: Tensor, mask_WL: Tensor, is_uncertain_WL: Tensor) -> Routing:
        # `x_WLD` is detached, or the balance loss would distort the token vectors to equalize the load.
        inputs = self.gather_inputs(x_WLD.detach(), mask_WL, is_uncertain_WL)
        with torch.autocast(inputs.device.type, enabled=False):  # in bfloat16, close scores would tie
            probabilities_ME = self.score(inputs.float()).softmax(-1)
        weights_MK, experts_MK = probabilities_ME.topk(self._top_k)
        if self._top_k > 1:  # a single normalized weight would be constant, and give the router no gradient
            weights_MK = weights_MK / weights_MK.sum(-1, keepdim=True)
        return Routing(probabilities_ME, experts_MK, weights_MK)


class LinearRouter(ExpertRouter):
    def gather_inputs(self, x_WLD: Tensor, mask_WL: Tensor, is_uncertain_WL: Tensor) -> Tensor:
        return x_WLD[is_uncertain_WL]


class NgramRouter(ExpertRouter):
    """A convolution over `config.ngram` tokens, computed only at the uncertain tokens."""

    def __init__(self, dimensions: int, config: ExpertsConfig) -> None:
        super().__init__(config.ngram * dimensions, config)
        self._order = config.ngram

    def gather_inputs(self, x_WLD: Tensor, mask_WL: Tensor, is_uncertain_WL: Tensor) -> Tensor:
        # One-based rows in the flattened windows. Row 0 is padding, also beyond the ends of a window.
        rows_WL = mask_WL * torch.arange(1, mask_WL.numel() + 1, device=mask_WL.device).view_as(mask_WL)
        rows_WLN = functional.pad(rows_WL, (self._order // 2, (self._order - 1) // 2)).unfold(1, self._order, 1)
        rows_MN = rows_WLN[is_uncertain_WL]
        return functional.embedding(rows_MN, functional.pad(x_WLD.flatten(0, 1), (0, 0, 1, 0))).flatten(1)


ROUTERS: dict[str, Callable[[int, ExpertsConfig], ExpertRouter]] = {"linear": LinearRouter, "ngram": NgramRouter}
