"""Index matrices that batch the tokens of many lines. `line_index` is sorted, and the index -1 is padding."""

from collections.abc import Iterator

import numpy as np

DETECTOR_RADIUS = 2  # context tokens on either side
WINDOW_SIZE = 48  # tokens per input of the modulator; a longer line is split into several windows


def get_neighbor_indices(line_index: np.ndarray) -> np.ndarray:
    """[token, 2 * DETECTOR_RADIUS] the indexes of the surrounding tokens in the same line."""
    indexes = np.arange(len(line_index))[:, None] + [*range(-DETECTOR_RADIUS, 0), *range(1, DETECTOR_RADIUS + 1)]
    is_same_line = line_index.take(indexes, mode="clip") == line_index[:, None]
    return np.where((indexes >= 0) & (indexes < len(line_index)) & is_same_line, indexes, -1)


def iter_windows(line_index: np.ndarray, is_selected: np.ndarray) -> Iterator[np.ndarray]:
    """[window, position] token indexes of the windows that contain a selected token, in buckets of similar length."""
    window_index = np.cumsum((np.arange(len(line_index)) - line_index.searchsorted(line_index)) % WINDOW_SIZE == 0)
    included = np.flatnonzero(np.bincount(window_index, is_selected)[window_index])
    return (np.where(indexes >= 0, included[indexes], -1) for _, indexes in bucket_lines(window_index[included]))


def bucket_lines(line_index: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each bucket of non-empty lines of similar length: their indexes, and [line, position] token indexes."""
    lines = np.flatnonzero(token_counts := np.bincount(line_index))
    starts, lengths = (token_counts.cumsum() - token_counts)[lines], token_counts[lines]
    buckets = np.log2(lengths.clip(min=8) - 1).astype(int)
    for bucket in sorted(set(buckets.tolist())):
        in_bucket, positions = buckets == bucket, np.arange(lengths[buckets == bucket].max())
        yield lines[in_bucket], np.where(positions < lengths[in_bucket, None], starts[in_bucket, None] + positions, -1)
