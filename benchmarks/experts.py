"""Compares mixture-of-experts and dense feed-forward layers in the modulator, at equal training time."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch

import pairs
from benchmarks import data, models
from benchmarks.modulators import ModulatorEvaluator, ModulatorTrainer
from benchmarks.report import print_table
from benchmarks.tasks import create_label_predictor, evaluate_accuracy
from benchmarks.timing import time_call
from pairs.config import FinetuneConfig, TrainConfig
from pairs.config.experts import ExpertsConfig, GrowthConfig
from pairs.model import layout
from pairs.model.model import Model, batch_texts
from pairs.training import finetune_model
from pairs.workdir import Workdir
from pairs_trainers.experts.layer import ExpertLayer
from pairs_trainers.experts.serving import create_serving_modules
from pairs_trainers.export import export_onnx
from pairs_trainers.modules.context import Modulator
from pairs_trainers.modules.teacher import TeacherEncoder

LAYER_CONFIGS: dict[str, ExpertsConfig | int] = {  # an integer is the width of a dense layer
    "dense, width 1": 1,
    "dense": 256,
    "dense, size of 8 experts": 720,
    "dense, size of 32 experts": 2640,
    "8, linear": ExpertsConfig(router="linear"),
    "8, n = 3": ExpertsConfig(),
    "8, n = 5": ExpertsConfig(ngram=5),
    "8, n = 3, growing": ExpertsConfig(growth=GrowthConfig()),
    "32, linear": ExpertsConfig(count=32, router="linear"),
    "32, n = 3": ExpertsConfig(count=32),
    "32, n = 5": ExpertsConfig(count=32, ngram=5),
}
_FINETUNED_LAYERS = ("dense", "8, n = 3")
_TRAINING_SECONDS = 80
_FINETUNE_EPOCHS = 10
_TIMING_ROUNDS = 5


def main() -> None:
    workdir, teacher = models.ensure_model(), TeacherEncoder(TrainConfig().teacher)
    trainer, evaluator = ModulatorTrainer(workdir, teacher), ModulatorEvaluator(workdir, teacher)
    torch.set_num_threads(1)
    paths = {name: data.WORK_DIRECTORY / "experts" / str(index) for index, name in enumerate(LAYER_CONFIGS)}
    runs = {name: trainer.train_modulator(LAYER_CONFIGS[name], _TRAINING_SECONDS, path) for name, path in paths.items()}
    compare_layers({name: (pairs.load(path, threads=1), *runs[name]) for name, path in paths.items()}, evaluator)
    print_table("banking77", {name: evaluate_finetuning(workdir, paths[name]) for name in _FINETUNED_LAYERS})


def compare_layers(runs: dict[str, tuple[Model, Modulator, int]], evaluator: ModulatorEvaluator) -> None:
    rows, workloads = {}, {}
    for name, (model, modulator, step_count) in runs.items():
        rows[name] = {"steps": step_count} | evaluator.evaluate_model(model)
        rows[name]["parameters, total / active"] = _format_parameter_counts(modulator)
        if model.metadata.network.experts:
            rows[name]["min / max load"] = _format_load_range(model.directory, evaluator.lines)
        workloads[name, "layer, words/ms"] = _create_layer_workload(model, modulator, evaluator.lines)
        workloads[name, "embed, lines/s"] = partial(model.embed, evaluator.lines), len(evaluator.lines)
    # The workloads are interleaved, so that variations in machine load affect all of them equally.
    durations = np.median([[time_call(run) for run, _ in workloads.values()] for _ in range(_TIMING_ROUNDS)], axis=0)
    for ((name, column), (_, item_count)), seconds in zip(workloads.items(), durations, strict=True):
        rows[name][column] = f"{item_count / seconds:,.0f}"
    print_table("Layer", rows)


def evaluate_finetuning(workdir: Path, model_directory: Path) -> dict[str, object]:
    task_workdir = model_directory.with_suffix(".tuned")
    shutil.copytree(workdir, task_workdir, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)
    shutil.copytree(model_directory, task_workdir / "model", dirs_exist_ok=True)
    train_file = str(data.DATA_DIRECTORY / "tasks/banking77/train.jsonl.gz")
    finetune_model(FinetuneConfig(file=train_file, name="modulator", epochs=_FINETUNE_EPOCHS), Workdir(task_workdir))
    task_directory = task_workdir / "task-modulator"
    metrics = dict[str, object](evaluate_accuracy(create_label_predictor(task_directory), "banking77"))
    if pairs.load(model_directory).metadata.network.experts:
        texts = data.read_dataset("tasks/banking77/test_typos")["text"].to_list()
        metrics["min / max load"] = _format_load_range(task_directory, texts)
    return metrics


def _format_parameter_counts(modulator: Modulator) -> str:
    """Formats the total and active parameter counts of `modulator.feed_forward`.

    The active count includes the router, the shared experts and `top_k` routed experts of the mean width.
    """
    layer = modulator.feed_forward
    total_count = active_count = sum(parameter.numel() for parameter in layer.parameters())
    if isinstance(layer, ExpertLayer):
        expert_count, parameters_per_unit = layer.config.count, 2 * layer.experts.up.shape[1] + 1
        routed_parameter_count = sum(layer.experts.widths[:expert_count]) * parameters_per_unit
        active_count -= routed_parameter_count * (expert_count - layer.config.top_k) // expert_count
    return f"{total_count / 1000:.0f}k / {active_count / 1000:.0f}k"


def _format_load_range(model_directory: Path, lines: list[str]) -> str:
    loads = [expert.load for expert in pairs.experts(model_directory, texts=lines)]
    return f"{min(loads):.2f} / {max(loads):.2f}"


def _create_layer_workload(model: Model, modulator: Modulator, lines: list[str]) -> tuple[Callable[[], object], float]:
    """Returns (a function that runs the exported feed-forward layer on `lines`, thousands of words per call)."""
    serving_module = create_serving_modules(modulator)["modulator"] if model.metadata.network.experts else modulator
    mask_spec, dimensions = (torch.bool, ("N", "L")), model.metadata.network.dimensions
    input_specs = {"x": (torch.float32, ("N", "L", dimensions)), "is_word": mask_spec, "is_uncertain": mask_spec}
    export_onnx(serving_module.get_submodule("feed_forward"), input_specs, model.directory / "layer.onnx")
    layer, batches = model.encoder.word_encoder.graphs("layer"), []
    for encoded in map(model.encoder.encode_texts, batch_texts(lines)):
        is_uncertain = encoded.p_error >= model.encoder.bypass_below
        for indices in layout.iter_windows(encoded.tokens.line_index, is_uncertain):
            is_word = indices >= 0
            attended = modulator.apply_attention(torch.tensor(encoded.vectors[indices]), torch.tensor(is_word))
            layer_input = modulator.feed_forward_norm(attended)
            batches.append((layer_input.detach().numpy(), is_word, is_word & is_uncertain[indices]))
    return lambda: [layer(*inputs) for inputs in batches], sum(mask.sum() for *_, mask in batches) / 1000
