"""Load balancing: two auxiliary losses, a capacity limit, and the replacement of idle experts."""

import math

import torch
from torch import Tensor, nn, optim

from pairs.config.experts import ExpertsConfig
from pairs_trainers import distributed
from pairs_trainers.experts.routers import ExpertRouter, Routing
from pairs_trainers.experts.weights import ExpertWeights

# Both constants were chosen by hand.
EMA_WEIGHT = 0.05  # the weight of the latest batch in an exponential moving average
_JITTER = 0.1  # the noise on a copied expert's routing weights, relative to their standard deviation


def count_expert_loads(experts_MK: Tensor, expert_count: int) -> Tensor:
    """[expert_count] the number of tokens that are routed to each expert."""
    experts = experts_MK.flatten()
    return experts.new_zeros(expert_count).scatter_add(0, experts, torch.ones_like(experts))


def compute_balance_loss(routing: Routing, config: ExpertsConfig) -> Tensor:
    probability_E = routing.probabilities_ME.mean(0)
    load_E = count_expert_loads(routing.experts_MK, config.count) / routing.experts_MK.numel()
    auxiliary_loss = config.count * (load_E * probability_E).sum()
    # Counts have no gradient, so a straight-through estimator uses the gradient of `probability_E`.
    variance = (load_E + probability_E - probability_E.detach()).var(correction=0)
    variation_loss = config.count * (variance + 1e-12).sqrt()
    return config.auxiliary_weight * auxiliary_loss + config.variation_weight * variation_loss


def apply_capacity_limit(routing: Routing, config: ExpertsConfig) -> Tensor:
    """[M, K] expert indexes, in which an expert's lowest-weight tokens beyond its capacity get `config.count`."""
    experts, weights = routing.experts_MK.flatten(), routing.weights_MK.detach().flatten()
    order = (2 * experts - weights).argsort(stable=True)  # by expert, then by descending weight
    queue_position = order.argsort() - torch.searchsorted(experts[order], experts)
    capacity = math.ceil(config.capacity_factor * len(experts) / config.count)
    return experts.masked_fill(queue_position >= capacity, config.count).view_as(routing.experts_MK)


class IdleExpertReplacer(nn.Module):
    """Tracks each expert's load, and replaces an idle expert with a copy of the expert with the highest load."""

    load: Tensor  # [E] the moving average of each expert's fraction of the M * K token assignments
    steps_until_check: Tensor  # steps until the next check for an idle expert

    def __init__(self, config: ExpertsConfig) -> None:
        super().__init__()
        self._config = config
        self.register_buffer("load", torch.full([config.count], 1 / config.count))
        self.register_buffer("steps_until_check", torch.tensor(config.review_steps))

    def update_loads(self, experts_MK: Tensor) -> None:
        if (loads_E := distributed.all_reduce_sum(count_expert_loads(experts_MK, self._config.count))).any():
            self.load.lerp_(loads_E / loads_E.sum(), EMA_WEIGHT)

    @torch.no_grad()
    def replace_idle_expert(self, experts: ExpertWeights, router: ExpertRouter, optimizer: optim.Optimizer) -> None:
        if self.steps_until_check.sub_(1) > 0:
            return
        self.steps_until_check.fill_(self._config.review_steps)
        idle, busiest = int(self.load.argmin()), int(self.load.argmax())
        if self.load[idle] < self._config.idle_below / self._config.count:
            experts.copy_expert(busiest, idle, optimizer)
            weight, bias = router.score.weight, router.score.bias
            jitter = distributed.broadcast_object(torch.randn(weight.shape[1])).to(weight)
            weight[idle] = weight[busiest] + _JITTER * weight[busiest].std() * jitter
            bias[[idle, busiest]] = bias[busiest] - math.log(2)  # each gets half the original probability
            self.load[[idle, busiest]] = self.load[[idle, busiest]].mean()
