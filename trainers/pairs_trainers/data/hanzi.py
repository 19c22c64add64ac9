"""The Hanzi encoder's training data: its vocabulary, and synthetic errors of similar pronunciation or glyph."""

from typing import Self

import numpy as np
import polars as pl

from pairs.languages import CHARACTER_LANGUAGE
from pairs.model import hanzi
from pairs.model.model import Model
from pairs.spelling.characters import symbols
from pairs.spelling.characters.confusions import adapt_confusions, sample_errors
from pairs.spelling.characters.resources import CharacterResources
from pairs.workdir import CHARACTER_MODEL

# These constants were chosen by hand.
_MAX_CHARACTER_COUNT = 4000  # covers 99.9% of most texts
_MAX_GLYPH_FEATURE_COUNT = 900
_CORPUS_WEIGHT = 0.5  # the weight of the logs' frequencies; the general lexicon's frequencies have the remainder
_SAMPLE_COUNT = 128  # precomputed errors per vocabulary character
_RANDOM_ERROR_RATE = 0.06  # the fraction of errors that are unrelated to the intended character
_CONTINUATION_RATE = 0.15  # the probability that an error extends to the next character, as in input methods


def select_han_words(language: CharacterResources, word_counts: pl.DataFrame, max_word_count: int) -> pl.DataFrame:
    """`word` and `zipf` of the most frequent characters, then words. `word_counts` has the logs' `word` and `count`."""
    word, count, zipf = pl.col("word"), pl.col("count"), pl.col("zipf").cast(float)
    corpus = word_counts.select(word, frequency=_CORPUS_WEIGHT * count / count.sum().clip(lower_bound=1e6))
    general = language.load_lexicon().select(word, frequency=(1 - _CORPUS_WEIGHT) * 10 ** (zipf - 9))
    frequencies = pl.concat([corpus, general]).filter(language.is_valid_entry(word))
    by_character = frequencies.with_columns(word.str.split("")).explode("word", empty_as_null=False)
    characters = _select_most_frequent(by_character, _MAX_CHARACTER_COUNT)
    is_covered = word.str.contains(f"^[{''.join(characters['word'])}]{{2,{symbols.MAX_ORDER}}}$")
    return pl.concat([characters, _select_most_frequent(frequencies.filter(is_covered), max_word_count)])


def build_hanzi_vocabulary(language: CharacterResources, words: pl.Series) -> hanzi.HanziVocabulary:
    """Each single character among `words` gets a character id."""
    known_symbols = symbols.encode_characters(words.filter(words.str.len_chars() == 1))
    is_han = np.arange(symbols.SYMBOL_COUNT) >= symbols.FIRST_HAN
    character_ids = np.where(is_han, hanzi.UNKNOWN_HAN_ID, hanzi.NON_HAN_ID)
    character_ids[known_symbols] = hanzi.FIRST_HAN_ID + np.arange(len(known_symbols))
    channels = [character_ids, _build_phonetic_ids(language), _build_glyph_ids(language, known_symbols)]
    ids = np.column_stack(channels).astype(np.int16)
    characters = pl.Series(map(chr, symbols.ENCODABLE_RANGE))
    normalized = pl.select(language.normalize_script(pl.lit(characters))).to_series()
    ids[symbols.encode_characters(characters)] = ids[symbols.encode_characters(normalized)]
    return hanzi.HanziVocabulary(ids, known_symbols)


def _select_most_frequent(frequencies: pl.DataFrame, max_count: int) -> pl.DataFrame:
    zipf = (pl.col("frequency").sum().log10() + 9).round(3).cast(pl.Float32)
    return frequencies.group_by("word").agg(zipf=zipf).sort("zipf", "word", descending=[True, False]).head(max_count)


def _build_phonetic_ids(language: CharacterResources) -> np.ndarray:
    """[symbol, PHONETIC_ID_COUNT] the main syllable's accent-independent id, then the likeliest syllables; 0 pads."""
    pronunciations = language.load_pronunciations().with_columns(id=pl.col("syllable").rank("dense"))
    syllable_ids, fuzzy_ids = _pack_ids(pronunciations, hanzi.PHONETIC_ID_COUNT - 1), language.load_phonetic_ids()[1]
    return np.column_stack([np.where(fuzzy_ids > 0, fuzzy_ids + syllable_ids.max(), 0), syllable_ids])


def _build_glyph_ids(language: CharacterResources, known_symbols: np.ndarray) -> np.ndarray:
    """[symbol, GLYPH_ID_COUNT] each symbol's rarest glyph features, among the most frequent ones of `known_symbols`."""
    characters = language.load_characters().select("character", "symbol")
    rows = list(language.iter_glyph_features(characters["character"]))
    features = pl.DataFrame(rows, ["character", "feature"], orient="row").unique().join(characters, on="character")
    counts = features.filter(pl.col("symbol").is_in(known_symbols.tolist()))["feature"].value_counts()
    frequent = counts.sort("count", "feature", descending=True).head(_MAX_GLYPH_FEATURE_COUNT).with_row_index("id", 1)
    return _pack_ids(features.join(frequent, on="feature").sort("id", descending=True), hanzi.GLYPH_ID_COUNT)


def _pack_ids(rows: pl.DataFrame, width: int) -> np.ndarray:
    """[symbol, width] the first values of `id` for each `symbol`, padded with zeros."""
    packed = rows.with_columns(column=pl.int_range(pl.len()).over("symbol")).filter(pl.col("column") < width)
    ids = np.zeros((symbols.SYMBOL_COUNT, width), np.int64)
    ids[packed["symbol"], packed["column"]] = packed["id"]
    return ids


class HanziErrorSampler:
    def __init__(self, vocabulary: hanzi.HanziVocabulary, confusions: pl.DataFrame, seed: int) -> None:
        rng, known_symbols = np.random.default_rng(seed), vocabulary.known_symbols
        intended = known_symbols.repeat(_SAMPLE_COUNT)
        ranks = (rng.random(len(intended)) ** 3 * len(known_symbols)).astype(int)  # skewed to frequent characters
        is_unrelated = rng.random(len(intended)) < _RANDOM_ERROR_RATE
        errors = np.where(is_unrelated, known_symbols[ranks], sample_errors(intended, confusions, rng))
        self.vocabulary, self._errors = vocabulary, errors.reshape(-1, _SAMPLE_COUNT)
        self._row_by_symbol = vocabulary.ids[:, 0] - hanzi.FIRST_HAN_ID  # negative outside the vocabulary

    @classmethod
    def from_model(cls, model: Model, seed: int) -> Self | None:
        """A sampler that is adapted to the training logs of `model`, or None if `model` has no Hanzi encoder."""
        if (encoder := model.encoder.word_encoder.hanzi_encoder) is None:
            return None
        error_counts = pl.read_parquet(model.directory / CHARACTER_MODEL / "slips.parquet")
        return cls(encoder.vocabulary, adapt_confusions(CHARACTER_LANGUAGE, error_counts), seed)

    def __call__(self, intended: np.ndarray, error_mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The `intended` symbols with errors at `error_mask`, and at some of the following positions."""
        is_continued = np.roll(error_mask, 1) & (rng.random(len(intended)) < _CONTINUATION_RATE)
        rows, typed = self._row_by_symbol[intended], intended.copy()
        is_error = (error_mask | is_continued) & (rows >= 0)
        typed[is_error] = self._errors[rows[is_error], rng.integers(_SAMPLE_COUNT, size=is_error.sum())]
        return typed
