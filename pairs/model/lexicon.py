"""A model's words, with their phonemes, frequencies and embeddings. A word id is a row, or -1 for a missing word."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from safetensors.numpy import load_file, save

from pairs.languages.alphabetic import AlphabeticLanguage
from pairs.text import letters

_PARQUET_COLUMNS = "word", "phones", "zipf"  # with `_TENSOR_KEYS`, the stored names of `Lexicon._arrays`, in order
_TENSOR_KEYS = "spelling", "spelling_scale", "meaning", "meaning_scale"  # orthographic, then semantic embeddings


class QuantizedVectors(NamedTuple):
    codes: np.ndarray  # [row, dimension] int8
    scales: np.ndarray  # [row] a vector is its codes times its scale

    @classmethod
    def from_floats(cls, vectors: np.ndarray) -> Self:
        scales = np.abs(vectors).max(axis=1).clip(min=1e-9) / 127
        return cls((vectors / scales[:, None]).round().astype(np.int8), scales)

    def dequantize_rows(self, rows: np.ndarray) -> np.ndarray:
        """Float32 vectors, with zeros for row -1."""
        vectors = self.codes.take(rows, axis=0).astype(np.float32)
        vectors *= (self.scales[rows] * (rows >= 0))[..., None]
        return vectors


@dataclass(frozen=True)
class Lexicon:
    language: AlphabeticLanguage
    words: np.ndarray  # [word id] str
    phonemes: np.ndarray  # [word id] str
    zipf: np.ndarray  # [word id] log10 of the count per 1e9 words
    orthographic: QuantizedVectors  # unit vectors from the spelling encoder
    semantic: QuantizedVectors  # a vector's norm is the word's weight in a sentence embedding

    @classmethod
    def load(cls, directory: Path, language: AlphabeticLanguage) -> Self:
        table, tensors = pl.read_parquet(directory / "lexicon.parquet"), load_file(directory / "lexicon.safetensors")
        columns = [table[name].to_numpy() for name in _PARQUET_COLUMNS]
        return cls._from_arrays(language, columns + [tensors[key] for key in _TENSOR_KEYS])

    def save(self, directory: Path) -> None:
        columns = [self.words.tolist(), self.phonemes.tolist(), self.zipf]
        pl.DataFrame(dict(zip(_PARQUET_COLUMNS, columns, strict=True))).write_parquet(directory / "lexicon.parquet")
        (directory / "lexicon.safetensors").write_bytes(save(dict(zip(_TENSOR_KEYS, self._arrays[3:], strict=True))))

    @property
    def dimensions(self) -> int:
        return self.semantic.codes.shape[1]

    @cached_property
    def bigram_ids(self) -> np.ndarray:
        """[word id, 2] language model ids as the right and the left word of a bigram. The last row is for id -1."""
        return self.language.language_model.encode_words([*self.words.tolist(), ""])

    def get_ids(self, words: letters.Strings) -> np.ndarray:
        words = words.to_list() if isinstance(words, pl.Series) else words
        return np.array([self._ids.get(word, -1) for word in words], np.int64)

    def __contains__(self, word: object) -> bool:
        return word in self._ids

    def take(self, word_ids: np.ndarray) -> Self:
        return self._from_arrays(self.language, [array[word_ids] for array in self._arrays])

    def __add__(self, other: Self) -> Self:
        array_pairs = zip(self._arrays, other._arrays, strict=True)
        return self._from_arrays(self.language, list(map(np.concatenate, array_pairs)))

    @classmethod
    def _from_arrays(cls, language: AlphabeticLanguage, arrays: list[np.ndarray]) -> Self:
        words, phonemes, zipf, *tensors = arrays
        return cls(language, words, phonemes, zipf, QuantizedVectors(*tensors[:2]), QuantizedVectors(*tensors[2:]))

    @property
    def _arrays(self) -> list[np.ndarray]:
        return [self.words, self.phonemes, self.zipf, *self.orthographic, *self.semantic]

    @cached_property
    def _ids(self) -> dict[str, int]:
        return dict(zip(self.words.tolist(), range(len(self.words)), strict=True))
