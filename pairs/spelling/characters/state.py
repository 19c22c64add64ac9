"""The speller's stored state. `mine` writes it to the workdir, and `train` copies it to the model.

Models are distributed, so the state has only the n-grams and words that come from several sources: see `provenance`.
"""

from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from safetensors import safe_open
from safetensors.numpy import load_file, save

from pairs.errors import PairsError
from pairs.spelling.characters.confusions import ERROR_COUNT_SCHEMA, adapt_confusions
from pairs.spelling.characters.features import FeatureModels
from pairs.spelling.characters.ngrams import NGRAM_SCHEMA, load_general_ngrams, restore_ngram_table
from pairs.spelling.characters.proposal_tables import build_proposal_tables
from pairs.spelling.characters.provenance import is_shared_text
from pairs.spelling.characters.ranker import CharacterRanker
from pairs.spelling.characters.resources import CharacterResources
from pairs.spelling.characters.segmentation import WordDictionary
from pairs.spelling.characters.speller import CharacterSpeller

MIN_STORED_COUNT = 3  # the minimum weight of a stored n-gram or word; a line from one user has a weight of at most 2
MAX_ERROR_PRIOR = -2.4  # chosen by hand; with a higher prior, `correct` would change too many valid lines
_FORMAT = "1"
_RANKER_FILE, _TABLE_FILES = "judge.safetensors", ("grams.parquet", "slips.parquet", "words.parquet")
_STORED_COLUMNS = {"ngram": "gram", "occurrences": "uses", "intended": "meant", "is_user_word": "given"}


class CharacterSpellerState(NamedTuple):
    ngrams: pl.DataFrame  # the counts of the corrected clauses, in `NGRAM_SCHEMA`
    error_counts: pl.DataFrame  # in `ERROR_COUNT_SCHEMA`
    words: pl.DataFrame  # `word`, its `count` in the corrected clauses, and `is_user_word`
    ranker: CharacterRanker
    error_prior: float  # the log odds of an error in a clause that is passed to `correct`

    @classmethod
    def create_untrained(cls) -> Self:
        """A state without counts, whose speller relies on the lexicon alone."""
        words = pl.DataFrame(schema={"word": pl.String, "count": pl.Int64, "is_user_word": pl.Boolean})
        ranker = CharacterRanker.create_untrained()
        return cls(NGRAM_SCHEMA.to_frame(), ERROR_COUNT_SCHEMA.to_frame(), words, ranker, MAX_ERROR_PRIOR)

    @classmethod
    def load(cls, directory: Path) -> Self:
        with safe_open(directory / _RANKER_FILE, "numpy") as file:
            stored = file.metadata()["format"]
        if stored != _FORMAT:
            raise PairsError(f"{directory} has format {stored}, and this version reads {_FORMAT}. Mine the logs again.")
        names = {column: name for name, column in _STORED_COLUMNS.items()}
        ngrams, errors, words = (pl.read_parquet(directory / file).rename(names, strict=False) for file in _TABLE_FILES)
        weights = load_file(directory / _RANKER_FILE)
        prior = weights.pop("prior").item()
        return cls(ngrams, errors, words, CharacterRanker(**weights), prior)

    def save(self, directory: Path) -> None:
        import pyarrow.parquet as pq

        ngrams, errors, words = (table.rename(_STORED_COLUMNS, strict=False) for table in self[:3])
        ngram_path, error_path, word_path = (directory / file for file in _TABLE_FILES)
        key, *counts = ngrams.columns  # the keys are sorted, so delta encoding halves their size
        encodings = {"use_dictionary": counts, "column_encoding": {key: "DELTA_BINARY_PACKED"}}
        pq.write_table(ngrams.to_arrow(), ngram_path, compression="zstd", **encodings)
        errors.write_parquet(error_path)
        words.write_parquet(word_path)
        weights = self.ranker._asdict() | {"prior": np.array([self.error_prior])}
        (directory / _RANKER_FILE).write_bytes(save(weights, {"format": _FORMAT}))

    def select_shared_pairs(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """The `pairs` whose correction has several sources, and the imported or reviewed ones (confidence 1)."""
        return pairs.filter(pl.Series(is_shared_text(pairs["correct"], self.ngrams)) | (pairs["confidence"] == 1))

    def create_speller(self, language: CharacterResources, dictionary: WordDictionary) -> CharacterSpeller:
        models = FeatureModels(restore_ngram_table(self.ngrams), load_general_ngrams(language), dictionary)
        tables = build_proposal_tables(language, models.ngram_table, adapt_confusions(language, self.error_counts))
        return CharacterSpeller(language, models, tables, self.ranker)
