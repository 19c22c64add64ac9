"""Chinese mining speed, and the accuracy of mined pairs and corrected lines on two labeled datasets."""

import shutil
import subprocess
import time

import polars as pl
from rapidfuzz.distance import Levenshtein

import pairs
from benchmarks import data, metrics
from benchmarks.report import print_table
from benchmarks.timing import PAIRS_EXECUTABLE, measure_process
from pairs.text.kinds import IS_NON_WORD_ERROR

_DATASET_NAMES = ("zh_qspell", "zh_mcsc")
_WORKDIR = data.WORK_DIRECTORY / "chinese"
# `correct` requires a trained model, but corrects Chinese without the network, so training is minimal.
_RECIPE = """
[train]
lexicon_size = 20_000
spelling_steps = 200
edit_steps = 200
character_steps = 1
teacher = ""
"""


def main() -> None:
    datasets = {name: data.read_dataset(f"sentences/{name}") for name in _DATASET_NAMES}
    logs = [pl.read_ndjson(path) for path in data.list_chinese_logs()]
    logs = [table.select("text") for table in (*logs, *datasets.values())]  # the datasets are mined without labels
    speeds = {f"1/{stride} of the lines": measure_mining_speed(logs, stride) for stride in (4, 2, 1)}
    print_table("Mine and score", speeds)
    mined = pl.read_parquet(_WORKDIR / "pairs.parquet")
    print_table("Mined pairs", {name: compute_pair_accuracy(mined, dataset) for name, dataset in datasets.items()})
    (data.WORK_DIRECTORY / "speller.toml").write_text(_RECIPE)
    pairs.negatives(_WORKDIR)
    pairs.train(_WORKDIR, recipe=data.WORK_DIRECTORY / "speller.toml")
    print_table("Whole lines", {name: evaluate_correction(dataset) for name, dataset in datasets.items()})


def measure_mining_speed(logs: list[pl.DataFrame], stride: int) -> dict[str, float]:
    """Mines and scores every `stride`-th line of each log into `_WORKDIR`."""
    shutil.rmtree(_WORKDIR, ignore_errors=True)
    data.WORK_DIRECTORY.mkdir(parents=True, exist_ok=True)
    paths = [data.WORK_DIRECTORY / f"zh-{index}.jsonl" for index in range(len(logs))]
    for path, log in zip(paths, logs, strict=True):
        log.gather_every(stride).write_ndjson(path)
    mining_seconds, peak_megabytes = measure_process(PAIRS_EXECUTABLE, "mine", *paths, "--workdir", _WORKDIR)
    seconds = mining_seconds + measure_process(PAIRS_EXECUTABLE, "score", "--workdir", _WORKDIR)[0]
    return {"lines": sum(map(len, logs)) / stride, "seconds": seconds, "peak MB": peak_megabytes}


def evaluate_correction(dataset: pl.DataFrame) -> dict[str, float]:
    """The throughput includes the startup time of the command."""
    stdin, start_time = "".join(text + "\n" for text in dataset["text"]).encode(), time.monotonic()
    stdout = subprocess.check_output([PAIRS_EXECUTABLE, "correct", "--workdir", _WORKDIR], input=stdin)
    corrected = stdout.decode().split("\n")[:-1]
    throughput = len(dataset) / (time.monotonic() - start_time)
    return {"lines/s": throughput} | compute_line_accuracy(pl.Series(corrected), dataset)


def compute_pair_accuracy(mined: pl.DataFrame, dataset: pl.DataFrame) -> dict[str, float]:
    """A pair is valid if it reduces the edit distance to `correct` in over half of the lines with its misspelling."""
    corrections = mined.filter(IS_NON_WORD_ERROR).select("misspelled", correction="correct")
    matches = pl.col("text").str.extract_many(corrections["misspelled"].implode(), overlapping=True).list.unique()
    occurrences = dataset.with_row_index("line").with_columns(misspelled=matches)
    occurrences = occurrences.explode("misspelled", empty_as_null=False).join(corrections, on="misspelled")
    is_closer = [
        Levenshtein.distance(text.replace(typed, correction), expected) < Levenshtein.distance(text, expected)
        for text, expected, typed, correction in occurrences["text", "correct", "misspelled", "correction"].rows()
    ]
    occurrences = occurrences.with_columns(is_closer=pl.Series(is_closer))
    occurrences = occurrences.with_columns(is_valid=pl.col("is_closer").mean().over("misspelled") > 0.5)
    precision = _compute_fraction(occurrences.unique("misspelled")["is_valid"])
    improved_line_count = occurrences.filter("is_valid", "is_closer")["line"].n_unique()
    recall = improved_line_count / int((dataset["text"] != dataset["correct"]).sum())
    return metrics.compute_f1_metrics(precision, recall)


def compute_line_accuracy(corrected: pl.Series, dataset: pl.DataFrame) -> dict[str, float]:
    is_changed, is_correct = corrected != dataset["text"], corrected == dataset["correct"]
    has_error = dataset["text"] != dataset["correct"]
    precision, recall = (_compute_fraction(is_correct.filter(mask)) for mask in (is_changed, has_error))
    false_positive_rate = _compute_fraction(is_changed.filter(~has_error))
    return metrics.compute_f1_metrics(precision, recall) | {"clean lines changed": false_positive_rate}


def _compute_fraction(mask: pl.Series) -> float:
    return float(mask.to_numpy().mean())
