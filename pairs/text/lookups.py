"""Vectorised lookups in NumPy arrays."""

import numpy as np


def find_sorted_keys(table: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each key's index in a sorted, non-empty `table`, and whether it is present. All indexes are in bounds."""
    indexes = table[:-1].searchsorted(keys)  # without the last element, the maximum is len(table) - 1
    return indexes, table[indexes] == keys


def expand_ranges(starts: np.ndarray, sizes: np.ndarray, dtype: type = np.int64) -> tuple[np.ndarray, np.ndarray]:
    """Concatenates all `range(start, start + size)`. Returns each element's range index, as `dtype`, and its value."""
    range_indexes: np.ndarray = np.arange(len(sizes), dtype=dtype).repeat(sizes)
    values = (starts - sizes.cumsum(dtype=np.int64) + sizes)[range_indexes]
    values += np.arange(len(values))
    return range_indexes, values
