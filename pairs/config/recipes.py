"""A recipe is a TOML file with the configuration of every stage."""

from importlib import resources
from pathlib import Path

import msgspec

from pairs.config.base import Config
from pairs.config.mining import MineConfig, NegativesConfig, ResourceConfig, ScoreConfig
from pairs.config.rules import NightlyConfig, RulesConfig
from pairs.config.training import EvalConfig, FinetuneConfig, TrainConfig
from pairs.errors import PairsError


class Recipe(Config, frozen=True):
    mine: MineConfig = MineConfig()
    resources: ResourceConfig = ResourceConfig()
    score: ScoreConfig = ScoreConfig()
    negatives: NegativesConfig = NegativesConfig()
    train: TrainConfig = TrainConfig()
    finetune: FinetuneConfig = FinetuneConfig()
    eval: EvalConfig = EvalConfig()
    rules: RulesConfig = RulesConfig()
    nightly: NightlyConfig | None = None  # if set, a run exports rules instead of training


def read_recipe(name: str | Path) -> Recipe:
    """`name` is the name of a built-in recipe, or the path of a TOML file."""
    package_files = resources.files("pairs_pipelines").iterdir()
    files = {file.name.removesuffix(".toml"): file for file in package_files if file.name.endswith(".toml")}
    file = files.get(str(name), Path(name))
    if not file.is_file():
        raise PairsError(f"There is no recipe {str(name)!r}. Name a TOML file, or one of: {', '.join(sorted(files))}.")
    try:
        return msgspec.toml.decode(file.read_text(encoding="utf-8-sig"), type=Recipe)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise PairsError(f"Cannot use the recipe {name}: {error}.") from error
