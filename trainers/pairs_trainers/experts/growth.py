"""Adds hidden units to the experts whose loss stays high, and prunes the added units that stay unused."""

import torch
from torch import Tensor, nn

from pairs.config.experts import ExpertsConfig, GrowthConfig
from pairs_trainers import distributed
from pairs_trainers.experts.load_balancing import EMA_WEIGHT, count_expert_loads
from pairs_trainers.experts.weights import ExpertWeights, UnitType


class ExpertResizer(nn.Module):
    # One entry per routed expert.
    loss: Tensor  # the exponential moving average of the loss on the expert's tokens
    high_loss_steps: Tensor  # consecutive steps with `loss` above the threshold, at most `config.patience`
    cooldown_steps: Tensor  # steps until the expert may be resized again

    def __init__(self, experts: ExpertsConfig, config: GrowthConfig) -> None:
        super().__init__()
        self._config, self._max_width = config, experts.width + config.adapter_rank
        for name in ("loss", "high_loss_steps", "cooldown_steps"):
            self.register_buffer(name, torch.zeros(experts.count))

    def compute_penalty(self, weights: ExpertWeights) -> Tensor:
        """`l1_weight` times the sum of each grown unit's mean absolute output weight. It drives unused units to 0."""
        return self._config.l1_weight * weights.down[weights.kind == UnitType.GROWN].abs().mean(1).sum()

    def update_losses(self, experts_MK: Tensor, losses_M: Tensor) -> None:
        losses = losses_M.repeat_interleave(experts_MK.shape[1])
        sums_E = torch.zeros_like(self.loss).index_add(0, experts_MK.flatten(), losses)
        loads_E = count_expert_loads(experts_MK, len(self.loss))
        sums_E, loads_E = distributed.all_reduce_sum(torch.stack([sums_E, loads_E]))
        self.loss.lerp_(torch.where(loads_E > 0, sums_E / loads_E, self.loss), EMA_WEIGHT)
        self.high_loss_steps.add_(1).mul_(self.loss > self._config.threshold).clamp_(max=self._config.patience)

    @torch.no_grad()
    def resize_experts(self, weights: ExpertWeights, optimizer: torch.optim.Optimizer, allow_growth: bool) -> None:
        config = self._config
        weights.blend.add_(1 / config.blend_steps).clamp_(max=1)
        self.cooldown_steps.sub_(1).clamp_(min=0)
        for expert in (self.cooldown_steps == 0).nonzero().flatten().tolist():
            unused_U = self._find_unused_units(weights) & (weights.owner == expert)
            if unused_count := int(unused_U.sum()):
                weights.prune_units(unused_U, optimizer)
                self.cooldown_steps[expert] = config.cooldown
            # An expert does not grow in a step that prunes at least `widen_by / 2` of its units.
            needs_units = self.high_loss_steps[expert] >= config.patience and unused_count < config.widen_by / 2
            if allow_growth and needs_units and (max_new_units := self._max_width - weights.widths[expert]):
                weights.add_units(expert, min(max_new_units, config.widen_by), optimizer)
                self.cooldown_steps[expert] = config.cooldown

    def _find_unused_units(self, weights: ExpertWeights) -> Tensor:
        norm_U = weights.up.norm(dim=1) * weights.down.norm(dim=1)
        is_small_U = norm_U < self._config.prune_below * norm_U[weights.kind == UnitType.INITIAL].mean()
        return is_small_U & (weights.kind == UnitType.GROWN) & (weights.blend == 1)
