"""Splits titles and queries into search tokens: runs of letters, numbers, and single Han characters.

These are finer than the model's tokens, because sizes and codes are spaced inconsistently: TX-450B, tx450b, tx 450 b.
"""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

import polars as pl
import regex

from pairs.languages import CHARACTER_LANGUAGE, WORD_LANGUAGE
from pairs.text.scripts import HAN, has_han
from pairs.text.tokens import normalize_text, remove_accents

PHRASE_BOUNDARY = ","  # the token for any punctuation that ends a phrase

_LETTER = rf"(?:(?!{HAN})[\p{{L}}\p{{M}}])"
_TOKEN_PATTERN = regex.compile(
    rf"""(?P<number>\d{{1,3}}(?:,\d{{3}})+(?!\d) | \d+[./⁄]\d+ | \d+ | ^\.\d+)
    | (?P<sign>(?<=\d)(?:''|′′|["”′°%]|'(?!s)) | [*×](?=\d) | (?<=\w)\+ | ^[&×]$ | ^w/(?!o$))
    | (?P<word>(?<=\d)(?:in|ft|[cm]m)(?=x\d) | {HAN}
        | (?:\b[dlo]'(?={_LETTER}))?{_LETTER}+(?:['&]{_LETTER}{{1,2}}\b)?)  # l'oreal, men's, m&ms
    | (?P<boundary>[,;(\[|【、] | ^[-–—]$)""",
    regex.VERBOSE,
)
_BEFORE_FRACTION = regex.compile("(?=[¼-¾⅐-⅞])")


class SearchToken(NamedTuple):
    text: str
    group_index: int  # search tokens from the same whitespace-delimited token have the same index


def tokenize_query(text: str) -> list[SearchToken]:
    groups = enumerate(split_search_tokens(text.split()))
    return [SearchToken(token, index) for index, tokens in groups for token in tokens if token != PHRASE_BOUNDARY]


def split_search_tokens(texts: list[str]) -> Iterator[list[str]]:
    """The search tokens of each of `texts`, which contain no whitespace."""
    non_ascii = [text for text in texts if not text.isascii()]
    normalized = dict(zip(non_ascii, _normalize_unicode(non_ascii), strict=True)) if non_ascii else {}
    for text in texts:
        yield list(map(_normalize_match, _TOKEN_PATTERN.finditer(normalized.get(text) or text.lower())))


@lru_cache(maxsize=100_000)
def normalize_term(word: str) -> str:
    """One form for singular and plural, for regional spellings, and for a unit and its abbreviation."""
    return WORD_LANGUAGE.search_terms.normalize_word(_load_regional_spellings().get(word, word))


@cache
def _load_regional_spellings() -> dict[str, str]:
    return dict(WORD_LANGUAGE.regional_spellings.rows())


def is_alphabetic(token: str) -> bool:
    return token.isalpha() and not has_han(token)


def _normalize_unicode(texts: list[str]) -> list[str]:
    # Unicode normalization would expand ™ to letters, and 1½ to 11⁄2.
    spaced = pl.Series([_BEFORE_FRACTION.sub(" ", text).replace("™", " ") for text in texts])
    normalized = pl.select(remove_accents(normalize_text(pl.lit(spaced)))).to_series().to_list()
    return [text.translate(_build_script_table()) if has_han(text) else text for text in normalized]


@cache
def _build_script_table() -> dict[int, int]:
    """A table for `str.translate`, because one call of `normalize_script` exceeds the time of a search."""
    characters = "".join(map(chr, range(0x3400, 0xA000)))  # the unified ideographs of the Basic Multilingual Plane
    return str.maketrans(characters, pl.select(CHARACTER_LANGUAGE.normalize_script(pl.lit(characters))).item())


def _normalize_match(match: regex.Match[str]) -> str:
    text = match[0]
    if match.lastgroup == "number":
        text = text.replace(",", "").replace("⁄", "/")
        return regex.sub(r"^\.", "0.", text).rstrip("0").rstrip(".") if "." in text else text
    if match.lastgroup == "word":
        return text.replace("'", "").replace("&", "")
    return WORD_LANGUAGE.search_terms.signs.get(text, PHRASE_BOUNDARY)
