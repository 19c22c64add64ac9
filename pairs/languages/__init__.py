"""The registry of languages. Other packages reach a language only through these objects."""

from collections.abc import Iterator

import polars as pl

from pairs.errors import PairsError
from pairs.languages.alphabetic import AlphabeticLanguage
from pairs.languages.base import Language
from pairs.languages.characters import CharacterLanguage
from pairs.languages.en import English
from pairs.languages.zh import Chinese

# A workdir or model has one language of each type.
WORD_LANGUAGE: AlphabeticLanguage = English()
CHARACTER_LANGUAGE: CharacterLanguage = Chinese()
LANGUAGES: dict[str, Language] = {language.code: language for language in (WORD_LANGUAGE, CHARACTER_LANGUAGE)}


def get_language(code: str) -> Language:
    if code not in LANGUAGES:
        raise PairsError(f"The language {code!r} is not supported. Choose from: {', '.join(LANGUAGES)}.")
    return LANGUAGES[code]


def group_by_language(rows: pl.DataFrame, *columns: str) -> Iterator[tuple[Language, pl.DataFrame]]:
    """Yields the non-empty groups of `rows`. A row belongs to the last of `LANGUAGES` used in any of `columns`."""
    matches = (
        pl.when(pl.any_horizontal(language.is_used_in(pl.col(columns)))).then(pl.lit(code))
        for code, language in reversed(LANGUAGES.items())
    )
    codes = rows.select(pl.coalesce(matches)).to_series()
    for code, language in LANGUAGES.items():
        if len(language_rows := rows.filter(codes == code)):
            yield language, language_rows


def classify_pairs(pairs: pl.DataFrame) -> pl.DataFrame:
    """The columns `misspelled` and `correct` of `pairs`, with each pair's `kind` and `lang`."""
    groups = group_by_language(pairs, "misspelled", "correct")
    parts = (rows.with_columns(kind=language.classify_pairs(), lang=pl.lit(language.code)) for language, rows in groups)
    return pl.concat(parts).select("misspelled", "correct", "kind", "lang")
