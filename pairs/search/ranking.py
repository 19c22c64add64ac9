"""Ranks titles by lexical coverage, length and semantic similarity, and diversifies the hits."""

import numpy as np

from pairs.search.vectors import VectorIndex

_SAMPLE_STRIDE = 37  # `select_top_indices` estimates its threshold from one score in this many
# Chosen by hand. A title's relative length is its length divided by the mean length.
_SEMANTIC_WEIGHT = 0.4  # the lexical score has the weight 1 - `_SEMANTIC_WEIGHT`
_LENGTH_PENALTY = 0.1  # per relative length; far less than for prose, because a title has one subject
_MAX_RELATIVE_LENGTH = 5  # limits the penalty, so that any title can reach `_MIN_SCORE`
_MIN_SCORE = 0.15
_LEXICAL_POOL_SIZE = 1000  # titles that approximate search retrieves by lexical score
_RERANK_POOL_SIZE = 100  # titles from which the hits are selected
_SIMILARITY_PENALTY = 0.06  # less than a missing word costs, but enough to demote a product's color variants
_DIVERSIFIED_HIT_COUNT = 20  # the first hits, to which `_SIMILARITY_PENALTY` compares later hits


class TitleRanker:
    def __init__(self, title_lengths: np.ndarray, vector_index: VectorIndex) -> None:
        relative_lengths = (title_lengths / title_lengths.mean()).clip(max=_MAX_RELATIVE_LENGTH)
        lexical_weights = (1 - _SEMANTIC_WEIGHT) / (1 + _LENGTH_PENALTY * relative_lengths)
        self._lexical_weights, self._vector_index = lexical_weights.astype(np.float32), vector_index

    def rank_titles(self, coverage: np.ndarray, query: np.ndarray, top: int) -> tuple[list[int], list[float]]:
        """Indexes and scores of up to `top` titles, best first. Ties keep catalog order. Overwrites `coverage`."""
        lexical_scores = np.multiply(coverage, self._lexical_weights, out=coverage)
        vector_index, pool_size = self._vector_index, max(_RERANK_POOL_SIZE, top)
        if vector_index.exact:
            rows, cosines = np.arange(len(lexical_scores)), vector_index.compute_cosines(query)
        else:
            lexical_rows = select_top_indices(lexical_scores, max(_LEXICAL_POOL_SIZE, top))
            rows = np.union1d(lexical_rows, vector_index.find_nearest(query, pool_size))
            lexical_scores, cosines = lexical_scores[rows], vector_index.compute_cosines(query, rows)
        scores = lexical_scores + _SEMANTIC_WEIGHT * cosines
        pool = select_top_indices(scores, pool_size)
        pool = pool[scores[pool] >= _MIN_SCORE]
        hits = _diversify_hits(scores[pool], vector_index.vectors.dequantize_rows(rows[pool]), top)
        return rows[pool[list(hits)]].tolist(), list(hits.values())


def _diversify_hits(scores: np.ndarray, vectors: np.ndarray, top: int) -> dict[int, float]:
    """Maximal marginal relevance: the `top` indexes in order, with scores penalized for similarity to earlier hits."""
    hits, remaining = {}, scores.copy()
    for rank in range(min(top, len(scores))):
        best = int(remaining.argmax())
        hits[best], remaining[best] = float(remaining[best]), -np.inf
        if rank < _DIVERSIFIED_HIT_COUNT:
            penalties = _SIMILARITY_PENALTY * (vectors @ vectors[best]).clip(min=0) ** 3
            np.minimum(remaining, scores - penalties, out=remaining)
    return hits


def select_top_indices(scores: np.ndarray, top: int) -> np.ndarray:
    """The ascending indexes of the `top` highest positive `scores`. A tie goes to the lower index."""
    # A threshold from a sorted sample excludes most scores, much faster than partitioning all of them.
    sample, rank = np.sort(scores[::_SAMPLE_STRIDE]), 2 * top // _SAMPLE_STRIDE + 16
    threshold = sample[-rank] if rank <= len(sample) else 0
    indexes = np.flatnonzero(scores >= threshold) if threshold > 0 else np.zeros(0, int)
    if len(indexes) < top:
        indexes = np.flatnonzero(scores > 0)
    if len(indexes) <= top:
        return indexes
    cutoff = np.partition(values := scores[indexes], -top)[-top]
    is_above, is_tied = values > cutoff, values == cutoff
    return indexes[is_above | is_tied & (is_tied.cumsum() <= top - is_above.sum())]
