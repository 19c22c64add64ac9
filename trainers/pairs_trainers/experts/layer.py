"""The expert layer: a feed-forward layer in which each token activates only `top_k` routed experts."""

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from pairs.config.experts import ExpertsConfig
from pairs_trainers.experts import load_balancing
from pairs_trainers.experts.growth import ExpertResizer
from pairs_trainers.experts.routers import ROUTERS, Routing
from pairs_trainers.experts.weights import ExpertWeights
from pairs_trainers.phases.loop import AdaptiveModule

_MAX_RESIZE_FRACTION = 0.7  # growth and replacement end at this schedule fraction, so weights converge; chosen by hand


class ExpertLayer(AdaptiveModule):
    def __init__(self, dimensions: int, config: ExpertsConfig) -> None:
        super().__init__()
        self.config = config
        self.router = ROUTERS[config.router](dimensions, config)
        self.experts = ExpertWeights(dimensions, config)
        self.replacer = load_balancing.IdleExpertReplacer(config)
        self.resizer = ExpertResizer(config, config.growth) if config.growth else None
        # The state of the current batch, which takes one `forward` call per group of windows
        self._routings: list[Routing] = []
        self._losses_M: Tensor | None = None

    def forward(self, x_WLD: Tensor, mask_WL: Tensor, is_uncertain_WL: Tensor) -> Tensor:
        """The outputs [M, D] for the tokens in `is_uncertain_WL`. No other token is routed."""
        routing, x_MD = self.router(x_WLD, mask_WL, is_uncertain_WL), x_WLD[is_uncertain_WL]
        if not self.training:
            return self._apply_experts(x_MD, routing.experts_MK, routing.weights_MK)
        self._routings.append(routing)
        inputs = x_MD, load_balancing.apply_capacity_limit(routing, self.config), routing.weights_MK
        if self.config.checkpointing:
            return checkpoint(self._apply_experts, *inputs, use_reentrant=False)
        return self._apply_experts(*inputs)

    def _apply_experts(self, x_MD: Tensor, experts_MK: Tensor, weights_MK: Tensor) -> Tensor:
        """Runs each expert once on its tokens, and sums the weighted outputs. Index `config.count` outputs zero."""
        expert_count, top_k, order = self.config.count, self.config.top_k, experts_MK.flatten().argsort()
        sorted_tokens = x_MD.index_select(0, order.div(top_k, rounding_mode="trunc"))
        loads = load_balancing.count_expert_loads(experts_MK, expert_count + 1)
        *expert_inputs, dropped = sorted_tokens.split(loads.tolist())
        outputs = self.experts([*expert_inputs, *[x_MD] * self.config.shared])
        routed = torch.cat([*outputs[:expert_count], torch.zeros_like(dropped)])
        inverse_MK = order.scatter(0, order, torch.arange(order.shape[0], device=order.device)).view_as(experts_MK)
        first, *others = (routed.index_select(0, inverse_MK[:, k]) * weights_MK[:, k, None] for k in range(top_k))
        return sum([*others, *outputs[expert_count:]], first)

    def record_losses(self, losses_M: Tensor) -> None:
        """`losses_M` is each routed token's loss, in routing order. Experts grow only in phases that record losses."""
        self._losses_M = losses_M.detach()

    def on_batch_start(self, fraction_done: float) -> None:
        self.router.requires_grad_(fraction_done >= self.config.frozen_router)
        self._routings, self._losses_M = [], None

    def compute_penalty(self) -> Tensor:
        penalty = self.experts.bias.new_zeros(())
        if self._routings:
            routing = Routing(*map(torch.cat, zip(*self._routings, strict=True)))
            penalty = load_balancing.compute_balance_loss(routing, self.config)
        if self.resizer and self._losses_M is not None:
            return penalty + self.resizer.compute_penalty(self.experts)
        return penalty

    def on_batch_end(self, fraction_done: float, optimizer: torch.optim.Optimizer) -> None:
        empty_MK = self.experts.owner.new_zeros(0, self.config.top_k)
        experts_MK = torch.cat([empty_MK, *(routing.experts_MK for routing in self._routings)])
        self._routings = []
        self.replacer.update_loads(experts_MK)
        if self.config.frozen_router <= fraction_done < _MAX_RESIZE_FRACTION:
            self.replacer.replace_idle_expert(self.experts, self.router, optimizer)
        if self.resizer and self._losses_M is not None:
            self.resizer.update_losses(experts_MK, self._losses_M)
            self.resizer.resize_experts(self.experts, optimizer, allow_growth=fraction_done < _MAX_RESIZE_FRACTION)
