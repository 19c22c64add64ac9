"""Grapheme-to-phoneme rules. A pronunciation is a string with one character per phoneme, so edit distances apply."""

from pathlib import Path

import numpy as np
import polars as pl

from pairs.text import letters
from pairs.text.letters import Alphabet
from pairs.text.lookups import find_sorted_keys

# A letter takes the phonemes of the widest window (letters before, letters after) that has a rule.
WINDOWS = ((0, 0), (0, 1), (1, 1), (1, 2), (2, 2), (2, 3), (3, 3), (3, 4))
_MAX_LEFT, _MAX_RIGHT = WINDOWS[-1]
_MASKS = [np.uint64(((1 << 8 * (left + 1 + right)) - 1) << 8 * (_MAX_LEFT - left)) for left, right in WINDOWS]


def compute_window_keys(alphabet: Alphabet, code_points: np.ndarray) -> list[np.ndarray]:
    """For each of `WINDOWS`: the symbols around every letter of every word, packed into one integer."""
    word_count, width = code_points.shape
    padded = np.zeros((word_count, _MAX_LEFT + width + _MAX_RIGHT), np.uint8)
    padded[:, _MAX_LEFT : _MAX_LEFT + width] = alphabet.encode_code_points(code_points)
    windows = np.ndarray(code_points.shape, "<u8", padded, strides=(padded.shape[1], 1))  # overlapping, 8 bytes each
    packed = windows[code_points > 0]
    return [packed & mask for mask in _MASKS]


class PhonemeRules:
    """A trained model stores its own copy of the file at `path`, because its inputs depend on these rules."""

    def __init__(self, alphabet: Alphabet, path: Path) -> None:
        rules = pl.read_parquet(path)
        self.alphabet, self.path = alphabet, path
        self.outputs = rules["sound"].unique().sort().to_list()  # an output is one letter's 0 to 2 phonemes
        encoded = rules.with_columns(pl.col("sound").cast(pl.Enum(self.outputs)).to_physical())
        self._rules = [(part["key"].to_numpy(), part["sound"].to_numpy()) for part in encoded.partition_by("window")]

    def predict_ids(self, code_points: np.ndarray) -> np.ndarray:
        """[word, position] each letter's index into `outputs`, which is 0 for a silent letter."""
        ids = np.zeros(np.count_nonzero(code_points), np.uint8)
        window_keys = compute_window_keys(self.alphabet, code_points)
        for keys, (rule_keys, rule_ids) in zip(window_keys, self._rules, strict=True):
            rows, has_rule = find_sorted_keys(rule_keys, keys)
            ids = np.where(has_rule, rule_ids[rows], ids)
        matrix = np.zeros(code_points.shape, np.uint8)
        matrix[code_points > 0] = ids
        return matrix

    def predict_phonemes(self, words: letters.Strings) -> pl.Series:
        code_points = letters.to_code_points(words)
        phonemes = letters.to_code_points(self.outputs)[self.predict_ids(code_points)]
        padded = letters.from_code_points(phonemes.reshape(len(code_points), 2 * code_points.shape[1]))
        return pl.Series("phonemes", padded, pl.String).str.replace_all("\0", "", literal=True)
