"""Injects synthetic errors into the user's clauses. They are the ranker's only labels."""

from typing import NamedTuple

import numpy as np
import polars as pl

from pairs.spelling.characters import confusions
from pairs.spelling.characters.confusions import DUPLICATE_FRACTION, ERROR_TYPE_PRIORS, HOMOPHONE_FRACTION, ErrorType
from pairs.spelling.characters.edits import apply_edits, to_edit_frame
from pairs.spelling.characters.proposal_tables import ProposalTables
from pairs.spelling.characters.resources import CharacterResources
from pairs.spelling.characters.symbols import BOUNDARY, FIRST_HAN, SYMBOL_BITS, SYMBOL_COUNT, get_ngram_lengths

_SAMPLES_PER_ERROR, _SECOND_ERROR_RATE = 3, 0.25  # chosen by hand


class ErrorInjector(NamedTuple):
    language: CharacterResources
    tables: ProposalTables
    confusion_table: pl.DataFrame  # fastest if sorted by `intended`, since `sample_errors` sorts it in each call
    rng: np.random.Generator

    def inject_errors(self, rows: np.ndarray) -> np.ndarray:
        """The clauses `rows` with one error each, or sometimes with two errors that both preserve the length."""
        once = self._inject_one_error(rows)
        twice = self._inject_one_error(once)
        lengths = [np.count_nonzero(version, axis=1) for version in (rows, once, twice)]
        is_same_length = (lengths[0] == lengths[1]) & (lengths[1] == lengths[2])
        return np.where(((self.rng.random(len(rows)) < _SECOND_ERROR_RATE) & is_same_length)[:, None], twice, once)

    def _inject_one_error(self, rows: np.ndarray) -> np.ndarray:
        """Keeps the most fluent sample, since input methods offer fluent text and users notice disfluent errors."""
        types = self.rng.choice(len(ERROR_TYPE_PRIORS), len(rows), p=ERROR_TYPE_PRIORS)
        samples = np.stack([apply_edits(rows, self._sample_edits(rows, types))[0] for _ in range(_SAMPLES_PER_ERROR)])
        ranks = self.tables.rank[samples]
        costs = self.tables.cost[ranks[..., :-1], ranks[..., 1:]].sum(-1, where=samples[..., 1:] > 0, dtype=np.int32)
        return samples[np.where((samples == rows).all(axis=-1), np.inf, costs).argmin(axis=0), np.arange(len(rows))]

    def _sample_edits(self, rows: np.ndarray, types: np.ndarray) -> pl.DataFrame:
        """At most one edit per clause, of its type in `types`. An inapplicable type falls back to `confusion_table`."""
        language, tables, confusion_table, rng = self
        clause, row_count = np.arange(len(rows)), len(rows)
        error_rates = np.bincount(confusion_table["intended"], confusion_table["probability"], SYMBOL_COUNT)
        totals = error_rates.astype(np.float32)[rows].cumsum(axis=1)
        start = (totals > rng.random((row_count, 1)) * totals[:, -1:]).argmax(axis=1)  # 0 if no symbol has confusions
        intended, following = (rows[clause, start + offset].astype(np.int64) for offset in (0, 1))
        characters = language.load_common_characters()
        weights = characters["probability"].to_numpy().astype(float) ** 0.7
        unrelated = rng.choice(characters["symbol"].to_numpy(), row_count, p=weights / weights.sum())
        homophone_rank = rng.geometric(0.4, row_count).clip(max=5) - 1
        word = tables.homophones[tables.phonetic_ids[intended], tables.phonetic_ids[following], homophone_rank]
        typed, draw = confusions.sample_errors(intended, confusion_table, rng).astype(np.int64), rng.random(row_count)
        is_duplicate, is_similar = draw < DUPLICATE_FRACTION, draw < DUPLICATE_FRACTION + HOMOPHONE_FRACTION
        inserted = np.select([is_duplicate, is_similar], [intended, typed], unrelated)
        cases = [  # condition, number of replaced symbols, replacement
            ((types == ErrorType.WORD_HOMOPHONE) & (word > 0) & (word != intended << SYMBOL_BITS | following), 2, word),
            ((types == ErrorType.SWAP) & (following >= FIRST_HAN), 2, following << SYMBOL_BITS | intended),
            ((types == ErrorType.DELETION) & (start > 1) & (following != BOUNDARY), 1, 0),
            (types == ErrorType.INSERTION, 1, intended << SYMBOL_BITS | inserted),
            (types == ErrorType.SUBSTITUTION, 1, unrelated),
        ]
        conditions, lengths, ngrams = zip(*cases, strict=True)
        end, ngram = start + np.select(conditions, lengths, 1), np.select(conditions, ngrams, typed)
        return pl.DataFrame({"clause": clause, "start": start, "end": end, "ngram": ngram}).filter(pl.col("start") > 0)


def is_error_reverted(edits: np.ndarray, rows: np.ndarray, clean_rows: np.ndarray) -> np.ndarray:
    """[edit] whether the edit reverts one of the errors by which `rows` differ from `clean_rows`."""
    typed, intended, length = rows[edits["clause"]], clean_rows[edits["clause"]], edits["end"] - edits["start"]
    edited = apply_edits(typed, to_edit_frame(edits).with_columns(clause=pl.int_range(pl.len())))[0]
    old_error_count, new_error_count = (typed != intended).sum(axis=1), (edited != intended).sum(axis=1)
    is_substitution = get_ngram_lengths(edits["ngram"]) == length
    return (new_error_count == 0) | is_substitution & (new_error_count == old_error_count - length)
