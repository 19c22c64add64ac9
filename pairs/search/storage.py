"""The files of an index."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec
import numpy as np
import polars as pl
import xxhash
from safetensors.numpy import load_file, save

from pairs.io.digests import hash_file
from pairs.languages.alphabetic import AlphabeticLanguage
from pairs.model.lexicon import Lexicon, QuantizedVectors
from pairs.model.metadata import FORMAT_VERSION
from pairs.search.postings import Postings

METADATA_FILE = "index.json"
_STORED_WORD_COLUMNS = {"count": "uses", "term_id": "number"}
_TITLE_LENGTHS_KEY = "sizes"  # the other tensor keys are the field names of `QuantizedVectors` and `Postings`


class IndexMetadata(msgspec.Struct, frozen=True):
    model: str  # from `compute_model_digest`
    format: int = FORMAT_VERSION


def compute_model_digest(model_directory: Path) -> str:
    """Hashes the contents of the tensor files, so a copy of the model has the same digest."""
    return xxhash.xxh3_128_hexdigest("".join(map(hash_file, sorted(model_directory.glob("*.safetensors")))).encode())


@dataclass(frozen=True)
class IndexData:
    titles: pl.DataFrame  # `id` and `text`
    title_lengths: np.ndarray  # the sum of the token weights of each title
    vectors: QuantizedVectors  # the titles' embeddings
    words: pl.DataFrame  # `word`, sorted, with its occurrence `count`, `term` and `term_id`
    extra_lexicon: Lexicon  # the catalog's words that the model's lexicon lacks
    postings: Postings

    def save(self, directory: Path, model_directory: Path) -> None:
        directory.mkdir()
        metadata = IndexMetadata(compute_model_digest(model_directory))
        (directory / METADATA_FILE).write_bytes(msgspec.json.encode(metadata))
        self.titles.write_parquet(directory / "titles.parquet")
        self.words.rename(_STORED_WORD_COLUMNS).write_parquet(directory / "words.parquet")
        self.extra_lexicon.save(directory)
        arrays = {_TITLE_LENGTHS_KEY: self.title_lengths, **self.vectors._asdict(), **vars(self.postings)}
        (directory / "titles.safetensors").write_bytes(save(arrays))

    @classmethod
    def load(cls, directory: Path, language: AlphabeticLanguage) -> Self:
        arrays, extra_lexicon = load_file(directory / "titles.safetensors"), Lexicon.load(directory, language)
        titles, words = (pl.read_parquet(directory / f"{name}.parquet") for name in ("titles", "words"))
        words = words.rename({stored: name for name, stored in _STORED_WORD_COLUMNS.items()})
        lengths, vectors = arrays.pop(_TITLE_LENGTHS_KEY), QuantizedVectors(arrays.pop("codes"), arrays.pop("scales"))
        return cls(titles, lengths, vectors, words, extra_lexicon, Postings(**arrays))
