"""The configuration of each stage. Each default is defined only in this package."""

# ruff: noqa: F401 (these imports are the package's interface)
from pairs.config.base import DEFAULT_ENCODING, DEFAULT_WORKDIR, Config, override_config
from pairs.config.mining import MineConfig, NegativesConfig, ResourceConfig, ScoreConfig, ScorerName
from pairs.config.training import EvalConfig, FinetuneConfig, NetworkConfig, TrainConfig
