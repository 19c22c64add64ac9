"""The experts' weights, with a row for each hidden unit, so that experts can differ in width and be resized."""

from collections.abc import Mapping, Sequence
from enum import IntEnum

import torch
from torch import Tensor, nn
from torch.nn import functional

from pairs.config.experts import ExpertsConfig
from pairs_trainers import distributed


class UnitType(IntEnum):
    INITIAL = 0
    ADAPTER = 1  # has no ReLU, so r adapter units are a linear map of rank r
    GROWN = 2


class ExpertWeights(nn.Module):
    """The routed experts, then the shared ones. Rows are sorted by `owner`."""

    up: nn.Parameter  # [U, D]
    bias: nn.Parameter  # [U]
    down: nn.Parameter  # [U, D]
    owner: Tensor  # [U] expert indexes
    kind: Tensor  # [U] `UnitType` values
    blend: Tensor  # [U] output scales, which ramp from 0 to 1 for grown units

    def __init__(self, dimensions: int, config: ExpertsConfig) -> None:
        super().__init__()
        routed_units = shared_units = [UnitType.INITIAL] * config.width
        if growth := config.growth:
            routed_units = [UnitType.INITIAL] * growth.start_width + [UnitType.ADAPTER] * growth.adapter_rank
        experts = [routed_units] * config.count + [shared_units] * config.shared
        owner = torch.tensor([expert for expert, units in enumerate(experts) for _ in units])
        kind = torch.tensor([unit for units in experts for unit in units])
        for name, values in _create_units(owner, kind, dimensions).items():
            if name in ("up", "bias", "down"):
                self.register_parameter(name, nn.Parameter(values))
            else:
                self.register_buffer(name, values)
        self.register_load_state_dict_pre_hook(ExpertWeights._resize_to_state_dict)

    @property
    def widths(self) -> list[int]:
        return self.owner.bincount().tolist()

    def forward(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Applies each expert to its element of `inputs`."""
        slope_U, down_UD = (self.kind == UnitType.ADAPTER).float(), self.down * self.blend[:, None]
        tensors = (tensor.split(self.widths) for tensor in (self.up, self.bias, slope_U, down_UD))
        return [
            functional.prelu(functional.linear(x, up, bias), slope) @ down
            for x, up, bias, slope, down in zip(inputs, *tensors, strict=True)
        ]

    def add_units(self, expert: int, unit_count: int, optimizer: torch.optim.Optimizer) -> None:
        """Adds `unit_count` units with zero output to `expert`."""
        owner_U, kind_U = torch.full([unit_count], expert), torch.full([unit_count], UnitType.GROWN)
        units = distributed.broadcast_object(_create_units(owner_U, kind_U, self.up.shape[1]))
        self._replace_units(torch.ones_like(self.owner, dtype=torch.bool), units, optimizer)

    def prune_units(self, unused_U: Tensor, optimizer: torch.optim.Optimizer) -> None:
        self._replace_units(~unused_U, {name: tensor[:0] for name, tensor in self.state_dict().items()}, optimizer)

    def copy_expert(self, source_expert: int, target_expert: int, optimizer: torch.optim.Optimizer) -> None:
        units = {name: tensor[self.owner == source_expert] for name, tensor in self.state_dict().items()}
        units["owner"].fill_(target_expert)
        self._replace_units(self.owner != target_expert, units, optimizer)

    def _replace_units(self, kept_U: Tensor, units: Mapping[str, Tensor], optimizer: torch.optim.Optimizer) -> None:
        """Keeps the rows in `kept_U` with their optimizer moments, and adds `units` with zero moments."""
        order = torch.cat([self.owner[kept_U], units["owner"].to(self.owner)]).argsort(stable=True)

        def merge_rows(old: Tensor, new: Tensor) -> Tensor:
            return torch.cat([old.detach()[kept_U], new.to(old)])[order]

        for name, tensor in self.state_dict(keep_vars=True).items():
            moments = optimizer.state.get(tensor, {})
            for key in moments.keys() - {"step"}:
                moments[key] = merge_rows(moments[key], torch.zeros_like(units[name]))
            _replace_data(tensor, merge_rows(tensor, units[name]))

    def _resize_to_state_dict(self, state_dict: Mapping[str, Tensor], prefix: str, *_: object) -> None:
        for name, tensor in self.state_dict(keep_vars=True).items():
            _replace_data(tensor, tensor.new_empty(state_dict[prefix + name].shape))


def _create_units(owner_U: Tensor, kind_U: Tensor, dimensions: int) -> dict[str, Tensor]:
    """New units, with the dense layer's initial weight scales. Adapter and grown units have zero output weights."""
    up_UD, down_UD = torch.empty(2, len(owner_U), dimensions).uniform_(-1, 1)
    down_UD = down_UD * (2 * dimensions) ** -0.5 * (kind_U == UnitType.INITIAL)[:, None]
    parameters = {"up": up_UD * dimensions**-0.5, "bias": torch.zeros(len(owner_U)), "down": down_UD}
    return parameters | {"owner": owner_U, "kind": kind_U, "blend": (kind_U != UnitType.GROWN).float()}


def _replace_data(tensor: Tensor, values: Tensor) -> None:
    """Gives `tensor` the data and shape of `values`, and preserves its identity, which the optimizer references."""
    new = nn.Parameter(values, tensor.requires_grad) if isinstance(tensor, nn.Parameter) else values
    torch.utils.swap_tensors(tensor, new)
