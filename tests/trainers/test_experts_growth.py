import pytest
import torch
from safetensors.torch import load, save

from pairs.config.experts import ExpertsConfig, GrowthConfig
from pairs_trainers.experts.layer import ExpertLayer
from pairs_trainers.experts.weights import UnitType
from pairs_trainers.phases.loop import TrainingPhase, TrainingSchedule, train_phase

DIMENSIONS, INITIAL_WIDTH, MAX_WIDTH = 16, 4 + 2, 16 + 2  # the widths include 2 adapter units
MASK = torch.ones(64, 1, dtype=torch.bool)


def create_layer(**settings):
    """Routes a token to expert 0 if its first component is positive, and otherwise to expert 1."""
    torch.manual_seed(0)
    defaults = {"start_width": 4, "adapter_rank": 2, "widen_by": 4, "patience": 5, "blend_steps": 4, "cooldown": 10}
    growth = GrowthConfig(**defaults | {"threshold": 1.0, "prune_below": 0} | settings)
    router_settings = {"router": "linear", "frozen_router": 1, "capacity_factor": 2}
    layer = ExpertLayer(
        DIMENSIONS, ExpertsConfig(count=2, top_k=1, shared=0, width=16, growth=growth, **router_settings)
    )
    layer.router.score.weight.data.zero_()[0, 0] = 100
    return layer


class ImbalancedPhase(TrainingPhase):
    """The target is the identity for expert 0, which keeps its loss high, and zero for expert 1."""

    name = metric_name = "imbalanced"

    def __init__(self, layer, interrupt_step=None):
        self.trainable, self.widths, self._interrupt_step = layer, [], interrupt_step

    def compute_loss(self, rng):
        if len(self.widths) == self._interrupt_step:
            raise KeyboardInterrupt
        self.widths.append(self.trainable.experts.widths)
        x = torch.randn(64, DIMENSIONS)
        errors = (self.trainable(x[:, None], MASK, MASK) - x * (x[:, :1] > 0)).square().sum(1)
        self.trainable.record_losses(errors)
        return errors.mean()

    def compute_validation_score(self):
        return 0


def train_and_record_widths(step_count, layer):
    train_phase(phase := ImbalancedPhase(layer), TrainingSchedule(step_count, 0.02, seed=0))
    return torch.tensor(phase.widths)


def test_only_high_loss_expert_grows_with_cooldown_up_to_max_width():
    high_loss_widths, low_loss_widths = train_and_record_widths(80, create_layer()).T
    assert set(low_loss_widths.tolist()) == {INITIAL_WIDTH}
    expected_widths = [INITIAL_WIDTH, INITIAL_WIDTH + 4, INITIAL_WIDTH + 8, MAX_WIDTH]
    assert high_loss_widths.unique_consecutive().tolist() == expected_widths
    first_step, *later_steps = high_loss_widths.diff().nonzero().flatten().tolist()
    assert first_step >= 5 - 1
    assert later_steps == [first_step + 10, first_step + 20]


def test_loss_spikes_cause_no_growth():
    optimizer = torch.optim.AdamW((layer := create_layer()).parameters())
    for _ in range(5):
        for loss in (22.0, *[0.0] * 60):  # the moving average exceeds the threshold for two or three steps
            layer.resizer.update_losses(torch.tensor([[0]]), torch.tensor([loss]))
            layer.resizer.resize_experts(layer.experts, optimizer, allow_growth=True)
    assert layer.experts.widths == [INITIAL_WIDTH, INITIAL_WIDTH]


def test_add_units_preserves_output_and_ramps_up_new_units():
    layer, x = create_layer().eval(), torch.randn(64, 1, DIMENSIONS)
    optimizer, before = torch.optim.AdamW(layer.parameters()), layer(x, MASK, MASK).detach()
    layer.experts.add_units(0, 4, optimizer)
    assert layer.experts.widths == [INITIAL_WIDTH + 4, INITIAL_WIDTH]
    torch.testing.assert_close(layer(x, MASK, MASK), before)

    layer.experts.down.data[layer.experts.kind == UnitType.GROWN] = 1  # simulates a large first update
    deltas = []
    for _ in range(6):
        deltas.append((layer(x, MASK, MASK) - before).sum().item())
        layer.resizer.resize_experts(layer.experts, optimizer, allow_growth=False)
    assert [delta / deltas[-1] for delta in deltas] == pytest.approx([0, 0.25, 0.5, 0.75, 1, 1], abs=1e-4)


def test_adapter_is_linear_map_of_configured_rank():
    weights, x = create_layer().experts, torch.randn(64, DIMENSIONS)
    weights.down.data = torch.randn_like(weights.down) * (weights.kind == UnitType.ADAPTER)[:, None]
    torch.testing.assert_close(weights([x, x])[0], -weights([-x, x])[0])
    assert torch.linalg.matrix_rank(weights([x, x])[0]) == 2


def test_resizing_preserves_optimizer_moments():
    layer = create_layer()
    weights, optimizer = layer.experts, torch.optim.AdamW(layer.parameters())
    ImbalancedPhase(layer).compute_loss(None).backward()
    optimizer.step()
    before = optimizer.state[weights.down]["exp_avg"]
    weights.add_units(0, 4, optimizer)
    assert before.any()
    expected = torch.cat([before[:INITIAL_WIDTH], torch.zeros(4, DIMENSIONS), before[INITIAL_WIDTH:]])
    assert optimizer.state[weights.down]["exp_avg"].equal(expected)
    weights.prune_units(weights.kind == UnitType.GROWN, optimizer)
    assert optimizer.state[weights.down]["exp_avg"].equal(before)


@pytest.mark.parametrize(("l1_weight", "is_kept"), [(0, True), (100, False)])
def test_l1_penalty_prunes_unused_units(l1_weight, is_kept):
    high_loss_widths = train_and_record_widths(80, create_layer(l1_weight=l1_weight, prune_below=0.1))[:, 0]
    assert high_loss_widths.max() > INITIAL_WIDTH
    assert high_loss_widths[-1] == (MAX_WIDTH if is_kept else INITIAL_WIDTH)


def test_resumed_run_matches_uninterrupted_run_during_growth(tmp_path):
    schedule, uninterrupted, resumed = TrainingSchedule(48, 0.02, seed=0), create_layer(), create_layer()
    train_phase(ImbalancedPhase(uninterrupted), schedule)
    with pytest.raises(KeyboardInterrupt):
        train_phase(ImbalancedPhase(create_layer(), interrupt_step=20), schedule, tmp_path / "checkpoint")
    train_phase(phase := ImbalancedPhase(resumed), schedule, tmp_path / "checkpoint")
    assert INITIAL_WIDTH < phase.widths[0][0] < phase.widths[-1][0]
    torch.testing.assert_close(resumed.state_dict(), uninterrupted.state_dict(), rtol=0, atol=0)


def test_load_state_dict_restores_expert_widths():
    train_and_record_widths(30, grown := create_layer())
    (loaded := create_layer()).load_state_dict(load(save(grown.state_dict())))
    x = torch.randn(64, 1, DIMENSIONS)
    assert loaded.experts.widths == grown.experts.widths != [INITIAL_WIDTH, INITIAL_WIDTH]
    assert loaded.eval()(x, MASK, MASK).equal(grown(x, MASK, MASK))
