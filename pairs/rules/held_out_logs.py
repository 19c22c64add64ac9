"""Logs that the rules were not mined from: their lines, and the fraction of their typos that the rules cover."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from pairs.config import MineConfig, ScoreConfig, override_config
from pairs.languages import WORD_LANGUAGE
from pairs.mining.counting.counts import NO_CUTOFF, resample_counts
from pairs.mining.miner import mine_candidates, read_counts
from pairs.mining.user_sketches import MIN_SUPPORT
from pairs.rules import terms
from pairs.rules.constraints import IS_LIKELY_TYPO, read_log_words, read_rejected_words
from pairs.rules.queries import add_line_terms
from pairs.rules.selection import RuleSelection
from pairs.scoring.confidence import compute_calibrated_scores
from pairs.scoring.ranker import MlpRanker
from pairs.scoring.scorer import apply_threshold, select_accepted_pairs
from pairs.text.kinds import IS_NON_WORD_ERROR
from pairs.workdir import MINE, Workdir

_MAX_REPLAY_BYTES = 100_000_000  # logs whose distinct lines exceed this size are sampled


class TypoCoverage(NamedTuple):
    typo_count: int  # distinct typos
    covered_typo_count: int
    occurrence_count: int
    covered_occurrence_count: int

    def __str__(self) -> str:
        if not self.occurrence_count:
            return "No typo was found in these logs."
        coverage = f"{self.covered_occurrence_count / self.occurrence_count:.1%} of the {self.occurrence_count:,} typos"
        distinct_coverage = f"{self.covered_typo_count:,} of the {self.typo_count:,} distinct ones"
        return f"The rules cover {coverage} in these logs, and {distinct_coverage}."


class HeldOutLogs:
    def __init__(self, logs: Sequence[Path], config: MineConfig) -> None:
        self._config, self._counts = config, read_counts(logs, override_config(config, sample_bytes=_MAX_REPLAY_BYTES))
        self.lines = add_line_terms(self._counts.lines)
        self.is_sample = self._counts.hash_cutoff != NO_CUTOFF

    def compute_coverage(self, selection: RuleSelection, workdir: Workdir) -> TypoCoverage:
        """Counts the misspellings in `selection`, and those mined from these logs that are not valid in `workdir`."""
        words = self._mine_misspellings()
        new_typos = terms.extract_terms(words.filter(~words.is_in(_select_valid_words(selection, workdir).implode())))
        typos = pl.concat([selection.pairs.filter(IS_LIKELY_TYPO)["typed"], new_typos])
        matches = self.lines.select("count", typed=terms.find_phrases(pl.col("terms"), typos))
        counts = matches.explode("typed", empty_as_null=False).group_by("typed").sum()
        covered = counts.join(selection.rules.filter(IS_NON_WORD_ERROR), on="typed", how="semi")
        return TypoCoverage(len(counts), len(covered), int(counts["count"].sum()), int(covered["count"].sum()))

    def _mine_misspellings(self) -> pl.Series:
        counts = resample_counts(self._counts, self._config.sample_bytes)
        candidates = mine_candidates(counts, self._config, WORD_LANGUAGE.error_model).candidates
        scores = apply_threshold(compute_calibrated_scores(candidates, MlpRanker.load()), ScoreConfig().min_conf)
        return select_accepted_pairs(scores).filter(IS_NON_WORD_ERROR)["misspelled"]


def load_mine_config(workdir: Workdir) -> MineConfig:
    """The config of the `mine` stage, without the paths of the user's word lists, which `workdir` already contains."""
    manifest, no_word_lists = workdir.get_manifest(MINE), dict.fromkeys(("catalog", "lexicon", "protect"))
    return override_config(MineConfig(), **manifest.config | no_word_lists) if manifest else MineConfig()


def _select_valid_words(selection: RuleSelection, workdir: Workdir) -> pl.Series:
    words = read_log_words(workdir).filter(pl.col("given") | (pl.col("support") >= MIN_SUPPORT))
    words = words.join(selection.candidates.filter(IS_LIKELY_TYPO), left_on="word", right_on="misspelled", how="anti")
    return pl.concat([words["word"], read_rejected_words(workdir)])
