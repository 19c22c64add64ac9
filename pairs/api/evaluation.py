"""The `eval` stage: compares the model with baselines, on the test shards and on the user's labelled files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from rapidfuzz.distance import OSA
from rapidfuzz.process import Matcher

from pairs.config import EvalConfig
from pairs.errors import PairsError
from pairs.io.records import write_record
from pairs.io.tables import read_words
from pairs.languages import CHARACTER_LANGUAGE
from pairs.model.model import Model
from pairs.shards.importer import read_pairs
from pairs.shards.reader import ShardReader
from pairs.workdir import EVAL, Workdir

METRICS_FORMAT_VERSION = 1
_TOP_K = 10
_MAX_TEST_PAIRS = 5000  # per language, before filtering; 5000 pairs give a 95% margin of error of at most 0.014

type RankingFunction = Callable[[list[str]], list[list[str]]]  # maps misspellings to their ranked candidates


def evaluate_model(config: EvalConfig, workdir: Workdir) -> dict[str, Any]:
    """hit@1 and hit@10 for each test set and ranker. No ranker looks up the stored pairs."""
    with workdir.write_stage(EVAL, config) as staging:
        model = Model(workdir / "model")
        test_sets = _read_test_sets(config, model, workdir / "shards")
        lexicon = read_words(Path(config.lexicon), config.encoding).to_list() if config.lexicon else None
        rankers = _create_rankers(model, lexicon)
        for name, pairs in test_sets.items():
            hit_rates = {ranker: compute_hit_rates(rank, pairs) for ranker, rank in rankers.items() if len(pairs)}
            staging.summary[name] = {"pairs": len(pairs), "rankers": hit_rates}
        write_record(staging.path / "metrics.json", {"format": METRICS_FORMAT_VERSION, "sets": staging.summary})
    return staging.summary


def check_thresholds(summary: dict[str, Any], config: EvalConfig) -> None:
    """Raises if the model is below a threshold on any test set, or if a threshold is set and all sets are empty."""
    thresholds = {"hit@1": config.min_hit1, f"hit@{_TOP_K}": config.min_hit10}
    hit_rates_by_set = {name: result["rankers"]["model"] for name, result in summary.items() if result["pairs"]}
    if any(thresholds.values()) and not hit_rates_by_set:
        raise PairsError("The test shards have no pair to check the thresholds on. Name labelled `files` under [eval].")
    failures = [
        f"{metric} on {name} is {hit_rates[metric]:.3f}, below {threshold}"
        for name, hit_rates in hit_rates_by_set.items()
        for metric, threshold in thresholds.items()
        if hit_rates[metric] < threshold
    ]
    if failures:
        raise PairsError(f"The model is below the recipe's thresholds: {'; '.join(failures)}.")


def compute_hit_rates(rank: RankingFunction, pairs: pl.DataFrame) -> dict[str, float]:
    rows = list(zip(pairs["correct"], rank(pairs["misspelled"].to_list()), strict=True))
    return {f"hit@{k}": sum(correct in ranking[:k] for correct, ranking in rows) / len(rows) for k in (1, _TOP_K)}


def _read_test_sets(config: EvalConfig, model: Model, shard_directory: Path) -> dict[str, pl.DataFrame]:
    pairs = ShardReader(shard_directory, "test").read_sample(_MAX_TEST_PAIRS)
    test_sets = {"test shards": pairs.filter(~pl.col("correct").str.contains(" "), kind="typo")}  # single words
    if corrector := model.character_corrector:
        pairs = ShardReader(shard_directory, "test", CHARACTER_LANGUAGE.code).read_sample(_MAX_TEST_PAIRS)
        in_lexicon = pl.col("correct").is_in(corrector.words["word"].implode())  # many corrections are phrases
        test_sets[f"{CHARACTER_LANGUAGE.name} test shards"] = pairs.filter(in_lexicon, kind="typo")
    for path in map(Path, config.files):
        test_sets[str(path)] = read_pairs(path, config.encoding).filter(pl.col("drop_reason").is_null())
        if test_sets[str(path)].is_empty():
            raise PairsError(f"{path} contains no valid pair.")
    return test_sets


def _create_rankers(model: Model, lexicon: list[str] | None) -> dict[str, RankingFunction]:
    encoder = model.encoder.word_encoder
    entries = encoder.build_lexicon(lexicon) if lexicon else encoder.lexicon
    words, zipf = entries.words, entries.zipf
    if (corrector := model.character_corrector) and not lexicon:
        words, zipf = np.append(words, corrector.words["word"]), np.append(zipf, corrector.words["zipf"])
    return {
        "model": lambda typed: [[entry.text for entry in ranking] for ranking in model.suggest(typed, _TOP_K, lexicon)],
        "edit distance, then frequency": _create_edit_distance_ranker(words[np.argsort(-zipf, kind="stable")]),
        "edit distance": _create_edit_distance_ranker(np.sort(words)),
    }


def _create_edit_distance_ranker(words: np.ndarray) -> RankingFunction:
    """Candidates with equal edit distance keep their order in `words`."""
    matcher = Matcher(words.tolist(), OSA.distance)
    return lambda typed: words[matcher.topk(typed, k=_TOP_K, workers=-1).indices].tolist()
