"""The lexicon of an alphabetic language: `build_lexicon` builds it, and `LexicalFeatures` queries it."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from pairs.languages.morphology import Morphology
from pairs.spelling.generators.symmetric_delete import SymmetricDeleteIndex
from pairs.text import letters, tokens
from pairs.text.lookups import find_sorted_keys

if TYPE_CHECKING:
    from pairs.languages.alphabetic import AlphabeticLanguage

SCHEMA = {
    "word": pl.String,
    "zipf": pl.Float32,  # log10 of the word's count per billion words of general text; 0 if unseen
    "known": pl.Boolean,  # a dictionary word, or a regional spelling of one
    "trusted": pl.Boolean,  # known, or frequent and not a likely misspelling: wifi, but not recieve
    "foreign": pl.Float32,  # the highest zipf in another language; 0 if unseen
    "phonemes": pl.String,  # from the pronouncing dictionary, which includes many names; otherwise null
    "variant_of": pl.String,  # the standard spelling of a regional spelling (color for colour); otherwise null
}

# The thresholds below are zipf values, set by inspecting the words on either side of them.
MIN_COMMON_ZIPF = 2.5  # rarer dictionary words are typed by accident about as often as on purpose
MIN_FOREIGN_ZIPF_GAP = 1.5  # a foreign word's zipf in its own language minus its zipf in this language
_MIN_FOREIGN_ZIPF = 3.5
_MIN_TRUSTED_ZIPF = 2.3  # a word that the dictionary lacks is trusted from this zipf
_LONG_WORD_LENGTH, _MIN_LONG_TRUSTED_ZIPF = 8, 1.4  # long strings seldom recur by chance
_MIN_MISSPELLING_ZIPF_GAP = 1.3  # a word's zipf minus the zipf of a likely misspelling of it

IS_COMMON_WORD = pl.col("known") & (pl.col("zipf") >= MIN_COMMON_ZIPF)
_IS_FOREIGN = (pl.col("foreign") >= _MIN_FOREIGN_ZIPF) & (pl.col("foreign") > pl.col("zipf") + MIN_FOREIGN_ZIPF_GAP)
IS_VALID_WORD = pl.col("trusted") | _IS_FOREIGN
LEXICAL_FEATURE_COUNT = 4
ZIPF_SCALE = 3  # the network's zipf inputs are divided by this, which brings them near 1
_TRUSTED_COLUMN, _VALID_COLUMN = LEXICAL_FEATURE_COUNT, LEXICAL_FEATURE_COUNT + 1
_MIN_STEM_ZIPF = 4.0  # a dictionary word with this zipf is valid after any productive prefix


def build_lexicon(language: AlphabeticLanguage) -> pl.DataFrame:
    """Merges wordfreq, pyspellchecker and the pronouncing dictionary into one row per word, in `SCHEMA`."""
    from spellchecker import SpellChecker

    word, zipf, letter = pl.col("word"), pl.col("zipf"), language.alphabet.letter_pattern
    dictionary = pl.DataFrame({"word": list(SpellChecker(language.code)), "known": True})
    foreign = pl.concat(_read_frequencies(code, "small") for code in language.foreign_codes)
    words = _read_frequencies(language.code, "large")
    for table in (dictionary, language.read_pronunciations(), foreign.group_by("word").agg(foreign=zipf.max())):
        words = words.join(table, on="word", how="full", coalesce=True)
    words = words.filter(word.str.contains(f"^{letter}+('{letter}+)*$") & tokens.is_word(word))
    words = words.with_columns(pl.col("zipf", "foreign").fill_null(0), pl.col("known").fill_null(False))
    words = words.join(language.find_regional_spellings(words), on="word", how="left")
    words = words.with_columns(known=pl.col("known") | pl.col("variant_of").is_not_null())
    is_long = word.str.len_chars() >= _LONG_WORD_LENGTH
    frequent = words.filter((zipf >= _MIN_TRUSTED_ZIPF) | is_long & (zipf >= _MIN_LONG_TRUSTED_ZIPF))
    trusted = frequent.join(_find_misspellings(frequent, language), on="word", how="anti")["word"]
    words = words.with_columns(trusted=pl.col("known") | word.is_in(trusted.implode()))
    return words.select(*SCHEMA).cast(pl.Schema(SCHEMA)).sort("word")


def _read_frequencies(code: str, list_size: str) -> pl.DataFrame:
    import wordfreq

    bands = wordfreq.get_frequency_list(code, list_size)  # band n has the words of frequency 10^(-n/100)
    zipfs = np.repeat(9 - np.arange(len(bands)) / 100, [len(band) for band in bands])
    return pl.DataFrame({"word": [word for band in bands for word in band], "zipf": zipfs})


def _find_misspellings(words: pl.DataFrame, language: AlphabeticLanguage) -> pl.DataFrame:
    """The `words` that share a one-deletion key with a far more frequent word. Below 6 letters, only dont for don't."""
    code_points = letters.to_code_points(words["word"])
    neighbors = SymmetricDeleteIndex(code_points, 1).find_neighbors(code_points, 1)
    queries, targets = words[neighbors["query"]], words[neighbors["target"]]
    pairs = queries.select("word", intended=targets["word"], zipf_gap=targets["zipf"] - queries["zipf"])
    typed, intended, zipf_gap = pl.col("word"), pl.col("intended"), pl.col("zipf_gap")
    is_inflected = typed.str.ends_with("'s") | language.morphology.is_inflection(typed, intended)
    is_edited = (typed.str.len_chars() >= 6) & ~is_inflected & (zipf_gap >= _MIN_MISSPELLING_ZIPF_GAP)
    return pairs.filter(is_edited | (typed == intended.str.replace("'", "")) & (zipf_gap > 0.5))


