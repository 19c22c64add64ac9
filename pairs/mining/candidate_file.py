"""Reads and writes candidates.parquet, and maps its stored column names to the feature names in code."""

from pathlib import Path

import polars as pl

# From the name in code to the stored name. Other columns have the same name in both.
_STORED_NAMES = {
    "reformulation_count": "retyped",  # users who replaced the word with the correction in their next query
    "correction_support": "fix_support",
    "correction_zipf": "fix_zipf",
    "correction_trusted": "fix_trusted",
    "correction_known": "fix_known",
    "correction_in_catalog": "fix_in_catalog",
    "correction_length": "fix_letters",
    "correction_log_likelihood": "fix_likeness",
    "correction_log_prior": "fix_prior",
    "phonetic_distance": "sound_distance",
    "phonetic_key_distance": "outline_distance",
    "left_pmi": "left_fit",
    "right_pmi": "right_fit",
    "topic_pmi": "topic_fit",
    "left_attested": "seen_left",  # fraction of occurrences whose previous word also precedes the correction
    "right_attested": "seen_right",
    "posterior": "share",  # normalized over the typed word's candidates, and averaged over its occurrences
    "occurrence_count": "places",  # the occurrences that were scored, not the word's `count`
    "low_posterior_fraction": "places_lost",  # fraction of occurrences with a posterior below 0.1
    "internal_pmi": "inside_fit",  # between the first two words of the correction
    "internal_bigram_count": "seen_inside",
    "log_prior": "prior",
    "has_phonemes": "named",  # the lexicon lists a pronunciation, as it does for many names
    "length": "letters",
    "log_likelihood": "likeness",  # mean over the letters and the end marker, under the letter n-gram model
    "min_log_likelihood": "oddest_letter",
    "capitalized_fraction": "capital",
    "uppercase_fraction": "upper",
    "attached_fraction": "glued",
    "foreign_context": "foreign_company",  # fraction of the context words
    "unknown_context": "unknown_company",
    "left_rare_word_pmi": "rare_after_left",
    "right_rare_word_pmi": "rare_before_right",
}


def read_candidates(path: Path) -> pl.DataFrame:
    return pl.read_parquet(path).rename({stored: name for name, stored in _STORED_NAMES.items()})


def write_candidates(candidates: pl.DataFrame, path: Path) -> None:
    candidates.rename(_STORED_NAMES).write_parquet(path, compression="lz4", statistics=False)
