"""Sentence benchmarks: `correct` against two spell checkers, and `embed` on STS-B with and without typos."""

import re
from collections import Counter
from collections.abc import Callable
from difflib import SequenceMatcher
from functools import partial

import numpy as np
import polars as pl

import pairs
from benchmarks import baselines, data, models
from benchmarks.report import print_table
from pairs.config import TrainConfig
from pairs_trainers.modules.teacher import TeacherEncoder

_NOISE_SAMPLE_COUNT = 5
_TYPO_RATE = 0.2  # the fraction of words that are misspelled, as in the tasks' `test_typos` splits


def main() -> None:
    model = pairs.load(models.ensure_model())
    correctors: dict[str, Callable[[list[str]], list[str]]] = {
        "pairs": lambda texts: [result.text for result in model.correct(texts)],
        "pairs, without stored pairs": lambda texts: [
            result.text for result in model.correct(texts, known_pairs=False)
        ],
        "symspellpy": partial(
            baselines.correct_texts,
            find_corrections=partial(baselines.correct_with_symspell, baselines.create_symspell()),
        ),
    }
    if baselines.HAS_ASPELL:
        correctors["Aspell"] = partial(baselines.correct_texts, find_corrections=baselines.correct_with_aspell)
    print_table(
        "Edit recall / valid words changed",
        {name: evaluate_correction(corrector) for name, corrector in correctors.items()},
    )
    teacher = TeacherEncoder(TrainConfig().teacher)
    pairs_scores = evaluate_similarity(model.embed)
    teacher_scores = evaluate_similarity(lambda texts: teacher(texts).cpu().numpy())
    print_table("Spearman", {"pairs": pairs_scores, "MiniLM": teacher_scores})


def evaluate_correction(corrector: Callable[[list[str]], list[str]]) -> dict[str, object]:
    """For each data set, the recall of the reference edits and the fraction of valid words that are changed."""
    clean = data.read_dataset("tasks/banking77/test").select("text", edits=pl.lit([], pl.List(pl.List(pl.String))))
    datasets = {name: data.read_dataset(f"sentences/{name}") for name in ("en_jfleg", "en_holbrook")}
    datasets["clean banking77"] = clean
    results: dict[str, object] = {}
    for name, rows in datasets.items():
        matched_count = expected_count = false_positive_count = valid_word_count = 0
        corrected = corrector(rows["text"].to_list())
        for (text, edits), output in zip(rows.select("text", "edits").rows(), corrected, strict=True):
            actual_edits = Counter(_diff_words(text.split(), output.split()))
            expected_edits = Counter(map(tuple, edits))
            matched_count += (actual_edits & expected_edits).total()
            expected_count += expected_edits.total()
            misspelled_words = {word for typed, _ in expected_edits for word in typed.split()}
            false_positive_count += sum(
                word not in misspelled_words for typed, _ in actual_edits.elements() for word in typed.split()
            )
            valid_word_count += sum(word not in misspelled_words for word in baselines.WORD_PATTERN.findall(text))
        false_positive_rate = f"{false_positive_count / valid_word_count:.2%}"
        results[name] = (matched_count / expected_count, false_positive_rate) if expected_count else false_positive_rate
    return results


def evaluate_similarity(embed: Callable[[list[str]], np.ndarray]) -> dict[str, object]:
    rows, rng = data.read_dataset("similarity/stsb"), np.random.default_rng(0)
    misspellings = data.read_misspellings()
    columns = [rows["a"].to_list(), rows["b"].to_list()]
    words = [word.lower() for column in columns for text in column for word in baselines.WORD_PATTERN.findall(text)]
    rate = _TYPO_RATE / np.mean([word in misspellings for word in words])

    def inject_error(match: re.Match[str]) -> str:
        word = match[0].lower()
        return str(rng.choice(misspellings[word])) if word in misspellings and rng.random() < rate else match[0]

    def compute_spearman(first: list[str], second: list[str]) -> float:
        cosines = (embed(first) * embed(second)).sum(axis=1)
        return rows.select(pl.corr("score", pl.Series(cosines), method="spearman")).item()

    def generate_noisy_columns() -> list[list[str]]:
        return [[baselines.WORD_PATTERN.sub(inject_error, text) for text in column] for column in columns]

    clean_score = compute_spearman(*columns)
    noisy_scores = [compute_spearman(*generate_noisy_columns()) for _ in range(_NOISE_SAMPLE_COUNT)]
    return {"stsb": clean_score, "stsb with typos": float(np.mean(noisy_scores))}


def _diff_words(before: list[str], after: list[str]) -> list[tuple[str, str]]:
    edits: list[tuple[str, str]] = []
    for tag, i, i_end, j, j_end in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if tag != "equal":
            typed, corrected = before[i:i_end], after[j:j_end]
            is_aligned = len(typed) == len(corrected)
            edits += zip(typed, corrected, strict=True) if is_aligned else [(" ".join(typed), " ".join(corrected))]
    return edits
