import numpy as np
import polars as pl
import pytest
import torch
from msgspec.structs import replace
from rapidfuzz.distance import OSA

import pairs
from pairs.config import TrainConfig
from pairs.languages import WORD_LANGUAGE
from pairs.model.sentence_encoder import SentenceEncoder
from pairs.model.word_encoder import WordEncoder
from pairs.spelling.noise import ContextualErrorSampler, encode_padded
from pairs.text import letters
from pairs_trainers.data.training_data import TrainingData
from pairs_trainers.modules.edit_encoder import _sum_alignment_weights
from pairs_trainers.modules.network import PairsNetwork
from pairs_trainers.phases.loop import TrainingPhase, TrainingSchedule, train_phase
from pairs_trainers.phases.spelling import SpellingPhase
from pairs_trainers.stored_weights import to_stored_keys

SMALL_CONFIG = TrainConfig(lexicon_size=500, spelling_steps=6, edit_steps=6)


def test_onnx_export_matches_torch_network(model):
    network, exported = PairsNetwork.load(model).cpu(), model.encoder.word_encoder

    def load_torch_graph(name, **constants):
        @torch.no_grad()
        def run_graph(*inputs):
            submodule = to_stored_keys(dict(network.named_children()))[name]
            outputs = submodule(*map(torch.tensor, [*inputs, *constants.values()]))
            return [output.numpy() for output in (outputs if isinstance(outputs, tuple) else [outputs])]

        return run_graph

    lines = ["my blendr arived damaged", "TX-450B for the refrigirator", "electroencefalography " * 60, "teh dog bxd"]
    vectors = model.embed(lines)
    word_encoder = WordEncoder(exported.vocabulary, load_torch_graph, exported.lexicon)
    model.encoder = SentenceEncoder(word_encoder, model.encoder.bypass_below)
    assert model.embed(lines) == pytest.approx(vectors, abs=2e-3)


def test_network_is_within_size_budget(model):
    assert model.metadata.parameters <= 1_200_000
    assert sum(path.stat().st_size for path in model.directory.glob("*.onnx")) <= 4_200_000


def test_alignment_sum_covers_only_monotonic_alignments():
    a, b, c, d = 2.0, 3.0, 5.0, 7.0
    weights = torch.tensor([[a, b], [c, d]])[:, None, None]
    assert _sum_alignment_weights(weights).item() == 1 + a + b + c + d + a * d


def test_contextual_sampler_generalizes_error_pattern():
    intended = ["phone", "photo", "graph", "phase", "alpha", "sphere"] * 50
    typed = [word.replace("ph", "f") for word in intended]
    sampler = ContextualErrorSampler(encode_padded(typed), encode_padded(intended), WORD_LANGUAGE.phoneme_rules)
    misspellings = letters.from_code_points(sampler(encode_padded(["phrase"] * 100), np.random.default_rng(0)))
    assert misspellings.count("frase") > 80


def test_synthetic_errors_are_mostly_within_three_edits(sharded_workdir):
    data = TrainingData(sharded_workdir / "shards", SMALL_CONFIG)
    misspellings = letters.from_code_points(data.error_sampler(data.code_points, np.random.default_rng(0)))
    distances = np.array([OSA.distance(*pair) for pair in zip(misspellings, data.words, strict=True)])
    assert all(misspellings)
    assert ((distances >= 1) & (distances <= 3)).mean() > 0.8


def test_resumed_run_matches_uninterrupted_run(sharded_workdir, tmp_path):
    data = TrainingData(sharded_workdir / "shards", SMALL_CONFIG)

    def train_weights(checkpoint=None, interrupt_step=None):
        torch.manual_seed(0)
        phase, steps = SpellingPhase(PairsNetwork(data.vocabulary, SMALL_CONFIG.network), data, SMALL_CONFIG), []
        compute_loss = phase.compute_loss

        def compute_loss_or_interrupt(rng):
            if len(steps) == interrupt_step:
                raise KeyboardInterrupt
            steps.append(1)
            return compute_loss(rng)

        phase.compute_loss = compute_loss_or_interrupt
        train_phase(phase, TrainingSchedule(6, 1e-3, seed=0), checkpoint)
        return phase.trainable.input_conv.weight, len(steps)

    with pytest.raises(KeyboardInterrupt):
        train_weights(tmp_path / "checkpoint", interrupt_step=4)
    resumed_weights, step_count = train_weights(tmp_path / "checkpoint")
    assert step_count == 2
    assert torch.equal(resumed_weights, train_weights()[0])


class OvershootPhase(TrainingPhase):
    """The loss increases one weight without bound, while the validation score peaks at a weight of 1."""

    name, metric_name = "overshoot", "negative distance"

    def __init__(self):
        self.trainable = torch.nn.Linear(1, 1, bias=False)
        torch.nn.init.zeros_(self.trainable.weight)

    def compute_loss(self, rng):
        return -self.trainable.weight.sum()

    def compute_validation_score(self):
        return -abs(self.trainable.weight.item() - 1)


def test_train_phase_restores_best_weights():
    phase = OvershootPhase()
    curve = [entry["validation"] for entry in train_phase(phase, TrainingSchedule(60, 0.1, seed=0)).curve]
    assert phase.compute_validation_score() == max(curve) > curve[-1] + 1


def test_time_budget_overrides_step_count():
    assert train_phase(OvershootPhase(), TrainingSchedule(1, 0.1, seed=0, max_seconds=0.1)).step > 1


def test_missing_teacher_yields_stage_1_model_and_preserves_existing_model(workdir, tmp_path):
    recipe = tmp_path / "recipe.toml"
    recipe.write_text("[train]\nlexicon_size = 500\nspelling_steps = 20\nedit_steps = 6\n")
    with pytest.raises(pairs.PairsError, match=r"pass --teacher DIR\. Stage 1's model is ready"):
        pairs.train(workdir, recipe=recipe, teacher=tmp_path)
    model = pairs.load(workdir)
    assert model.metadata.teacher is None
    assert model.suggest(["refrigirator"])[0][0].text == "refrigerator"
    with pytest.raises(pairs.PairsError, match="is unchanged"):
        pairs.train(workdir, recipe=recipe, teacher=tmp_path)


def test_lexicon_includes_log_brands_and_excludes_mined_typos(sharded_workdir):
    words = set(TrainingData(sharded_workdir / "shards", replace(SMALL_CONFIG, lexicon_size=60_000)).lexicon["word"])
    assert {"kovanti", "wifi", "colour"} <= words
    assert not words & set(pl.read_parquet(sharded_workdir / "pairs.parquet").filter(kind="typo")["misspelled"])
