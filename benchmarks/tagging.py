"""Entity F1 on clean and misspelled text, and tagger size and speed. Compared runs share data, steps and seed."""

import time
from pathlib import Path

from benchmarks import data, models
from benchmarks.report import print_table
from benchmarks.tasks import MINILM, ensure_task
from pairs.tasks.tag_decoding import compute_entity_f1
from pairs.tasks.tagger import Tagger

BILSTM_RUNS: dict[str, dict[str, object]] = {
    "bilstm": {},
    "bilstm-alone": {"front_end": False, "noise": False},
    "bilstm-with-noise": {"front_end": False},
}
_MINILM_SETTINGS: dict[str, object] = {"backbone": MINILM, "backbone_epochs": 2}
MINILM_RUNS = {"minilm": _MINILM_SETTINGS, "minilm-alone": _MINILM_SETTINGS | BILSTM_RUNS["bilstm-alone"]}


def main() -> None:
    compare_taggers(models.ensure_model(), "bc5cdr", BILSTM_RUNS | MINILM_RUNS)
    compare_taggers(models.ensure_chinese_model(), "zh_cmedqaner", BILSTM_RUNS)


def compare_taggers(workdir: Path, dataset_name: str, runs: dict[str, dict[str, object]]) -> None:
    directories = {name: ensure_task(workdir, dataset_name, name, **settings) for name, settings in runs.items()}
    print_table(dataset_name, {name: _evaluate_tagger(path, dataset_name) for name, path in directories.items()})


def _evaluate_tagger(task_directory: Path, dataset_name: str) -> dict[str, float]:
    tagger, f1, seconds, sentence_count = Tagger(task_directory), {}, 0.0, 0
    tagger.predict([["warmming", "up"]])  # loads the graphs, including those that only a misspelling needs
    for split in ("test", "test_typos"):
        table = data.read_dataset(f"tasks/{dataset_name}/{split}")
        tokens, start_time = table["tokens"].to_list(), time.perf_counter()
        tags = tagger.predict(tokens)
        seconds, sentence_count = seconds + time.perf_counter() - start_time, sentence_count + len(table)
        f1[split] = compute_entity_f1(tags, table["tags"].to_list())
    megabytes = sum(path.stat().st_size for path in task_directory.rglob("*")) / 1e6
    f1_drop = f1["test"] - f1["test_typos"]
    return f1 | {"F1 drop": f1_drop, "MB": megabytes, "sentences/s": sentence_count / seconds}
