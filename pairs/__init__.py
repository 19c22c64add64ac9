"""Mine (misspelled, correct) pairs from logs, and train a small model that tolerates misspellings."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reads it once, at import

from pairs.api.mining import explain, import_pairs, mine, negatives, score
from pairs.api.model import evaluate, experts, finetune, index, load, load_index, load_task, run, train
from pairs.api.rules import decide, diff, export, replay, report, review
from pairs.errors import PairsError
from pairs.version import __version__ as __version__

__all__ = [
    "PairsError",
    "decide",
    "diff",
    "evaluate",
    "experts",
    "explain",
    "export",
    "finetune",
    "import_pairs",
    "index",
    "load",
    "load_index",
    "load_task",
    "mine",
    "negatives",
    "replay",
    "report",
    "review",
    "run",
    "score",
    "train",
]
