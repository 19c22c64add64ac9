"""Hard negatives for alphabetic languages: valid words that sound or are spelled like a pair's correction."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from rapidfuzz.distance import OSA
from rapidfuzz.process import Matcher

from pairs.spelling.generators.symmetric_delete import SymmetricDeleteIndex
from pairs.text import letters
from pairs.text.edits import compute_edit_distances

if TYPE_CHECKING:
    from pairs.languages.alphabetic import AlphabeticLanguage

_MAX_WORD_COUNT = 50_000  # rarer words are easy negatives, which a model rejects by frequency alone
_NEAR_COUNT = 8  # negatives of kind `near` per correction
_MAX_CLOSE_COUNT = 12  # neighbours per misspelling whose exact edit distance is computed


class WordNegativeGenerator:
    """Generates three kinds of negative. `rank` is the frequency rank, or the distance rank for `near`.

    - `homophone`: has the pronunciation of the correction.
    - `close`: is no more edits from the misspelling than the correction is.
    - `near`: is among the nearest words to the correction. Most long misspellings have no `close` negative.
    """

    def __init__(self, language: AlphabeticLanguage, valid_words: pl.Series, corrections: pl.Series) -> None:
        self._words = valid_words.filter(valid_words.str.len_chars() > 1).head(_MAX_WORD_COUNT).rename("negative")
        self._index = SymmetricDeleteIndex(letters.to_code_points(self._words))
        self._by_correction = pl.concat([self._find_homophones(language, corrections), self._find_near(corrections)])

    def __call__(self, pairs: pl.DataFrame) -> pl.DataFrame:
        return pl.concat([self._find_close(pairs), pairs.join(self._by_correction, on="correct")], how="diagonal")

    def _find_close(self, pairs: pl.DataFrame) -> pl.DataFrame:
        max_distance = compute_edit_distances(pairs["misspelled"], pairs["correct"])
        matches = self._index.find_neighbors(letters.to_code_points(pairs["misspelled"]), max_distance.clip(max=2))
        matches = matches.filter(pl.col("deletions") <= max_distance[matches["query"]])
        is_in_top_k = pl.int_range(pl.len()).over("query") < _MAX_CLOSE_COUNT
        matches = matches.sort("query", "deletions", "target").filter(is_in_top_k)
        pair_rows, word_rows = matches["query"], matches["target"]
        rows = pairs[pair_rows].with_columns(self._words.gather(word_rows), rank=word_rows)
        is_close = compute_edit_distances(rows["misspelled"], rows["negative"]) <= max_distance[pair_rows]
        return rows.filter(is_close).with_columns(negative_kind=pl.lit("close"))

    def _find_homophones(self, language: AlphabeticLanguage, corrections: pl.Series) -> pl.DataFrame:
        pronunciations = language.lexicon.select("phonemes", negative="word").drop_nulls()
        words = self._words.to_frame().with_row_index("rank").join(pronunciations, on="negative")
        targets = pl.DataFrame({"correct": corrections, "phonemes": language.transcribe_words(corrections)})
        homophones = targets.join(words, on="phonemes")
        return homophones.select("correct", "negative", "rank", negative_kind=pl.lit("homophone"))

    def _find_near(self, corrections: pl.Series) -> pl.DataFrame:
        top_k = min(_NEAR_COUNT, len(self._words))
        matches = Matcher(self._words.to_list(), OSA.distance).topk(corrections.to_list(), k=top_k, workers=-1)
        correct = corrections.gather(np.arange(len(corrections)).repeat(top_k))
        negative = self._words.gather(np.asarray(matches.indices).ravel())
        rank = np.tile(np.arange(top_k, dtype=np.uint32), len(corrections))
        return pl.DataFrame({"correct": correct, "negative": negative, "rank": rank, "negative_kind": "near"})
