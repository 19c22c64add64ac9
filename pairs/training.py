"""Imports `pairs_trainers` lazily, because it requires PyTorch."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from pairs.config import FinetuneConfig, TrainConfig
from pairs.errors import PairsError
from pairs.workdir import NEGATIVES, TRAIN, Workdir

_TRAIN_EXTRA_MODULES = ("torch", "onnxscript", "sklearn", "tqdm", "transformers")


def import_trainer(module: str) -> ModuleType:
    if missing := [name for name in _TRAIN_EXTRA_MODULES if find_spec(name) is None]:
        hint = 'In a clone of pairs, run `make install`, or `pip install ".[train]"` for an existing environment.'
        raise PairsError(f"This command requires {', '.join(missing)}, from the `train` extra. {hint}")
    return import_module(f"pairs_trainers.{module}")


def train_model(config: TrainConfig, workdir: Workdir) -> dict[str, Any]:
    workdir.require_stage(NEGATIVES)  # before the slow import
    return import_trainer("train").train_model(config, workdir)


def finetune_model(config: FinetuneConfig, workdir: Workdir) -> dict[str, Any]:
    workdir.require_stage(TRAIN)
    return import_trainer("tasks.finetune").finetune_model(config, workdir)
