import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
import torch
from msgspec.structs import replace
from typer.testing import CliRunner

import pairs
from pairs.cli import app
from pairs.config import override_config
from pairs.config.experts import GrowthConfig
from pairs.config.recipes import read_recipe
from pairs.model.expert_usage import ExpertUsage, NgramUsage, write_expert_plot
from pairs.training import train_model
from pairs.workdir import Workdir
from pairs_trainers.experts.weights import UnitType
from pairs_trainers.modules.network import PairsNetwork

LINES = ["my blendr arived damaged", "x", "teh dog bxd " * 30, "", "wich drill do you recomend"]


@pytest.fixture(scope="module")
def experts_workdir(sharded_workdir, tmp_path_factory):
    """A workdir after a few steps of the `experts` recipe, in which every token is routed and every expert grows."""
    workdir = shutil.copytree(sharded_workdir, tmp_path_factory.mktemp("experts") / "out")
    recipe = read_recipe("experts").train
    growth = GrowthConfig(threshold=0, patience=1, blend_steps=20, cooldown=20)
    network = replace(recipe.network, bypass_below=0, experts=replace(recipe.network.experts, growth=growth))
    steps = {"spelling_steps": 6, "edit_steps": 2, "context_steps": 8}
    config = override_config(recipe, network=network, lexicon_size=500, teacher_lines=200, **steps)
    train_model(config, Workdir(workdir))
    return workdir


def test_grown_network_loads_and_matches_int8_export(experts_workdir):
    model, mask = pairs.load(experts_workdir), torch.arange(9) < torch.tensor([1, 4, 9, 9])[:, None]
    network, inputs = PairsNetwork.load(model).cpu(), (torch.randn(4, 9, 128) / 11, mask, mask & (torch.arange(9) != 2))
    experts = network.modulator.feed_forward.experts
    assert (experts.kind == UnitType.GROWN).sum() == 8 * GrowthConfig().widen_by
    assert model.metadata.parameters == sum(weights.numel() for weights in network.parameters()) <= 1_200_000

    (exported,) = model.encoder.word_encoder.graphs("modulator")(*(tensor.numpy() for tensor in inputs))
    with torch.no_grad():
        expected = network.modulator(*inputs).numpy()
        experts.down[experts.kind == UnitType.ADAPTER] = 0
        without_adapters = network.modulator(*inputs).numpy()
    assert np.abs(exported - expected).max() < np.abs(without_adapters - expected).max() / 3


def test_export_quantizes_experts_but_not_router(experts_workdir):
    graph = onnx.load(experts_workdir / "model" / "modulator.onnx").graph
    initializers = {weights.name: weights for weights in graph.initializer}
    assert initializers["feed_forward.experts.codes"].data_type == onnx.TensorProto.INT8
    assert initializers["feed_forward.router.score.weight.half"].data_type == onnx.TensorProto.FLOAT16


def test_embedding_is_independent_of_batch(experts_workdir):
    model = pairs.load(experts_workdir)
    unbatched = np.concatenate([model.embed([line]) for line in LINES])
    assert model.embed(LINES + LINES[:1] * 300)[: len(LINES)] == pytest.approx(unbatched, abs=1e-5)


def test_inference_runs_without_torch(experts_workdir):
    code = "import sys; sys.modules['torch'] = None; import pairs; pairs.load(sys.argv[1]).embed(['my blendr'])"
    assert subprocess.run([sys.executable, "-c", code, experts_workdir], check=False).returncode == 0


def test_finetune_trains_experts_and_preserves_widths(experts_workdir, tmp_path):
    (tmp_path / "rows.csv").write_text("text,label\nrefund please,money\nbroken kettle,damage\n")
    pairs.finetune(tmp_path / "rows.csv", workdir := shutil.copytree(experts_workdir, tmp_path / "out"), minutes=0.01)
    models = pairs.load(experts_workdir), pairs.load(workdir / "task-default")
    before, after = (PairsNetwork.load(model).modulator.feed_forward.experts for model in models)
    assert after.widths == before.widths
    assert not after.up.equal(before.up)
    assert pairs.load_task(workdir).predict(["refund please"])[0].label in {"money", "damage"}


def test_expert_usage_counts_routed_words_and_omits_rare_or_masked_ngrams(experts_workdir):
    lines = [f"{word} garden hose bob@example.org 4111111111111111" for word in ("a", "my", "the", "red", "new")]
    experts = pairs.experts(experts_workdir, texts=lines + ["zanzibar secret"] * 50, top=100)
    assert sum(expert.words for expert in experts) == 2 * (5 * 3 + 2)
    assert np.mean([expert.load for expert in experts]) == pytest.approx(1)
    ngrams = [ngram for expert in experts for ngram in expert.ngrams]
    assert {word.strip("[]") for ngram in ngrams for word in ngram.text.split()} == {"garden", "hose", "_"}
    assert all(ngram.lines == 5 and sum(ngram.shares) == pytest.approx(2) for ngram in ngrams)


def test_experts_command_prints_table_and_overwrites_only_generated_plot(experts_workdir, tmp_path):
    (text_path := tmp_path / "lines.txt").write_text("\r\n".join(2 * LINES), encoding="utf-8-sig", newline="")
    plot_path = tmp_path / "plot.svg"
    arguments = ["experts", "--workdir", str(experts_workdir), "--text", str(text_path), "--plot", str(plot_path)]
    first_rows, second_rows = (CliRunner().invoke(app, arguments).stdout.splitlines() for _ in range(2))
    assert first_rows == second_rows
    assert [int(row.split()[1]) for row in first_rows[1:]] == [
        expert.words for expert in pairs.experts(experts_workdir, texts=LINES)
    ]
    plot_path.write_text("<svg>user file</svg>")
    assert "not a plot of experts" in str(CliRunner().invoke(app, arguments).exception)
    assert plot_path.read_text() == "<svg>user file</svg>"


def test_plot_escapes_markup_in_ngrams(tmp_path):
    write_expert_plot([ExpertUsage(1, 1.0, [NgramUsage("<b>&[x]", 5, [1.0])])], tmp_path / "plot.svg")
    assert "<b>&[x]" in ElementTree.parse(tmp_path / "plot.svg").getroot().itertext()


def test_experts_rejects_dense_model_and_texts_without_words(trained_workdir, experts_workdir):
    with pytest.raises(pairs.PairsError, match="has no experts"):
        pairs.experts(trained_workdir)
    with pytest.raises(pairs.PairsError, match="reached the experts"):
        pairs.experts(experts_workdir, texts=["", "42"])


@pytest.mark.parametrize(
    ("setting", "message"),
    [("top_k = 9", "top_k is 9"), ("growth.start_width = 99", "start_width is 99"), ("router = 'x'", "router")],
)
def test_invalid_setting_is_named_in_error(tmp_path, setting, message):
    (tmp_path / "recipe.toml").write_text(f"[train.network.experts]\n{setting}\n")
    with pytest.raises(pairs.PairsError, match=message):
        read_recipe(tmp_path / "recipe.toml")
