"""The `score` stage: writes a confidence for every candidate, and the pairs that reach the threshold."""

import shutil
from typing import Any

import polars as pl

from pairs.config import ScoreConfig
from pairs.mining.candidate_file import read_candidates
from pairs.scoring import confidence
from pairs.scoring.decisions import read_decisions
from pairs.scoring.ranker import MlpRanker
from pairs.text.reasons import count_reasons
from pairs.version import __version__
from pairs.workdir import SCORE, Workdir

_PAIR_FIELDS = dict.fromkeys(("misspelled", "correct", "kind", "lang"), pl.String)
_SCORE_FIELDS = dict.fromkeys(("confidence", "score_edit", "score_phonetic", "score_pmi"), pl.Float32)
PAIRS_SCHEMA = pl.Schema({**_PAIR_FIELDS, "count": pl.Int64, **_SCORE_FIELDS, "source": pl.String})


def score_candidates(config: ScoreConfig, workdir: Workdir) -> dict[str, Any]:
    with workdir.write_stage(SCORE, config) as staging:
        if _has_reusable_scores(config, workdir):
            scores = pl.read_parquet(shutil.copyfile(workdir / "scores.parquet", staging.path / "scores.parquet"))
        else:
            candidates, decisions = read_candidates(workdir / "candidates.parquet"), read_decisions(workdir)
            if config.scorer == "linear":
                scores = confidence.compute_linear_scores(candidates, decisions)
            else:
                scores = confidence.compute_calibrated_scores(candidates, MlpRanker.load(), decisions)
            scores.write_parquet(staging.path / "scores.parquet", compression="lz4", statistics=False)
        scores = apply_threshold(scores, config.min_conf)
        pairs = select_accepted_pairs(scores)
        pairs.write_parquet(staging.path / "pairs.parquet")
        kinds, dropped = count_reasons(pairs["kind"]), count_reasons(scores["reason"])
        staging.summary = {"pairs": len(pairs), "kinds": kinds, "dropped": dropped}
    return staging.summary


def apply_threshold(scores: pl.DataFrame, min_conf: float) -> pl.DataFrame:
    return confidence.add_reason(scores, "below the threshold", pl.col("confidence") < min_conf)


def select_accepted_pairs(scores: pl.DataFrame) -> pl.DataFrame:
    """The rows without a `reason`, in `PAIRS_SCHEMA`, by descending count."""
    pairs = scores.filter(pl.col("reason").is_null()).select(PAIRS_SCHEMA.names()).cast(PAIRS_SCHEMA)
    return pairs.sort("count", descending=True, maintain_order=True)


def _has_reusable_scores(config: ScoreConfig, workdir: Workdir) -> bool:
    """Whether nothing but `min_conf` has changed since scores.parquet was written."""
    manifest, expected = workdir.get_manifest(SCORE), (__version__, config.scorer, workdir.hash_inputs(SCORE))
    return manifest is not None and (manifest.version, manifest.config["scorer"], manifest.inputs) == expected
