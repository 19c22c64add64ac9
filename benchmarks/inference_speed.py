"""The speed of `embed` against transformers on the same runtime and threads, and of `suggest` against symspellpy."""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import torch
from symspellpy import Verbosity
from torch import Tensor, nn

import pairs
from benchmarks import baselines, data, models
from benchmarks.report import print_table
from benchmarks.timing import PAIRS_EXECUTABLE, measure_process, time_call
from benchmarks.transformer_baseline import TransformerBaseline
from pairs.config import TrainConfig
from pairs_trainers.export import export_onnx
from pairs_trainers.modules.teacher import load_transformer

# Each value is (checkpoint name, stride at which the lines are sampled).
_TRANSFORMERS = {"MiniLM": (TrainConfig().teacher, 1), "BERT-base": ("google-bert/bert-base-uncased", 8)}
_RUN_COUNT = 5  # pairs reports the median of this many runs; each transformer, being much slower, runs once
_THREAD_COUNT = os.cpu_count() or 1


def main() -> None:
    workdir = models.ensure_model()
    compare_embed_speed(workdir)
    compare_suggest_speed(workdir)


def compare_embed_speed(workdir: Path) -> None:
    datasets = {name: data.read_dataset(f"tasks/banking77/{name}")["text"].to_list() for name in ("test", "test_typos")}
    datasets["en_jfleg"] = data.read_dataset("sentences/en_jfleg")["text"].to_list()
    queries = [" ".join(text.split()[:10]) for text in datasets["test_typos"] if len(text.split()) >= 10][:1000]
    (queries_path := data.WORK_DIRECTORY / "queries.txt").write_text("\n".join(queries))

    def measure_cold_and_warm(measure: Callable[..., float], texts: list[str]) -> list[float]:
        embedders = (_load_embedder(workdir) for _ in range(_RUN_COUNT))
        return np.median([[measure(embed, texts), measure(embed, texts)] for embed in embedders], axis=0).tolist()

    cold, warm = {}, {}
    for name, texts in datasets.items():
        cold[name], warm[name] = measure_cold_and_warm(_measure_throughput, texts)
    cold["p99, ms"], warm["p99, ms"] = measure_cold_and_warm(_measure_p99_latency, queries)
    options = "--out", data.WORK_DIRECTORY / "queries.npy", "--workdir", workdir
    _, cold["peak MB"] = measure_process(PAIRS_EXECUTABLE, "embed", queries_path, *options)
    rows = {"pairs, cold cache": cold, "pairs, warm cache": warm}
    for name, (checkpoint, stride) in _TRANSFORMERS.items():
        _export_transformer(checkpoint, directory := data.WORK_DIRECTORY / name)
        transformer = TransformerBaseline(directory, _THREAD_COUNT)
        transformer(queries[:32])  # warm-up
        rows[name] = row = {key: _measure_throughput(transformer, texts[::stride]) for key, texts in datasets.items()}
        row["p99, ms"] = _measure_p99_latency(transformer, queries[::stride])
        command = sys.executable, "-m", "benchmarks.transformer_baseline", directory, queries_path
        _, row["peak MB"] = measure_process(*command)
    print_table("Lines/s", rows)


def compare_suggest_speed(workdir: Path) -> None:
    words = data.read_word_pairs("toefl")["misspelled"].to_list()
    model, symspell = pairs.load(workdir), baselines.create_symspell()
    for _ in range(3):  # the third unknown-word call prepacks the lexicon
        model.suggest(["warmming"])
    suggesters: dict[str, Callable[[list[str]], object]] = {
        "pairs": model.suggest,
        "symspellpy, distance 2": lambda typed: [symspell.lookup(word, Verbosity.ALL) for word in typed],
    }
    rows = {name: {"words/s": _measure_throughput(suggest, words)} for name, suggest in suggesters.items()}
    print_table("suggest", rows)


def _load_embedder(workdir: Path) -> Callable[[list[str]], np.ndarray]:
    """`embed` of a model that is warmed up, but has none of the benchmark's words in its cache."""
    model = pairs.load(workdir, threads=_THREAD_COUNT)
    for call_index, batch_size in enumerate((1, 1, 1, 26)):  # the third unknown-word call prepacks the lexicon
        model.embed([f"warmming{letter * (call_index + 1)} up 1" for letter in ascii_lowercase[:batch_size]])
    return model.embed


def _measure_throughput(function: Callable[[list[str]], object], texts: list[str]) -> float:
    """Returns the number of `texts` that `function` processes per second."""
    return len(texts) / time_call(function, texts)


def _measure_p99_latency(embed: Callable[[list[str]], object], queries: Sequence[str]) -> float:
    """Returns the 99th percentile of the latency of `embed` per query, in milliseconds."""
    return float(np.percentile([1000 * time_call(embed, [query]) for query in queries], 99))


class _SumPoolingEncoder(nn.Module):
    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        return (self.encoder(input_ids=ids, attention_mask=mask).last_hidden_state * mask[..., None]).sum(1)


def _export_transformer(checkpoint: str, output_directory: Path) -> None:
    if not (path := output_directory / "encoder.onnx").exists():
        tokenizer, encoder = load_transformer(checkpoint, "teacher")
        tokenizer.save_pretrained(output_directory)
        input_spec = (torch.int64, ("N", "L"))
        export_onnx(_SumPoolingEncoder(encoder), {"ids": input_spec, "mask": input_spec}, path, use_float16=False)
