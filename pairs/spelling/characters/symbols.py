"""Characters as 15-bit symbols, so that up to four of them pack into one integer n-gram."""

import numpy as np
import polars as pl

from pairs.text import letters

# 0 is padding. `BOUNDARY` delimits a clause, `LATIN` is a Latin word, and `OTHER` a number or a very rare character.
BOUNDARY, LATIN, OTHER, FIRST_HAN = 1, 2, 3, 4
SYMBOL_BITS, MAX_ORDER = 15, 4
SYMBOL_COUNT = 1 << SYMBOL_BITS
SYMBOL_MASK = SYMBOL_COUNT - 1  # the bits of an n-gram's last symbol
ENCODABLE_RANGE = range(0x3400, 0xA000)  # the code points that map to distinct symbols
ENCODABLE_PATTERN = f"[{chr(ENCODABLE_RANGE[0])}-{chr(ENCODABLE_RANGE[-1])}]"
_OFFSET = ENCODABLE_RANGE.start - FIRST_HAN


def encode_words(words: letters.Strings) -> np.ndarray:
    """[word, position], padded with zeros. A character outside `ENCODABLE_RANGE` becomes `OTHER`."""
    code_points = letters.to_code_points(words)
    is_encodable = (code_points >= ENCODABLE_RANGE.start) & (code_points < ENCODABLE_RANGE.stop)
    return np.where(is_encodable, code_points - _OFFSET, OTHER * (code_points > 0)).astype(np.uint16)


def encode_characters(characters: letters.Strings) -> np.ndarray:
    return encode_words(characters)[:, 0]


def decode_rows(symbols: np.ndarray) -> pl.Series:
    """The inverse of `encode_words`. The symbols before `FIRST_HAN` become control characters."""
    code_points = np.where(symbols < FIRST_HAN, symbols, symbols.astype(np.uint32) + _OFFSET)
    return pl.Series(letters.from_code_points(code_points), dtype=pl.String)


def decode_spans(rows: np.ndarray, row: np.ndarray, start: np.ndarray, end: np.ndarray) -> pl.Series:
    """The text of each `rows[row, start:end]`."""
    positions = start[:, None] + np.arange((end - start).max(initial=1))
    return decode_rows(rows[row[:, None], positions.clip(max=rows.shape[1] - 1)] * (positions < end[:, None]))


def pack_ngrams(symbols: np.ndarray) -> np.ndarray:
    """The n-gram of each row. The last symbol takes the lowest bits."""
    ngrams = np.zeros(len(symbols), np.int64)
    for column in symbols.T:
        ngrams = np.where(column > 0, ngrams << SYMBOL_BITS | column, ngrams)
    return ngrams


def get_ngram_lengths(ngrams: np.ndarray) -> np.ndarray:
    return np.searchsorted(1 << SYMBOL_BITS * np.arange(MAX_ORDER), ngrams, side="right")


def unpack_ngrams(ngrams: np.ndarray) -> np.ndarray:
    """The inverse of `pack_ngrams`."""
    shifts = get_ngram_lengths(ngrams)[:, None] - 1 - np.arange(MAX_ORDER)
    return np.where(shifts >= 0, ngrams[:, None] >> SYMBOL_BITS * shifts.clip(min=0) & SYMBOL_MASK, 0).astype(np.uint16)
