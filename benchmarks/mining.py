"""Mining accuracy. Each log is scored by an error model and a ranker that were fitted on the other logs."""

import gzip
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import polars as pl

import pairs
from benchmarks import baselines, data, metrics
from benchmarks.fitting.scorer import FittedScorer, fit_scorer
from benchmarks.report import print_table
from pairs.config import MineConfig, ScoreConfig
from pairs.io.digests import hash_file
from pairs.languages import WORD_LANGUAGE
from pairs.mining.miner import mine_candidates, read_counts
from pairs.scoring.confidence import compute_calibrated_scores, compute_linear_scores
from pairs.scoring.ranker import WEIGHTS_PATH, MlpRanker
from pairs.scoring.scorer import apply_threshold, select_accepted_pairs
from pairs.spelling.error_model import EditErrorModel


def main() -> None:
    accuracy, f1, config, threshold = {}, {}, MineConfig(), ScoreConfig().min_conf
    for name in data.LABELLED_LOGS:
        labels, (error_model, ranker) = data.read_labels(name), fit_without_log(name)
        candidates = mine_candidates(read_counts([data.get_log_path(name)], config), config, error_model).candidates
        scores = compute_calibrated_scores(candidates, ranker)
        mined = select_accepted_pairs(apply_threshold(scores, threshold))
        accuracy[name] = metrics.compute_accuracy(mined, labels) | {
            "calibration error": metrics.compute_calibration_error(select_accepted_pairs(scores), labels),
            "precision by count": metrics.compute_weighted_precision(mined, labels),
        }
        linear = select_accepted_pairs(apply_threshold(compute_linear_scores(candidates), threshold))
        miners = {"pairs": mined, "pairs --scorer linear": linear, **_run_baselines(name, labels["misspelled"])}
        f1[name] = {miner: metrics.compute_accuracy(rows, labels)["F1"] for miner, rows in miners.items()}
    for title, rows in (("Held-out log", accuracy), ("F1", f1)):
        print_table(title, rows | {"mean": pl.DataFrame(list(rows.values())).mean().row(0, named=True)})
    print_table("Negatives", {name: _evaluate_negatives(name) for name in data.LABELLED_LOGS})


def fit_without_log(name: str) -> FittedScorer:
    """Fits on every English log except `name`. The result is cached until the package's ranker weights change."""
    directory = data.WORK_DIRECTORY / f"without-{name}-{hash_file(WEIGHTS_PATH)[:8]}"
    error_model_path, ranker_path = directory / "errors.safetensors", directory / "ranker.safetensors"
    if not ranker_path.exists():
        fitted = fit_scorer([other for other in data.ENGLISH_LOGS if other != name])
        directory.mkdir(parents=True, exist_ok=True)
        fitted.error_model.save(error_model_path)
        fitted.ranker.save(ranker_path)
    return FittedScorer(EditErrorModel.load(WORD_LANGUAGE.alphabet, error_model_path), MlpRanker.load(ranker_path))


@contextmanager
def hold_out_log(name: str) -> Iterator[None]:
    """Replaces the package's error model and ranker with those fitted without the log `name`."""
    error_model, ranker = fit_without_log(name)
    with patch.object(WORD_LANGUAGE, "error_model", error_model), patch.object(MlpRanker, "load", lambda: ranker):
        yield


def run_symspell_script(log: Path) -> dict[str, str]:
    data.WORK_DIRECTORY.mkdir(parents=True, exist_ok=True)
    (path := data.WORK_DIRECTORY / log.stem).write_bytes(gzip.decompress(log.read_bytes()))
    output = subprocess.check_output([sys.executable, data.TOOLS_DIRECTORY / "symspell_script.py", path], text=True)
    return dict(line.split("\t") for line in output.splitlines())


def _run_baselines(log_name: str, words: pl.Series) -> dict[str, pl.DataFrame]:
    symspell = run_symspell_script(data.get_log_path(log_name))
    results = {"SymSpell script": symspell, "codespell": baselines.read_codespell_pairs()}
    if baselines.HAS_ASPELL:
        aspell = baselines.correct_with_aspell(words.to_list())
        results["Aspell"] = {word: correct.lower() for word, correct in aspell.items() if correct.lower() != word}
    return {
        baseline: pl.DataFrame({"misspelled": list(corrections), "correct": list(corrections.values()), "kind": "typo"})
        for baseline, corrections in results.items()
    }


def _evaluate_negatives(name: str) -> dict[str, object]:
    workdir = data.WORK_DIRECTORY / f"negatives-{name}"
    pairs.mine(data.get_log_path(name), workdir)
    pairs.score(workdir)
    summary = pairs.negatives(workdir)
    labeled = pl.read_parquet(workdir / "shards" / "*" / "*.parquet").join(data.read_labels(name), on="misspelled")
    false_negative_count = labeled["negatives"].list.set_intersection(labeled["corrections"]).list.len().sum()
    coverage = summary["with_negative"] / summary["pairs"]
    return {"with a negative": coverage, "negatives that are accepted corrections": false_negative_count}
