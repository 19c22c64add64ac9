"""Open-addressing hash tables for compiled code: arrays of records, each with a `key` stored as `~key`."""

import numpy as np

from pairs.spelling.characters.jit import jit_compile

_SLOTS_PER_KEY = 1.6
_HASH_MULTIPLIER = -0x61C8864680B583EB  # 2**64 divided by the golden ratio, as a signed integer


def allocate_table(key_count: int, dtype: np.dtype) -> np.ndarray:
    return np.zeros(int(_SLOTS_PER_KEY * key_count) + 8, dtype)


def build_table(keys: np.ndarray, **fields: np.ndarray) -> np.ndarray:
    """A table from the distinct `keys` to the corresponding values of `fields`."""
    dtype = np.dtype([("key", "i8"), *((name, values.dtype) for name, values in fields.items())])
    table = allocate_table(len(keys), dtype)
    slots = _insert_keys(table, keys)
    for name, values in fields.items():
        table[name][slots] = values
    return table


@jit_compile
def get_entry(table: np.ndarray, key: int) -> np.void:
    """The entry for `key`, or an all-zero entry if it is absent."""
    return table[_find_slot(table, key)]


@jit_compile
def upsert_entry(table: np.ndarray, key: int) -> np.void:
    """The entry for `key`, which is inserted if it is absent."""
    entry = get_entry(table, key)
    entry["key"] = ~key  # inverted, so that key 0 is valid although a stored 0 marks an empty slot
    return entry


@jit_compile
def _find_slot(table: np.ndarray, key: int) -> int:
    slot = (key * _HASH_MULTIPLIER >> 32 & 0xFFFFFFFF) * len(table) >> 32
    while table[slot]["key"] != 0 and table[slot]["key"] != ~key:
        slot = slot + 1 if slot + 1 < len(table) else 0
    return slot


@jit_compile
def _insert_keys(table: np.ndarray, keys: np.ndarray) -> np.ndarray:
    slots = np.zeros(len(keys), np.int64)
    for index, key in enumerate(keys):
        slots[index] = _find_slot(table, key)
        upsert_entry(table, key)
    return slots
