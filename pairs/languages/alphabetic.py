"""The base class of languages that are written with letters and spaces."""

import inspect
from abc import abstractmethod
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from pairs.io.cache import TableCache
from pairs.languages.base import Language, NegativeGenerator
from pairs.languages.lexicon import IS_COMMON_WORD, LexicalFeatures, build_lexicon
from pairs.languages.morphology import Morphology, SearchTerms
from pairs.languages.negatives import WordNegativeGenerator
from pairs.spelling.error_model import EditErrorModel
from pairs.spelling.language_model import LanguageModel
from pairs.spelling.letter_model import LetterModel
from pairs.spelling.phonetics import PhonemeRules
from pairs.text import letters, tokens
from pairs.text.kinds import is_spacing_error
from pairs.text.letters import Alphabet
from pairs.text.reasons import select_first_reason

_SAMPLE_ERROR_RATE = 0.04  # the probability that `inject_errors` misspells a word of more than 3 letters
_SAMPLE_JOIN_RATE = 0.003  # the probability that `inject_errors` deletes a space


class AlphabeticLanguage(Language):
    """A subclass declares the attributes below. Resources load on first use, and derived tables are cached on disk."""

    alphabet: Alphabet
    morphology: Morphology
    search_terms: SearchTerms
    single_letter_words: tuple[str, ...]
    foreign_codes: tuple[str, ...]  # languages whose common words appear in the logs and are not misspellings
    data_packages: tuple[str, ...]  # import names of the data sources other than wordfreq and pyspellchecker
    error_model_path: Path
    phoneme_rules_path: Path

    @abstractmethod
    def read_pronunciations(self) -> pl.DataFrame:
        """The pronouncing dictionary, with the columns `word` and `phonemes`."""

    @abstractmethod
    def find_regional_spellings(self, words: pl.DataFrame) -> pl.DataFrame:
        """`word` and `variant_of` for the regional spellings among `words` (`word`, `zipf`, `known`, `phonemes`)."""

    @abstractmethod
    def compute_phonetic_key(self, phonemes: pl.Expr) -> pl.Expr:
        """Merges the phonemes that people confuse when they spell by sound."""

    @abstractmethod
    def load_language_model(self) -> LanguageModel: ...

    @cached_property
    def cache(self) -> TableCache:
        directories = Path(__file__).parent, Path(inspect.getfile(type(self))).parent
        sources = [path for directory in directories for path in directory.glob("*.py")]
        sources += [Path(inspect.getfile(dependency)) for dependency in (tokens, LetterModel)]
        return TableCache(self.code, ("spellchecker", "wordfreq", *self.data_packages), sources)

    @cached_property
    def lexicon(self) -> pl.DataFrame:
        """The general words, with the columns of `lexicon.SCHEMA`."""
        return self.cache("words", lambda: build_lexicon(self))

    @cached_property
    def lexical_features(self) -> LexicalFeatures:
        return LexicalFeatures(self.lexicon, self.morphology)

    @cached_property
    def language_model(self) -> LanguageModel:
        return self.load_language_model()

    @cached_property
    def error_model(self) -> EditErrorModel:
        return EditErrorModel.load(self.alphabet, self.error_model_path)

    @cached_property
    def phoneme_rules(self) -> PhonemeRules:
        return PhonemeRules(self.alphabet, self.phoneme_rules_path)

    @cached_property
    def letter_model(self) -> LetterModel:
        def fit_model() -> np.ndarray:
            words = self.lexicon.filter(pl.col("trusted") | pl.col("phonemes").is_not_null())["word"]
            return LetterModel.from_words(self.alphabet, words).log_probabilities

        return LetterModel(self.alphabet, self.cache.load_array("letter-model", fit_model))

    @cached_property
    def regional_spellings(self) -> pl.DataFrame:
        return self.lexicon.select("word", "variant_of").drop_nulls()

    def normalize_spelling(self, word: pl.Expr) -> pl.Expr:
        """One form for all valid spellings of `word`: color for colour, jalapeno for jalapeño."""
        return tokens.remove_accents(word).replace(*self.regional_spellings)

    def is_variant(self, word: pl.Expr, other: pl.Expr) -> pl.Expr:
        return self.normalize_spelling(word) == self.normalize_spelling(other)

    def is_used_in(self, text: pl.Expr) -> pl.Expr:
        return text.is_not_null()  # the default language: a later entry of `LANGUAGES` takes precedence

    def transcribe_words(self, words: pl.Series) -> pl.Series:
        listed = self.lexicon.select("word", "phonemes").drop_nulls()
        phonemes = words.to_frame("word").join(listed, on="word", how="left", maintain_order="left")["phonemes"]
        unlisted_rows = phonemes.is_null().arg_true()
        return phonemes.scatter(unlisted_rows, self.phoneme_rules.predict_phonemes(words.gather(unlisted_rows)))

    def classify_pairs(self) -> pl.Expr:
        typed, intended = pl.col("misspelled"), pl.col("correct")
        kinds = {
            "variant": self.is_variant(typed, intended),
            "spacing": is_spacing_error(typed, intended),
            "real-word": typed.is_in(self.lexicon.filter(IS_COMMON_WORD)["word"].implode()),
        }
        return select_first_reason(kinds).fill_null("typo")

    def create_negative_generator(self, valid_words: pl.Series, corrections: pl.Series) -> NegativeGenerator:
        return WordNegativeGenerator(self, valid_words, corrections)

    def inject_errors(self, lines: list[str], rng: np.random.Generator) -> list[str]:
        words = [word for line in lines for word in line.split()]
        misspellings = letters.from_code_points(self.error_model.sample_errors(letters.to_code_points(words), rng))
        typed = (
            misspelling if len(word) > 3 and rng.random() < _SAMPLE_ERROR_RATE else word
            for word, misspelling in zip(words, misspellings, strict=True)
        )
        return [
            "".join(next(typed) + " " * (rng.random() > _SAMPLE_JOIN_RATE) for _ in line.split()).strip()
            for line in lines
        ]
