"""Title embeddings, as weighted sums of word embeddings, and nearest-neighbor search over them."""

from functools import cached_property
from pathlib import Path

import numpy as np

from pairs.model.layout import bucket_lines
from pairs.model.lexicon import Lexicon, QuantizedVectors
from pairs.text.scripts import has_han

_FAISS_FILE = "neighbours.faiss"
_TOKENS_PER_BLOCK = 8192
# The approximate index. Chosen by hand.
_MAX_TRAINING_ROW_COUNT, _MAX_CELL_COUNT = 50_000, 1024
_PROBE_COUNT = 400  # cells; many, because a short query is far from the long titles that the cells were fitted to
_EXTRA_RESULT_COUNT = 200  # compensates for the quantization error of 4-bit codes


def get_embedding_ids(words: list[str], lexicon: Lexicon) -> np.ndarray:
    """Word ids, with -1 for unknown words, and for numbers, units and single letters, which would dominate a sum."""
    is_measure = lexicon.language.search_terms.is_measure
    is_content = (has_han(word) or (word.isalpha() and len(word) > 1 and not is_measure(word)) for word in words)
    return np.where(np.fromiter(is_content, bool), lexicon.get_ids(words), -1)


def normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-9)


def embed_titles(
    embeddings: np.ndarray, rows: np.ndarray, weights: np.ndarray, title_index: np.ndarray
) -> QuantizedVectors:
    """The normalized weighted sum per title. `rows` (into `embeddings`), `weights` and `title_index` are per token."""
    padded, rows, weights = np.pad(embeddings, ((0, 1), (0, 0))), np.append(rows, -1), np.append(weights, np.float32(0))
    title_count = title_index[-1] + 1
    codes, scales = np.empty((title_count, embeddings.shape[1]), np.int8), np.empty(title_count, np.float32)
    for titles, tokens in bucket_lines(title_index):
        for block in np.array_split(np.arange(len(titles)), min(len(titles), 1 + tokens.size // _TOKENS_PER_BLOCK)):
            sums = np.einsum("tpd,tp->td", padded[rows[tokens[block]]], weights[tokens[block]])
            codes[titles[block]], scales[titles[block]] = QuantizedVectors.from_floats(normalize_vectors(sums))
    return QuantizedVectors(codes, scales)


def write_vector_index(vectors: QuantizedVectors, directory: Path) -> None:
    """A Faiss IVF index with 4-bit product quantization, which builds in seconds where a graph index takes minutes."""
    import faiss

    row_count, dimension = vectors.codes.shape
    cell_count = max(1, min(_MAX_CELL_COUNT, row_count // 100))
    index = faiss.index_factory(dimension, f"IVF{cell_count},PQ{dimension // 2}x4fs", faiss.METRIC_INNER_PRODUCT)
    index.train(vectors.dequantize_rows(np.random.default_rng(0).permutation(row_count)[:_MAX_TRAINING_ROW_COUNT]))
    for rows in np.array_split(np.arange(row_count), 1 + row_count // _MAX_TRAINING_ROW_COUNT):
        index.add(vectors.dequantize_rows(rows))
    faiss.extract_index_ivf(index).nprobe = _PROBE_COUNT
    (directory / _FAISS_FILE).write_bytes(faiss.serialize_index(index).tobytes())


class VectorIndex:
    def __init__(self, vectors: QuantizedVectors, directory: Path, exact: bool) -> None:
        self.vectors, self.exact = vectors, exact or not (directory / _FAISS_FILE).exists()
        if not self.exact:
            import faiss

            self._index = faiss.deserialize_index(np.fromfile(directory / _FAISS_FILE, np.uint8))

    def find_nearest(self, query: np.ndarray, top: int) -> np.ndarray:
        """Title indexes that very probably include the `top` titles nearest to `query`. Unavailable if `exact`."""
        rows = self._index.search(query[None], min(top + _EXTRA_RESULT_COUNT, self._index.ntotal))[1][0]
        return rows[rows >= 0]

    def compute_cosines(self, query: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """The product of `query` with the titles at `rows`, or by default with all titles."""
        if rows is None:
            return self._float_vectors @ query
        return self.vectors.codes.take(rows, axis=0).astype(np.float32) @ query * self.vectors.scales[rows]

    @cached_property
    def _float_vectors(self) -> np.ndarray:
        return self.vectors.dequantize_rows(np.arange(len(self.vectors.scales)))
