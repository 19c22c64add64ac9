import numpy as np

from pairs.text.lookups import expand_ranges, find_sorted_keys


def test_find_sorted_keys_handles_boundary_and_missing_keys():
    table, keys = np.array([2, 5, 9]), np.array([9, 1, 2, 6, 10])
    indexes, is_present = find_sorted_keys(table, keys)
    assert table[indexes][is_present].tolist() == [9, 2]


def test_expand_ranges_handles_overlapping_and_empty_ranges():
    range_indexes, values = expand_ranges(np.array([7, 3, 0, 8]), np.array([2, 0, 1, 2], np.uint32))
    assert (range_indexes.tolist(), values.tolist()) == ([0, 0, 2, 3, 3], [7, 8, 0, 8, 9])
