"""Splits a batch of lines into tokens with character offsets."""

from itertools import chain, compress
from typing import NamedTuple

import numpy as np
import polars as pl

from pairs.text import tokens
from pairs.text.scripts import HAN

_TOKEN = pl.col("token")
_TYPE_COLUMNS = (
    tokens.normalize_text(_TOKEN).alias("word"),
    tokens.is_word(_TOKEN).alias("is_word"),
    _TOKEN.str.contains(r"^\p{Lu}").alias("is_capitalized"),
    _TOKEN.str.contains(r"^\p{Lu}{2}").alias("is_upper"),
    _TOKEN.str.contains(rf"^[^\\]*[\p{{L}}\p{{N}}{HAN}]|\\[^nrt].").alias("is_content"),  # not a separator or an escape
)
# polars rebuilds the regex state of a literal pattern on each call, which takes longer than encoding a query. It reuses
# the state if the pattern is a column of at least two rows, so `tokenize_texts` appends two empty lines.
_SPLIT_TOKENS = pl.col("text").str.extract_all(pl.repeat(tokens.TOKEN_PATTERN, pl.len()))


class TokenTypes(NamedTuple):
    """One entry per distinct token."""

    token: list[str]  # as typed
    word: list[str]  # normalized
    is_word: np.ndarray
    is_capitalized: np.ndarray
    is_upper: np.ndarray  # starts with two capitals


class TokenBatch(NamedTuple):
    """One entry per word, number or address."""

    line_index: np.ndarray
    start: np.ndarray  # character offsets in the line
    end: np.ndarray  # exclusive
    type_index: np.ndarray  # the token's index in `types`
    types: TokenTypes

    @property
    def is_line_start(self) -> np.ndarray:
        return self.line_index != np.concatenate([[-1], self.line_index])[:-1]

    @property
    def is_adjacent(self) -> np.ndarray:
        """Whether exactly one character separates each token from the previous one."""
        return ~self.is_line_start & (self.start == np.concatenate([[0], self.end])[:-1] + 1)

    def to_frame(self) -> pl.DataFrame:
        types = pl.DataFrame(self.types._asdict(), schema_overrides={"token": pl.String, "word": pl.String})
        return types[self.type_index].with_columns(line=self.line_index, start=self.start, end=self.end)


def tokenize_texts(texts: list[str]) -> TokenBatch:
    lines = pl.Series("text", [*texts, "", ""], pl.String).to_frame().select_seq(_SPLIT_TOKENS).to_series().to_list()
    all_tokens = list(chain.from_iterable(lines))  # including separators, so their lengths sum to offsets
    type_ids = {token: index for index, token in enumerate(dict.fromkeys(all_tokens))}
    words, *flags = pl.Series("token", list(type_ids), pl.String).to_frame().select_seq(_TYPE_COLUMNS).get_columns()
    *type_flags, is_content = np.array([flag.to_list() for flag in flags], bool)
    typed, normalized = list(compress(type_ids, is_content)), list(compress(words.to_list(), is_content))
    types = TokenTypes(typed, normalized, *(flag[is_content] for flag in type_flags))
    type_id = np.fromiter(map(type_ids.__getitem__, all_tokens), np.int64, len(all_tokens))
    line_index = np.arange(len(lines)).repeat(list(map(len, lines)))
    lengths = np.fromiter(map(len, type_ids), np.int64, len(type_ids))[type_id]
    offsets = lengths.cumsum() - lengths
    start, mask = offsets - offsets[np.searchsorted(line_index, line_index)], is_content[type_id]
    type_index = (is_content.cumsum() - 1)[type_id[mask]]
    return TokenBatch(line_index[mask], start[mask], (start + lengths)[mask], type_index, types)
