"""The models that the benchmarks measure, trained when they are first needed."""

from collections.abc import Sequence
from pathlib import Path

import pairs
from benchmarks import data
from pairs.api.runner import run_recipe
from pairs.config.recipes import Recipe, read_recipe
from pairs.workdir import IMPORT, Workdir

BIRKBECK_PATH = data.DATA_DIRECTORY / "words" / "birkbeck_train.tsv"
LOG_PATHS = tuple(map(data.get_log_path, data.ENGLISH_LOGS))


def ensure_model(
    name: str = "default", recipe: Recipe | None = None, logs: Sequence[Path] = LOG_PATHS, use_birkbeck: bool = True
) -> Path:
    """Runs any missing or stale stages of `recipe`, and returns the workdir."""
    workdir = Workdir(data.WORK_DIRECTORY / name)
    if use_birkbeck and not workdir.get_manifest(IMPORT):
        pairs.import_pairs(BIRKBECK_PATH, workdir.path)
    list(run_recipe(recipe or Recipe(), logs, workdir))
    return workdir.path


def ensure_chinese_model() -> Path:
    return ensure_model("zh", read_recipe("chinese"), data.list_chinese_logs(), use_birkbeck=False)
