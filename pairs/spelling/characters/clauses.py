"""Splits lines at punctuation into clauses. A clause is a row of symbols between two `BOUNDARY` symbols."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import polars as pl

from pairs.spelling.characters import symbols
from pairs.spelling.characters.resources import CharacterResources, normalize_words
from pairs.text import tokens

CLAUSE_WIDTH = 56  # includes the boundaries, and the characters that corrections insert
_MAX_TOKEN_COUNT = 36  # a longer clause is cut into segments
_CUT_MARGIN = 3  # non-editable tokens on each side of a segment cut, which may split a word


class ClauseBatch(NamedTuple):
    symbols: np.ndarray  # [clause, CLAUSE_WIDTH] padded with 0
    editable: np.ndarray  # [clause, CLAUSE_WIDTH] bool
    texts: pl.Series  # [clause] normalized text
    latin_words: pl.Series  # [clause] a list of structs with `position` and `word`, or null if there are none

    def take(self, indexes: np.ndarray) -> ClauseBatch:
        symbols, editable = self.symbols[indexes], self.editable[indexes]
        return ClauseBatch(symbols, editable, self.texts[indexes], self.latin_words[indexes])

    def list_latin_words(self) -> pl.DataFrame:
        """One row per Latin word, with its `clause`, `position` and `word`."""
        lists = self.latin_words.to_frame("words").select(clause=pl.int_range(pl.len(), dtype=pl.Int32), words="words")
        return lists.drop_nulls().explode("words", empty_as_null=False).unnest("words")


def split_clauses(
    language: CharacterResources, lines: pl.Series, protected: Collection[str] = ()
) -> tuple[ClauseBatch, pl.DataFrame]:
    """The distinct clauses, in which the normalized `protected` words are not editable, and the tokens of `lines`.

    A token has `line`, `start`, `end`, `typed`, normalized `word`, `clause`, and `position` in that clause's row.
    """
    line_tokens, distinct = _assign_clause_ids(_tokenize_lines(language, lines))
    rows, editable = np.zeros((len(distinct), CLAUSE_WIDTH), np.uint16), np.ones((len(distinct), CLAUSE_WIDTH), bool)
    rows[line_tokens["clause"], line_tokens["position"]] = line_tokens["symbol"]
    rows[:, 0] = symbols.BOUNDARY
    rows[np.arange(len(rows)), np.count_nonzero(rows, axis=1)] = symbols.BOUNDARY
    non_editable = line_tokens.filter(pl.col("is_near_cut") | _is_in_words(language, line_tokens, protected))
    editable[non_editable["clause"], non_editable["position"]] = False
    latin = line_tokens.filter(symbol=symbols.LATIN).group_by("segment").agg(latin_words=pl.struct("position", "word"))
    distinct = distinct.join(latin, on="segment", how="left", maintain_order="left")
    clauses = ClauseBatch(rows, editable, distinct["text"], distinct["latin_words"])
    return clauses, line_tokens.drop("segment", "symbol", "is_near_cut")


def find_word_matches(line_tokens: pl.DataFrame, words: pl.Series) -> pl.DataFrame:
    """Each `word` that matches whole tokens of one clause, with the row indexes of its `first` and `last` token."""
    ends_clause = (line_tokens["position"].shift(-1) == 1).cast(pl.Int64).fill_null(0)
    texts = line_tokens["word"] + ends_clause.replace_strict({0: "", 1: "\n"})
    ends = texts.str.len_chars().cast(pl.Int64).cum_sum()
    spans = pl.DataFrame({"start": ends - texts.str.len_chars(), "end": ends - ends_clause}).with_row_index("row")
    text, patterns = pl.lit(texts).str.join(), words.filter(words != "").unique().implode()
    matches = pl.select(
        start=text.str.find_many(patterns, overlapping=True), word=text.str.extract_many(patterns, overlapping=True)
    ).explode("start", "word", empty_as_null=False)
    matches = matches.cast({"start": pl.Int64}).with_columns(end=pl.col("start") + pl.col("word").str.len_chars())
    matches = matches.join(spans.select("start", first="row"), on="start")
    return matches.join(spans.select("end", last="row"), on="end").select("word", "first", "last")


def _tokenize_lines(language: CharacterResources, lines: pl.Series) -> pl.DataFrame:
    """The words, numbers and characters of the lines in `language`, with their `segment` and `is_near_cut`."""
    typed, word = pl.col("typed"), pl.col("word")
    rows = lines.to_frame("typed").with_row_index("line").filter(language.is_used_in(typed))
    rows = rows.with_columns(tokens.split_tokens(typed)).explode("typed", empty_as_null=False)
    han_symbol = word.replace_strict(*language.load_characters().select("character", "symbol"), default=symbols.OTHER)
    han_case = pl.when(word.str.contains(f"^{symbols.ENCODABLE_PATTERN}$")).then(han_symbol)
    symbol = han_case.when((word == tokens.MASK) | language.is_used_in(word)).then(symbols.OTHER)
    normalized = language.normalize_script(tokens.normalize_text(tokens.mask_token(typed)))
    distinct = rows.select(typed.unique()).with_columns(word=normalized)
    distinct = distinct.with_columns(symbol=symbol.when(tokens.is_word(word)).then(symbols.LATIN).cast(pl.UInt16))
    rows = rows.join(distinct, on="typed", maintain_order="left")

    length, starts_line = typed.str.len_chars().cast(pl.Int32), pl.col("line").ne_missing(pl.col("line").shift())
    offset, phrase = length.cum_sum() - length, (starts_line | pl.col("symbol").is_null()).cum_sum()
    rows = rows.with_columns(start=offset - pl.when(starts_line).then(offset).forward_fill(), phrase=phrase)
    rows = rows.drop_nulls("symbol").with_columns(end=pl.col("start") + length)
    position, is_near_cut = _cut_phrases(rows["phrase"].to_numpy())
    segment = (position == 1).cumsum(dtype=np.int32)
    return rows.drop("phrase").with_columns(position=position, segment=segment, is_near_cut=is_near_cut)


def _assign_clause_ids(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The token `rows` of Han segments with a `clause` id, and a table of each clause's first `segment` and `text`."""
    # Two segments are the same clause only if their tokens and the sums of their near-cut positions are equal.
    text, margins = pl.col("word").str.join(" "), pl.col("position").filter("is_near_cut").sum()
    segments = rows.group_by("segment", maintain_order=True).agg(text=text, margins=margins)
    segments = segments.filter(pl.col("text").str.contains(symbols.ENCODABLE_PATTERN))
    first_ids = segments.select(pl.col("segment").min().over("text", "margins")).to_series()
    clause_ids = np.full(len(rows) + 1, -1, np.int32)  # [segment] -1 for a segment without a Han character
    clause_ids[segments["segment"]] = first_ids.rank("dense") - 1
    distinct = segments.filter(segment=first_ids).select("segment", pl.col("text").str.replace_all(" ", ""))
    return rows.with_columns(clause=clause_ids[rows["segment"]]).filter(pl.col("clause") >= 0), distinct


def _cut_phrases(phrase_ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each token's 1-based position in its segment, and whether it is near a cut. Punctuation delimits a phrase."""
    lengths = np.bincount(phrase_ids).astype(np.int32)
    offset = np.arange(len(phrase_ids), dtype=np.int32) - (lengths.cumsum(dtype=np.int32) - lengths)[phrase_ids]
    from_cut, to_cut = offset % _MAX_TOKEN_COUNT, _MAX_TOKEN_COUNT - offset % _MAX_TOKEN_COUNT
    follows_cut = (offset >= _MAX_TOKEN_COUNT) & (from_cut < _CUT_MARGIN)
    return from_cut + 1, follows_cut | (to_cut <= _CUT_MARGIN) & (offset + to_cut < lengths[phrase_ids])


def _is_in_words(language: CharacterResources, rows: pl.DataFrame, words: Collection[str]) -> np.ndarray:
    """Whether each token in `rows` is part of one of `words`."""
    if not words:
        return np.zeros(len(rows), bool)
    matches = find_word_matches(rows, normalize_words(language, words))
    starts, ends = (np.bincount(index, minlength=len(rows) + 1) for index in (matches["first"], matches["last"] + 1))
    return (starts - ends).cumsum()[:-1] > 0
