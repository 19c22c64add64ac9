"""Run time and memory at scale: `mine` on 300 MB and 3 GB, and `negatives` and the data loader on 2.3M pairs."""

import shutil
import sys
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import data
from benchmarks.mining_speed import generate_large_log
from benchmarks.report import print_table
from benchmarks.timing import PAIRS_EXECUTABLE, measure_process
from pairs.languages import WORD_LANGUAGE
from pairs.text import letters

_MEMORY_BUDGET = "2GB"
_PAIR_COUNT, _VOCABULARY_SIZE = 2_300_000, 100_000
_LOADER_SCRIPT = """
import sys
from itertools import islice
from pathlib import Path
from pairs.config import TrainConfig
from pairs_trainers.data.training_data import TrainingData
data = TrainingData(Path(sys.argv[1]) / "shards", TrainConfig())
for batch in islice(data.train_split.iter_batches(512, seed=0), len(data.train_split) // 512):
    data.encode_word_pairs(batch)
"""


def main() -> None:
    data.WORK_DIRECTORY.mkdir(parents=True, exist_ok=True)
    measure_mining()
    measure_sharding()


def measure_mining() -> None:
    workdir, rows = data.WORK_DIRECTORY / "scale", {}
    for name, megabytes in (("300 MB", 300), ("3 GB", 3000)):
        shutil.rmtree(workdir, ignore_errors=True)
        log = generate_large_log(megabytes)
        mine_command = (PAIRS_EXECUTABLE, "mine", log, "--memory", _MEMORY_BUDGET, "--workdir", workdir)
        rows[name] = {
            "mine": measure_process(*mine_command),
            "score": measure_process(PAIRS_EXECUTABLE, "score", "--workdir", workdir),
        }
        rows[name]["mine again, adding a 6 MB log"] = measure_process(*mine_command, data.get_log_path("support"))
    print_table(f"Seconds / peak MB, with --memory {_MEMORY_BUDGET}", rows)


def measure_sharding() -> None:
    workdir, pairs_path = data.WORK_DIRECTORY / "scale", data.WORK_DIRECTORY / "synthetic-pairs.tsv"
    shutil.rmtree(workdir, ignore_errors=True)
    if not pairs_path.exists():
        _write_synthetic_pairs(pairs_path)
    steps = {
        "import": measure_process(PAIRS_EXECUTABLE, "import", pairs_path, "--workdir", workdir),
        "negatives": measure_process(PAIRS_EXECUTABLE, "negatives", "--workdir", workdir),
        "the trainer's loader, one pass": measure_process(sys.executable, "-c", _LOADER_SCRIPT, workdir),
    }
    pair_count = pl.scan_parquet(workdir / "shards" / "*" / "*.parquet").select(pl.len()).collect().item()
    print_table("Seconds / peak MB", {f"{pair_count:,} pairs": steps})


def _write_synthetic_pairs(path: Path) -> None:
    """Distinct synthetic misspellings of common words, with one or two edits sampled from the general error model."""
    words = WORD_LANGUAGE.lexicon.filter("trusted", pl.col("word").str.contains("^[a-z]{4,20}$"))
    intended = words.sort("zipf", "word", descending=True)["word"].head(_VOCABULARY_SIZE)
    code_points = letters.to_code_points(intended)
    rng, error_model = np.random.default_rng(0), WORD_LANGUAGE.error_model
    pairs = pl.DataFrame(schema={"misspelled": pl.String, "correct": pl.String})
    while len(pairs) < _PAIR_COUNT:
        single_edits = error_model.sample_errors(code_points, rng)
        for typed in (single_edits, error_model.sample_errors(single_edits, rng)):
            new_pairs = pl.DataFrame({"misspelled": letters.from_code_points(typed), "correct": intended})
            pairs = pl.concat([pairs, new_pairs.filter(pl.col("misspelled").str.contains("^[a-z]+$"))])
        pairs = pairs.filter(pl.col("misspelled") != pl.col("correct")).unique(maintain_order=True)
    pairs.head(_PAIR_COUNT).write_csv(path, separator="\t")
