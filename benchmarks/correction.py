"""`pairs correct` on real queries and web text, scored per edit."""

import json
import subprocess
import sys
from pathlib import Path

from benchmarks import data, models
from benchmarks.report import print_table
from benchmarks.timing import PAIRS_EXECUTABLE

_DATASETS = ("en_shopping", "en_queries", "en_ewt")


def main() -> None:
    workdir = models.ensure_model()
    print_table("correct", {name: score_dataset(name, workdir) for name in _DATASETS})


def score_dataset(name: str, workdir: Path) -> dict[str, float]:
    typed = "".join(f"{text}\n" for text in data.read_dataset(f"sentences/{name}")["text"]).encode()
    output_path = data.WORK_DIRECTORY / f"{name}.corrected.txt"
    output_path.write_bytes(subprocess.check_output([PAIRS_EXECUTABLE, "correct", "--workdir", workdir], input=typed))
    scorer_path = data.TOOLS_DIRECTORY / "score_corrections.py"
    labels_path = data.DATA_DIRECTORY / "sentences" / f"{name}.jsonl.gz"
    return json.loads(subprocess.check_output([sys.executable, scorer_path, labels_path, output_path]))
