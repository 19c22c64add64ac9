"""The interface that every language implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

# Takes pairs (`row`, `misspelled`, `correct`). Returns a row per `negative`, with `negative_kind` and `rank` (0: best).
type NegativeGenerator = Callable[[pl.DataFrame], pl.DataFrame]


class SampleTemplates(NamedTuple):
    """The vocabulary of a synthetic shop log. Names are separated by whitespace, and a hyphen stands for a space."""

    products: str
    qualities: str
    brands: str  # fictional, so that only the log contains them
    queries: list[str]  # format strings with the fields `product`, `quality` and `brand`
    requests: dict[str, list[str]]  # format strings like `queries`, keyed by label


class Language(ABC):
    """Subclass `AlphabeticLanguage` or `CharacterLanguage`: that choice selects the miner and the encoder."""

    code: str  # ISO 639-1
    name: str
    sample_templates: SampleTemplates
    license_terms: tuple[str, ...] = ()  # the licences of the language's data, as Markdown for model and dataset cards

    @abstractmethod
    def is_used_in(self, text: pl.Expr) -> pl.Expr:
        """Whether `text` belongs to this language, unless a later entry of `LANGUAGES` matches too."""

    @abstractmethod
    def transcribe_words(self, words: pl.Series) -> pl.Series:
        """The pronunciation of each word, as a string that edit distances apply to."""

    @abstractmethod
    def classify_pairs(self) -> pl.Expr:
        """The `kind` of a pair that the user supplied as `misspelled` and `correct`."""

    @abstractmethod
    def create_negative_generator(self, valid_words: pl.Series, corrections: pl.Series) -> NegativeGenerator:
        """A generator for pairs whose `correct` is in `corrections`. `valid_words` is by descending frequency."""

    @abstractmethod
    def inject_errors(self, lines: list[str], rng: np.random.Generator) -> list[str]:
        """`lines` with random misspellings, for the sample log."""
