"""Greedy search for the errors in clauses: each iteration finds the most probable remaining edit of each clause."""

from typing import NamedTuple

import numpy as np
import polars as pl

from pairs.spelling.characters.clauses import ClauseBatch
from pairs.spelling.characters.confidence import MIN_CONFIDENCE, compute_edit_confidence
from pairs.spelling.characters.edits import apply_edits, to_edit_frame
from pairs.spelling.characters.features import NGRAM_COLUMN, FeatureModels, compute_edit_features
from pairs.spelling.characters.ngrams import CountedClauses
from pairs.spelling.characters.proposal_tables import ProposalTables
from pairs.spelling.characters.proposals import propose_edits
from pairs.spelling.characters.ranker import CharacterRanker, compute_channel_log_odds
from pairs.spelling.characters.resources import CharacterResources
from pairs.spelling.characters.romanization import propose_romanization_edits

_MIN_CANDIDATE_ODDS = 0.015  # these three constants were chosen by hand
_MIN_SEARCH_CONFIDENCE = 0.05  # for an edit to be applied tentatively, which may expose further errors
_MAX_ITERATIONS = 4


class CharacterSpeller(NamedTuple):
    language: CharacterResources
    models: FeatureModels
    tables: ProposalTables
    ranker: CharacterRanker

    def generate_candidates(self, clauses: ClauseBatch, counted: CountedClauses, priors: np.ndarray) -> pl.DataFrame:
        """Disjoint edits, with their `odds`, the `total_odds` that include competing edits, and their `iteration`.

        `counted` has each clause as it was added to the n-gram table, or zeros. `priors` only limit the search depth.
        """
        romanized = self._find_romanization_edits(clauses, counted).with_columns(iteration=0)
        candidates, active = [romanized], np.arange(len(priors), dtype=np.int32)
        applied = [romanized.filter(compute_edit_confidence(romanized, priors) >= MIN_CONFIDENCE)]
        for iteration in range(_MAX_ITERATIONS):
            best = self._find_next_edits(clauses, counted, pl.concat(applied), active).with_columns(iteration=iteration)
            candidates.append(best)
            applied.append(best.filter(compute_edit_confidence(best, priors) >= _MIN_SEARCH_CONFIDENCE))
            if not len(active := applied[-1]["clause"].to_numpy()):
                break
        return pl.concat(candidates).filter(pl.col("odds") >= _MIN_CANDIDATE_ODDS)

    def _find_next_edits(
        self, clauses: ClauseBatch, counted: CountedClauses, applied: pl.DataFrame, active: np.ndarray
    ) -> pl.DataFrame:
        """The best edit of each `active` clause after the `applied` edits, at positions of the typed clause."""
        rows, origins = (matrix[active] for matrix in apply_edits(clauses.symbols, applied))
        # The symbol after a removed one is not editable either, so that no later edit spans the removal.
        previous = np.roll(origins, 1, axis=1)
        is_intact = (origins >= 0) & ((previous < 0) | (origins == previous + 1))
        edits = propose_edits(self.tables, rows, np.take_along_axis(clauses.editable[active], origins, 1) & is_intact)
        edits, features = compute_edit_features(self.models, rows, counted.take(active), edits)
        best = _select_best_edits(edits, self.ranker.compute_log_odds(features), features)
        shift = pl.Series(origins[best["clause"], best["start"]]) - best["start"]
        return best.with_columns(pl.col("start", "end") + shift, clause=active[best["clause"]])

    def _find_romanization_edits(self, clauses: ClauseBatch, counted: CountedClauses) -> pl.DataFrame:
        clause, edits = propose_romanization_edits(self.language, self.tables, clauses)
        edits, features = compute_edit_features(self.models, clauses.symbols[clause], counted.take(clause), edits)
        best = _select_best_edits(edits, compute_channel_log_odds(features), features)
        return best.with_columns(clause=clause[best["clause"]])


def _select_best_edits(edits: np.ndarray, log_odds: np.ndarray, features: np.ndarray) -> pl.DataFrame:
    """Each clause's most probable edit. `total_odds` sums the odds of the edits that overlap or adjoin it."""
    odds, clause = np.exp(log_odds.clip(-30, 30), dtype=float), edits["clause"]
    _, offsets, group = np.unique(clause, return_index=True, return_inverse=True)
    best = np.lexsort((-odds, clause))[offsets]
    is_competing = (edits["start"] <= edits["end"][best][group]) & (edits["end"] >= edits["start"][best][group])
    total_odds, ngram_gain = np.bincount(group, odds * is_competing).astype(float), features[best, NGRAM_COLUMN]
    return to_edit_frame(edits[best]).with_columns(odds=odds[best], total_odds=total_odds, context_gain=ngram_gain)
