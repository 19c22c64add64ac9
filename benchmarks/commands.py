"""Run time of every non-training command, as a subprocess and as a Python call, on tiny and large inputs."""

import shlex
import shutil
import subprocess
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

import polars as pl

import pairs
from benchmarks import data, models
from benchmarks.report import print_table
from benchmarks.timing import PAIRS_EXECUTABLE, time_call
from pairs.sample import write_sample
from pairs.text import tokens

INPUT_SIZES = {"tiny": (300, 3), "large": (300_000, 20_000)}  # (log_line_count, inference_input_count)


def _read_lines(name: str) -> list[str]:
    return Path(name).read_text().splitlines()


# In dependency order. Each call reloads the model from the `served` workdir.
COMMAND_CALLS: dict[str, Callable[[], object]] = {
    "mine log.jsonl --catalog catalog.csv": lambda: pairs.mine("log.jsonl", catalog="catalog.csv"),
    "score": pairs.score,
    "explain recieve": lambda: pairs.explain("recieve"),
    "import known.csv": lambda: pairs.import_pairs("known.csv"),
    "negatives": pairs.negatives,
    "export solr --out rules.txt": lambda: pairs.export("solr", out="rules.txt"),
    "export triplets --out triplets": lambda: pairs.export("triplets", out="triplets"),
    "replay": pairs.replay,
    "replay log.jsonl": lambda: pairs.replay("log.jsonl"),
    "diff rules.txt": lambda: pairs.diff("rules.txt"),
    "review --out sheet.csv": pairs.review,
    "review --reject recieve": lambda: pairs.decide(reject="recieve"),
    "report": pairs.report,
    "suggest --workdir served < words.txt": lambda: pairs.load("served").suggest(_read_lines("words.txt")),
    "correct lines.txt --workdir served": lambda: pairs.load("served").correct(_read_lines("lines.txt")),
    "embed lines.txt --out v.npy --workdir served": lambda: pairs.load("served").embed(_read_lines("lines.txt")),
    "predict lines.txt --workdir served": lambda: pairs.load_task("served").predict(_read_lines("lines.txt")),
    "index catalog.csv --workdir served": lambda: pairs.index("catalog.csv", "served"),
    "search --workdir served < queries.txt": lambda: pairs.load_index("served").search(_read_lines("queries.txt")),
}


def main() -> None:
    workdir = models.ensure_model()
    write_sample(data.WORK_DIRECTORY / "sample")
    pairs.finetune(data.WORK_DIRECTORY / "sample" / "labels.jsonl", workdir, name="sample")
    print_table("Seconds, command / call", time_commands(workdir))


def time_commands(workdir: Path) -> dict[str, dict[str, object]]:
    rows: dict[str, dict[str, object]] = {command.split(" --workdir")[0]: {} for command in COMMAND_CALLS}
    for size, counts in INPUT_SIZES.items():
        with chdir(_write_inputs(data.WORK_DIRECTORY / f"commands-{size}", workdir, *counts)):
            command_times = [time_call(_run_command, command) for command in COMMAND_CALLS]
            for name in ("out", "triplets"):
                shutil.rmtree(name)
            Path("rules.txt").unlink()
            for row, command_seconds, call in zip(rows.values(), command_times, COMMAND_CALLS.values(), strict=True):
                row[size] = f"{command_seconds:.1f} / {time_call(call):.2f}"
    return rows


def _write_inputs(directory: Path, workdir: Path, log_line_count: int, inference_input_count: int) -> Path:
    """Fills `directory` with the model and with input files sampled from all five English logs."""
    shutil.rmtree(directory, ignore_errors=True)
    shutil.copytree(workdir, directory / "served", ignore=shutil.ignore_patterns(".counts", "earlier"))
    texts = pl.concat(data.read_dataset(f"logs/en/{name}").select("text") for name in data.ENGLISH_LOGS)
    texts = texts.sample(log_line_count, shuffle=True, seed=0).with_columns(pl.col("text").str.replace_all(r"\s+", " "))
    texts.write_ndjson(directory / "log.jsonl")
    texts.tail(log_line_count // 3).with_row_index("id").write_csv(directory / "catalog.csv")
    (directory / "known.csv").write_text("misspelled,correct\nrecieve,receive\nbotle,bottle\n")
    lines = texts["text"].head(inference_input_count)
    words = tokens.count_words(texts["text"]).sort("count", "word")["word"]
    queries = lines.head(1 + inference_input_count // 10).str.split(" ").list.head(4).list.join(" ")
    for name, column in {"lines": lines, "words": words.head(inference_input_count), "queries": queries}.items():
        (directory / f"{name}.txt").write_text("".join(f"{text}\n" for text in column))
    return directory


def _run_command(command: str) -> None:
    subprocess.run(f"{shlex.quote(str(PAIRS_EXECUTABLE))} {command}", shell=True, check=True, capture_output=True)
