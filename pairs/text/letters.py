"""Words as zero-padded [word, position] matrices of code points, and the symbol ids of an alphabet."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

type Strings = Sequence[str] | pl.Series

MAX_WORD_LENGTH = 32  # a longer token is treated as an id or pasted data


def to_code_points(words: Strings) -> np.ndarray:
    array = np.array(words.to_list() if isinstance(words, pl.Series) else words, dtype=str)
    return array.view(np.uint32).reshape(len(array), array.itemsize // 4)


def from_code_points(code_points: np.ndarray) -> list[str]:
    return np.ascontiguousarray(code_points, np.uint32).view(f"U{code_points.shape[1]}").ravel().tolist()


def get_lengths(code_points: np.ndarray) -> np.ndarray:
    return np.count_nonzero(code_points, axis=1)


def group_by_length(code_points: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields the row indexes and the unpadded matrix of each word length."""
    lengths = get_lengths(code_points)
    for length in np.flatnonzero(np.bincount(lengths)):
        rows = np.flatnonzero(lengths == length)
        yield rows, code_points[rows, :length]


class Alphabet:
    def __init__(self, letters: str, script: str, homoglyphs: Mapping[str, str]) -> None:
        """`script` is a Unicode script name. `homoglyphs` maps characters of other scripts to the matching letters."""
        self.letters, self.homoglyphs = letters, homoglyphs
        self.letter_pattern = rf"\p{{{script}}}"
        self.symbols = f"\0{letters}' "  # a symbol's index is its id; 0 is padding and the word boundary
        self.unknown_id = len(self.symbols)
        self.size = self.unknown_id + 1
        self._ids = np.full(ord(max(self.symbols)) + 2, self.unknown_id, np.uint8)
        self._ids[list(map(ord, self.symbols))] = range(len(self.symbols))

    def encode_code_points(self, code_points: np.ndarray) -> np.ndarray:
        return self._ids.take(code_points, mode="clip")  # `unknown_id` for a code point outside `symbols`

    def is_in_script(self, word: pl.Expr) -> pl.Expr:
        """Whether `word` has only letters of this script and apostrophes."""
        return word.str.contains(f"^[{self.letter_pattern}']+$")

    def has_letter(self, text: pl.Expr) -> pl.Expr:
        return text.str.contains(self.letter_pattern)
