"""Fits the general error model and the ranker: `python -m benchmarks.fitting.scorer`."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks import data
from benchmarks.fitting.error_injection import inject_errors
from benchmarks.fitting.ranker import fit_ranker
from pairs.config import MineConfig
from pairs.languages import WORD_LANGUAGE
from pairs.mining.counting.counts import CorpusCounts
from pairs.mining.miner import mine_candidates, read_counts
from pairs.scoring.ranker import MlpRanker, compute_ranker_features
from pairs.spelling.error_model import EditErrorModel
from pairs.spelling.noise import MisspellingSampler

# The number of errors to inject into each log: about the number of natural errors in that log.
_ERROR_COUNTS = {"irc": 7000, "support": 3000, "queries": 4000, "shopping": 1500, "covid": 500}


class FittedScorer(NamedTuple):
    error_model: EditErrorModel
    ranker: MlpRanker


def fit_scorer(log_names: Sequence[str]) -> FittedScorer:
    """Reads only the logs in `log_names`, and their labels where they have any."""
    config, empty_model = MineConfig(), EditErrorModel.from_alphabet(WORD_LANGUAGE.alphabet)
    counts = {name: read_counts([data.get_log_path(name)], config) for name in log_names}
    error_models = {name: mine_candidates(counts[name], config, empty_model).error_model for name in log_names}

    def mine_word_candidates(log_counts: CorpusCounts, name: str) -> pl.DataFrame:
        """Mines with a general error model fitted without the log `name`, to simulate an unseen log."""
        general_model = sum((model for other, model in error_models.items() if other != name), empty_model)
        is_ranked = pl.col("log_odds").is_null()  # the miner sets `log_odds` only on candidates that bypass the ranker
        return mine_candidates(log_counts, config, general_model).candidates.filter(is_ranked)

    natural = {name: mine_word_candidates(counts[name], name) for name in log_names if name in data.LABELLED_LOGS}
    sampler, rng, synthetic = _fit_sampler(pl.concat(natural.values())), np.random.default_rng(0), []
    has_correct_candidate = pl.col("corrections").list.contains(pl.col("correct")).any().over("misspelled")
    for name in log_names:
        log, labels = inject_errors(pl.read_ndjson(data.get_log_path(name)), _ERROR_COUNTS[name], sampler, rng)
        with tempfile.TemporaryDirectory() as directory:
            log.write_ndjson(path := Path(directory) / "log.jsonl")
            rows = mine_word_candidates(read_counts([path], config), name)
        rows = rows.join(labels, on="misspelled", how="left", maintain_order="left")
        synthetic.append(rows.filter(pl.col("corrections").is_null() | has_correct_candidate))
    labeled = [rows.join(data.read_labels(name), "misspelled", maintain_order="left") for name, rows in natural.items()]
    return FittedScorer(sum(error_models.values(), empty_model), fit_ranker(labeled, synthetic))


def _fit_sampler(candidates: pl.DataFrame) -> MisspellingSampler:
    """Fits on the candidates that are unambiguous typos."""
    is_unlisted = ~pl.col("trusted") & ~pl.col("has_phonemes") & (pl.col("foreign") == 0) & (pl.col("stem_zipf") == 0)
    log_odds = compute_ranker_features(candidates, WORD_LANGUAGE.morphology)["baseline_log_odds"]
    is_confident = (log_odds > 3) & (pl.col("posterior") > 0.9) & (pl.col("length") >= 5)
    has_common_correction = pl.col("correction_known") & (pl.col("correction_support") > 5 * pl.col("support"))
    typos = candidates.filter(is_unlisted, is_confident, has_common_correction, kind="typo")
    common_words = WORD_LANGUAGE.lexicon.filter("known", pl.col("zipf") > 3)["word"]
    return MisspellingSampler.from_pairs(typos, common_words, WORD_LANGUAGE.phoneme_rules)


def main() -> None:
    fitted = fit_scorer(data.ENGLISH_LOGS)
    fitted.error_model.save(WORD_LANGUAGE.error_model_path)
    fitted.ranker.save()


if __name__ == "__main__":
    main()