class LexicalFeatures:
    def __init__(self, lexicon: pl.DataFrame, morphology: Morphology) -> None:
        self._lexicon, self._morphology = lexicon, morphology
        features = pl.col("zipf", "foreign") / ZIPF_SCALE, "known", pl.col("phonemes").is_not_null()
        table = lexicon.select(*features, "trusted", valid=IS_VALID_WORD).cast(pl.Float32).to_numpy()
        hashes = lexicon["word"].hash().to_numpy()
        self._hashes, self._table = hashes[order := hashes.argsort()], table[order]

    def get_features(self, words: letters.Strings) -> np.ndarray:
        """[word, feature] zipf and foreign zipf over `ZIPF_SCALE`, is known, has phonemes. All 0 if unlisted."""
        return self._get_rows(words)[:, :LEXICAL_FEATURE_COUNT]

    def get_zipf(self, words: letters.Strings) -> np.ndarray:
        """The zipf of each word, or 0 if the lexicon lacks the word."""
        return self._get_rows(words)[:, 0] * ZIPF_SCALE

    def is_trusted(self, words: letters.Strings) -> np.ndarray:
        """Whether each word is valid in this language, including prefixed forms such as `unmount`."""
        return (self._get_rows(words)[:, _TRUSTED_COLUMN] > 0) | self._is_derived(words)

    def is_valid(self, words: letters.Strings) -> np.ndarray:
        """Whether each word is trusted, or is a common word of another language."""
        return (self._get_rows(words)[:, _VALID_COLUMN] > 0) | self._is_derived(words)

    def is_common(self, words: letters.Strings, min_zipf: float = MIN_COMMON_ZIPF) -> np.ndarray:
        """Whether each word is a dictionary word with a zipf of at least `min_zipf`."""
        zipf, _, known, *_ = self._get_rows(words).T
        return known * zipf * ZIPF_SCALE >= min_zipf

    def list_other_words(self, words: letters.Strings) -> pl.Series:
        """The valid words and names that are not among `words`."""
        valid = self._lexicon.filter(IS_VALID_WORD | pl.col("phonemes").is_not_null())
        return valid.filter(~pl.col("word").is_in(pl.Series(words).implode()))["word"]

    def _is_derived(self, words: letters.Strings) -> np.ndarray:
        stems = self._morphology.strip_productive_prefix(pl.lit(pl.Series(words, dtype=pl.String)))
        return self.is_common(pl.select(stems.fill_null("")).to_series(), _MIN_STEM_ZIPF)

    def _get_rows(self, words: letters.Strings) -> np.ndarray:
        rows, is_listed = find_sorted_keys(self._hashes, pl.Series(words, dtype=pl.String).hash().to_numpy())
        return self._table[rows] * is_listed[:, None]
