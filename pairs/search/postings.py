"""The inverted index. A key is a bigram of two term ids, or of a term id and a `PositionTag`."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from pairs.spelling.language_model import pack_bigrams
from pairs.text.lookups import find_sorted_keys

MAX_NUMBER_GAP = 3  # tokens from one number to the next within a size: 2 in. x 4 in.


class PositionTag(IntEnum):
    """Reserved term ids that mark a term's position in a title."""

    MAIN = 0  # (MAIN, term): in the part that names the product
    SUFFIX = 1  # (SUFFIX, term): after an accessory marker, such as `for`
    START = 2  # (START, term): the first token, typically the brand
    END = 3  # (term, END): the last token of a phrase before the suffix, typically its head noun


class TitleTokens(NamedTuple):
    """One entry per token of each title, in order."""

    title_index: np.ndarray
    term_id: np.ndarray  # `PositionTag.END` for a phrase boundary
    is_number: np.ndarray
    is_suffix_start: np.ndarray  # an accessory marker
    is_phrase_start: np.ndarray  # a preposition


@dataclass(frozen=True)
class Postings:
    keys: np.ndarray  # sorted
    starts: np.ndarray  # the offset of each key in `titles`, followed by `len(titles)`
    titles: np.ndarray  # title indexes, sorted for each key

    @classmethod
    def from_tokens(cls, tokens: TitleTokens) -> Self:
        keys, titles = map(np.concatenate, zip(*_iter_entries(tokens), strict=True))
        order = np.lexsort((titles, keys))
        keys, titles = keys[order], titles[order]
        is_new_key = np.diff(keys, prepend=-1) > 0
        is_unique = is_new_key | (np.diff(titles, prepend=-1) > 0)
        starts = np.append(np.flatnonzero(is_new_key[is_unique]), is_unique.sum())
        return cls(keys[is_new_key], starts, titles[is_unique])

    def get_titles(self, keys: np.ndarray) -> list[np.ndarray]:
        rows, is_present = find_sorted_keys(self.keys, keys)
        bounds = zip(self.starts[rows], self.starts[rows + is_present], strict=True)
        return [self.titles[start:end] for start, end in bounds]


def _iter_entries(tokens: TitleTokens) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields keys, and for each key the index of a title that has it."""
    is_first, is_term = np.diff(tokens.title_index, prepend=-1) > 0, tokens.term_id != PositionTag.END
    position = np.arange(len(is_first))
    in_suffix = np.maximum.accumulate(position * tokens.is_suffix_start) > np.maximum.accumulate(position * is_first)
    is_preposition = tokens.is_phrase_start & ~np.roll(tokens.is_number, 1)  # after a number, `in` is a unit
    is_head = np.roll(is_first | ~is_term | tokens.is_suffix_start | is_preposition, -1) & ~in_suffix

    title_index, term_id, is_number = tokens.title_index[is_term], tokens.term_id[is_term], tokens.is_number[is_term]
    yield pack_bigrams(np.where(in_suffix[is_term], PositionTag.SUFFIX, PositionTag.MAIN), term_id), title_index
    yield pack_bigrams(PositionTag.START, term_id[is_first[is_term]]), title_index[is_first[is_term]]
    yield pack_bigrams(term_id[is_head[is_term]], PositionTag.END), title_index[is_head[is_term]]
    for gap in range(1, MAX_NUMBER_GAP + 1):
        is_same_title = title_index[:-gap] == title_index[gap:]
        left = np.flatnonzero(is_same_title & ((gap == 1) | is_number[:-gap] & is_number[gap:]))
        yield pack_bigrams(term_id[left], term_id[left + gap]), title_index[left]
