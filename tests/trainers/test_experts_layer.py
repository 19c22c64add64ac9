import pytest
import torch
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from pairs.config.experts import ExpertsConfig
from pairs_trainers.experts.layer import ExpertLayer
from pairs_trainers.experts.load_balancing import apply_capacity_limit, compute_balance_loss, count_expert_loads
from pairs_trainers.experts.routers import Routing
from pairs_trainers.phases.loop import TrainingPhase, TrainingSchedule, train_phase

DIMENSIONS = 16


def create_layer(**settings):
    torch.manual_seed(0)
    return ExpertLayer(DIMENSIONS, ExpertsConfig(width=8, **settings)).eval()


def sample_windows():
    """Six windows of increasing length, in which about half of the tokens are uncertain."""
    mask = torch.arange(9) < torch.tensor([1, 2, 4, 6, 8, 9])[:, None]
    is_uncertain = mask & (torch.rand(6, 9) < 0.5)
    is_uncertain[:, 0] = True
    return torch.randn(6, 9, DIMENSIONS), mask, is_uncertain


@pytest.mark.parametrize(
    "settings",
    [{"router": "linear", "shared": 0}, {}, {"ngram": 4, "top_k": 1}, {"count": 32, "top_k": 8, "shared": 2}],
)
def test_sparse_output_matches_dense_reference(settings):
    layer, (x, mask, is_uncertain) = create_layer(**settings), sample_windows()
    config, weights, score = layer.config, layer.experts, layer.router.score
    order = config.ngram if config.router == "ngram" else 1
    padded = functional.pad((x * mask[..., None]).mT, (order // 2, (order - 1) // 2))
    kernel = score.weight.unflatten(1, (order, DIMENSIONS)).mT
    probabilities = functional.conv1d(padded, kernel, score.bias).mT.softmax(-1)
    gates = probabilities * (probabilities >= probabilities.topk(config.top_k).values[..., -1:])
    gates = gates / gates.sum(-1, keepdim=True) if config.top_k > 1 else gates
    unit_gates = functional.pad(gates, (0, config.shared), value=1)[..., weights.owner]
    hidden = (x @ weights.up.T + weights.bias).relu() * unit_gates
    torch.testing.assert_close(layer(x, mask, is_uncertain), (hidden @ weights.down)[is_uncertain])


def test_only_selected_experts_are_computed():
    x, mask, is_uncertain = sample_windows()
    with FlopCounterMode(display=False) as counter:
        create_layer(count=32, router="linear")(x, mask, is_uncertain)
    expert_products, router_products = (2 + 1) * 2 * 8 * DIMENSIONS, 32 * DIMENSIONS
    assert counter.get_total_flops() == 2 * (expert_products + router_products) * is_uncertain.sum()


def test_padding_affects_neither_output_nor_penalty():
    layer, (x, mask, is_uncertain) = create_layer().train(), sample_windows()
    outputs, penalties = [], []
    for padding in (0, 20):
        layer.on_batch_start(1)
        padded = functional.pad(x + padding * ~mask[..., None], (0, 0, 0, padding), value=7)
        outputs.append(layer(padded, *(functional.pad(mask, (0, padding)) for mask in (mask, is_uncertain))))
        penalties.append(layer.compute_penalty())
    assert outputs[0].equal(outputs[1])
    assert penalties[0] == penalties[1] > 0


def test_capacity_limit_applies_only_in_training():
    layer, mask = create_layer(shared=0), torch.ones(40, 1, dtype=torch.bool)
    identical = torch.randn(DIMENSIONS).expand(40, 1, DIMENSIONS)
    torch.testing.assert_close(
        layer(identical, mask, mask), layer(identical[:1], mask[:1], mask[:1]).expand(40, DIMENSIONS)
    )
    assert layer.train()(identical, mask, mask).any(1).sum() == 1.2 * 40 * 2 / 8


def test_capacity_limit_keeps_highest_weight_tokens():
    routing = Routing(None, torch.tensor([[0], [0], [1], [0]]), torch.tensor([[0.9], [0.6], [0.5], [0.7]]))
    assert apply_capacity_limit(routing, ExpertsConfig(count=2, capacity_factor=1)).flatten().tolist() == [0, 2, 1, 0]


def test_balance_losses_match_their_definitions():
    routing = Routing(torch.tensor([[0.6, 0.4]] * 4), torch.tensor([[0], [0], [0], [1]]), None)
    auxiliary = compute_balance_loss(routing, ExpertsConfig(count=2, auxiliary_weight=1, variation_weight=0))
    assert auxiliary == pytest.approx(2 * (0.75 * 0.6 + 0.25 * 0.4))
    assert compute_balance_loss(routing, ExpertsConfig(count=2, auxiliary_weight=0)) == pytest.approx(0.1 * 0.25 / 0.5)


def test_checkpointing_saves_memory_and_preserves_gradients():
    batch, saved_sizes, gradients = sample_windows(), [], []
    for checkpointing in (False, True):
        layer, sizes = create_layer(checkpointing=checkpointing).train(), []
        with torch.autograd.graph.saved_tensors_hooks(lambda x, to=sizes: to.append(x.numel()) or x, lambda x: x):
            output = layer(*batch)
        saved_sizes.append(sum(sizes))
        gradients.append(torch.autograd.grad(output.square().sum(), list(layer.parameters())))
    assert saved_sizes[1] < saved_sizes[0] / 2
    torch.testing.assert_close(*gradients)


def test_autocast_keeps_router_in_float32():
    layer, batch = create_layer(), sample_windows()
    with torch.autocast("cpu", torch.bfloat16):
        probabilities, output = layer.router(*batch).probabilities_ME, layer(*batch)
    assert probabilities.equal(layer.router(*batch).probabilities_ME)
    assert 0 < (output - layer(*batch)).abs().max() < 0.01


class IdentityPhase(TrainingPhase):
    """Learns the identity on similar inputs, so the experts that learn it first attract all tokens."""

    name = metric_name = "identity"

    def __init__(self, layer):
        self.trainable, self._mask = layer, torch.ones(128, 1, dtype=torch.bool)

    def sample_batch(self):
        return 1 + torch.randn(128, 1, DIMENSIONS), self._mask, self._mask

    def compute_loss(self, rng):
        x, *masks = self.sample_batch()
        return 0.01 * functional.mse_loss(self.trainable(x, *masks), x[:, 0])

    def compute_validation_score(self):
        return 0


def train_and_measure_loads(**settings):
    """Each expert's load relative to the mean."""
    no_balancing = {"auxiliary_weight": 0, "variation_weight": 0, "idle_below": 0}
    phase = IdentityPhase(
        layer := create_layer(router="linear", shared=0, capacity_factor=8, **no_balancing | settings)
    )
    train_phase(phase, TrainingSchedule(100, 0.02, seed=0))
    token_counts = sum(count_expert_loads(layer.router(*phase.sample_batch()).experts_MK, 8) for _ in range(10))
    return token_counts / token_counts.float().mean()


def test_routing_collapses_without_balancing():
    loads = train_and_measure_loads()
    assert loads.max() > 2
    assert loads.min() < 0.1


@pytest.mark.parametrize("weight_name", ["auxiliary_weight", "variation_weight"])
def test_either_balance_loss_prevents_collapse(weight_name):
    loads = train_and_measure_loads(**{weight_name: getattr(ExpertsConfig(), weight_name)})
    assert 0.6 < loads.min() <= loads.max() < 1.5


@pytest.mark.parametrize("idle_below", [0, 0.1])
def test_idle_expert_is_replaced_with_copy_of_busiest(idle_below):
    phase = IdentityPhase(layer := create_layer(router="linear", idle_below=idle_below, review_steps=50))
    layer.router.score.bias.data[5] = -50
    train_phase(phase, TrainingSchedule(100, 0.02, seed=0))
    assert (layer.replacer.load[5] > 0.5 / 8) == bool(idle_below)


def test_router_is_frozen_for_initial_steps():
    phase, snapshots = IdentityPhase(layer := create_layer(frozen_router=0.5)), []
    layer.register_forward_pre_hook(
        lambda *_: snapshots.append([layer.router.score.weight.clone(), layer.experts.up.clone()])
    )
    train_phase(phase, TrainingSchedule(10, 0.01, seed=0))
    assert [router.equal(snapshots[0][0]) for router, _ in snapshots] == [True] * 6 + [False] * 4
    assert not snapshots[1][1].equal(snapshots[0][1])
