"""The exported form of a modulator with experts: int8 weights, and a graph that outputs the routing."""

import copy
from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from pairs.model.lexicon import QuantizedVectors
from pairs_trainers.experts.layer import ExpertLayer
from pairs_trainers.experts.weights import ExpertWeights, UnitType
from pairs_trainers.modules.context import Modulator


def create_serving_modules(modulator: Modulator) -> dict[str, nn.Module]:
    """The modules to export, by graph name. Both graphs take the modulator's inputs."""
    modulator = copy.deepcopy(modulator).cpu()
    layer = cast(ExpertLayer, modulator.feed_forward)
    layer.add_module("experts", Int8ExpertWeights(layer.experts))
    return {"modulator": modulator, "router": RoutingGraph(modulator)}


class Int8ExpertWeights(nn.Module):
    """Weight-only quantization with a scale per row, which the runtime dequantizes at load time. Dynamic quantization
    of the inputs would make a token's result depend on its batch."""

    codes: Tensor
    scales: Tensor
    bias: Tensor

    @torch.no_grad()
    def __init__(self, weights: ExpertWeights) -> None:
        super().__init__()
        # x = relu(x) - relu(-x), so an adapter unit becomes two ReLU units, for which the runtime has a kernel.
        rows = torch.cat([torch.arange(len(weights.owner)), (weights.kind == UnitType.ADAPTER).nonzero().flatten()])
        order = weights.owner[rows].argsort(stable=True)
        rows, sign_U1 = rows[order], torch.where(order < len(weights.owner), 1, -1)[:, None]
        up_UD, down_UD = sign_U1 * weights.up[rows], sign_U1 * (weights.down * weights.blend[:, None])[rows]
        codes, scales = QuantizedVectors.from_floats(torch.cat([up_UD, down_UD]).numpy())
        self.register_buffer("codes", torch.tensor(codes))
        self.register_buffer("scales", torch.tensor(127 * scales[:, None]))  # the factor avoids float16 underflow
        self.register_buffer("bias", sign_U1[:, 0] * weights.bias[rows])
        self._widths = weights.owner[rows].bincount().tolist()

    def forward(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        up_UD, down_UD = (self.codes.float() * self.scales / 127).chunk(2)
        tables = (table.split(self._widths) for table in (up_UD, self.bias, down_UD))
        return [functional.linear(x, up, bias).relu() @ down for x, up, bias, down in zip(inputs, *tables, strict=True)]


class RoutingGraph(nn.Module):
    def __init__(self, modulator: Modulator) -> None:
        super().__init__()
        self.modulator = modulator

    def forward(self, vectors_WLD: Tensor, mask_WL: Tensor, is_uncertain_WL: Tensor) -> Tensor:
        """[M, K] the experts of each uncertain token."""
        x_WLD = self.modulator.feed_forward_norm(self.modulator.apply_attention(vectors_WLD, mask_WL))
        return self.modulator.get_submodule("feed_forward.router")(x_WLD, mask_WL, is_uncertain_WL).experts_MK
