"""The types that the word and character miners share: the user's lexicons, the input and the result."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Protocol, Self

import polars as pl

from pairs.config import MineConfig, ResourceConfig
from pairs.errors import PairsError
from pairs.io.tables import read_table, read_words
from pairs.languages.alphabetic import AlphabeticLanguage
from pairs.mining.counting.counts import CorpusCounts
from pairs.spelling.error_model import EditErrorModel
from pairs.text import privacy


class UserLexicons(NamedTuple):
    titles: pl.Series  # the catalogue's `text` column, with private tokens masked
    lexicon: pl.Series
    protected: pl.Series

    @classmethod
    def from_config(cls, config: MineConfig) -> Self:
        empty, encoding = pl.Series("text", [], dtype=pl.String), config.encoding
        titles = read_table(Path(config.catalog), ["text"], encoding)["text"] if config.catalog else empty
        titles = titles.cast(pl.String).drop_nulls()
        if config.catalog and not titles.str.contains(r"\S").any():  # probably a failed export
            raise PairsError(f"{config.catalog} has no row with a `text`. Export it again, or omit --catalog.")
        word_lists = (read_words(Path(path), encoding) if path else empty for path in (config.lexicon, config.protect))
        return cls(privacy.mask_texts(titles), *word_lists)


class MiningInput(NamedTuple):
    counts: CorpusCounts
    user_lexicons: UserLexicons
    general_error_model: EditErrorModel
    resources: ResourceConfig
    lang: str  # a language code, or "auto"
    word_language: AlphabeticLanguage


class Saveable(Protocol):
    def save(self, directory: Path, /) -> None: ...


class MiningResult(NamedTuple):
    lines: pl.DataFrame  # `CorpusCounts.lines`, with possible ids and passwords masked
    error_model: EditErrorModel  # fitted on these logs only
    candidates: pl.DataFrame
    words: pl.DataFrame  # the columns of words.parquet, where `given` marks a word from the user's lexicons
    artifacts: Mapping[str, Saveable | None] = {}  # models by subdirectory of the workdir; None leaves it empty
