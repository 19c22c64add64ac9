"""The resources that a language supplies to the character speller. Tables load on first use."""

from collections.abc import Collection, Iterator
from functools import cache
from typing import Protocol

import numpy as np
import polars as pl

from pairs.io.cache import TableCache
from pairs.spelling.characters.symbols import FIRST_HAN, SYMBOL_COUNT

LEXICON_CORPUS_SIZE = 2e6  # the lexicon's frequencies weigh as much as logs of this many words; chosen by hand
_NON_HAN_UNIGRAM = 0.03  # the probability of each symbol before `FIRST_HAN`; chosen by hand


class CharacterResources(Protocol):
    table_cache: TableCache
    user_word_zipf: float  # the minimum Zipf frequency of a word that the user supplies

    def __hash__(self) -> int:  # the key of the derived tables in `functools.cache`
        return id(self)

    def is_used_in(self, text: pl.Expr) -> pl.Expr: ...
    def normalize_script(self, text: pl.Expr) -> pl.Expr: ...  # preserves character offsets

    def load_lexicon(self) -> pl.DataFrame: ...  # `word` and `zipf`, by descending frequency
    def load_common_words(self) -> pl.DataFrame: ...  # the first rows of `load_lexicon`
    def is_valid_entry(self, word: pl.Expr) -> pl.Expr: ...
    def is_common_word(self, word: pl.Expr) -> pl.Expr: ...
    def match_script(self, texts: pl.Series, references: pl.Series) -> pl.Series: ...

    # `character`, `symbol`, `probability`, `surname_probability` and `given_name_probability`, by descending frequency
    def load_characters(self) -> pl.DataFrame: ...
    def load_common_characters(self) -> pl.DataFrame: ...  # the top of `load_characters`: possible corrections
    def iter_glyph_features(self, characters: pl.Series) -> Iterator[tuple[str, str]]: ...
    def load_confusions(self) -> pl.DataFrame: ...  # `typed`, `intended`, `error_type` and `probability`, sorted
    def get_contrast_groups(self) -> np.ndarray: ...  # [symbol] members of a nonzero group never replace each other

    def load_pronunciations(self) -> pl.DataFrame: ...  # `character`, `symbol` and `syllable`
    def load_phonetic_ids(self) -> np.ndarray: ...  # [2, symbol] syllable ids, and ids after the accent mergers
    def load_syllable_symbols(self) -> dict[str, np.ndarray]: ...  # the common characters of each syllable
    def get_syllable_characters(self, syllable: str) -> list[str]: ...  # includes the rare characters
    def transcribe_words(self, words: pl.Series) -> pl.Series: ...
    def compute_phonetic_distances(self, typed: pl.Series, intended: pl.Series, /) -> pl.Series: ...
    def is_romanized(self, word: pl.Expr, max_syllables: int | None = None) -> pl.Expr: ...
    def parse_syllables(self, letters: str, max_syllables: int) -> list[tuple[str, ...]]: ...
    def load_homograph_zipfs(self) -> dict[str, float]: ...  # by alphabetic word that also parses as syllables


def normalize_words(language: CharacterResources, words: Collection[str]) -> pl.Series:
    return pl.select(language.normalize_script(pl.lit(pl.Series(list(words), dtype=pl.String)))).to_series()


def get_symbol_column(language: CharacterResources, column: str) -> np.ndarray:
    """[symbol] a `column` of `load_characters`, with the column's minimum for the missing symbols."""
    characters = language.load_characters()
    values = np.full(SYMBOL_COUNT, characters[column].min(), np.float32)
    values[characters["symbol"]] = characters[column]
    return values


@cache
def load_unigrams(language: CharacterResources) -> np.ndarray:
    """[symbol] the unigram probability in the general language."""
    return np.where(np.arange(SYMBOL_COUNT) < FIRST_HAN, _NON_HAN_UNIGRAM, get_symbol_column(language, "probability"))
