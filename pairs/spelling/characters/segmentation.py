"""Viterbi segmentation of a clause into dictionary words and personal names. It covers words that the logs lack."""

from typing import NamedTuple

import numpy as np
import polars as pl

from pairs.spelling.characters.hash_table import allocate_table, get_entry, upsert_entry
from pairs.spelling.characters.jit import jit_compile
from pairs.spelling.characters.resources import CharacterResources, get_symbol_column
from pairs.spelling.characters.symbols import FIRST_HAN, SYMBOL_COUNT, encode_words

_ENTRY_DTYPE = np.dtype([("key", "i8"), ("score", "f4")])
_UNKNOWN_SCORE = -19.0  # ln P(a character that is not a word); all three scores were chosen by hand
_NON_HAN_SCORE = -4.0  # ln P(a non-Han symbol)
_NAME_SCORE = -6.5  # ln P(a personal name that is not in the lexicon)
_MAX_NAME_LENGTH = 3


class WordDictionary(NamedTuple):
    words: np.ndarray  # a hash table of `_ENTRY_DTYPE`, whose `score` is ln P(word)
    surname_scores: np.ndarray  # [symbol] ln P(symbol | surname)
    given_name_scores: np.ndarray  # [symbol] ln P(symbol | given name)


def build_dictionary(language: CharacterResources, user_words: pl.Series) -> WordDictionary:
    def build_word_table() -> np.ndarray:
        word, zipf = pl.col("word"), pl.lit(language.user_word_zipf, pl.Float32)
        added = user_words.to_frame("word").select(language.normalize_script(word), zipf=zipf)
        words = pl.concat([language.load_lexicon().select("word", "zipf"), added.filter(language.is_valid_entry(word))])
        words = words.sort("zipf")  # so that the more frequent of two entries overwrites the other
        rows = encode_words(words["word"])
        table = allocate_table(int(np.count_nonzero(rows[:, 1:])) + SYMBOL_COUNT, _ENTRY_DTYPE)
        _insert_words(table, rows, ((words["zipf"] - 9) * np.log(10)).to_numpy().astype(np.float32))
        return table

    table = build_word_table() if len(user_words) else language.table_cache.load_array("dictionary", build_word_table)
    columns = ("surname_probability", "given_name_probability")
    return WordDictionary(table, *(np.log(get_symbol_column(language, column)) for column in columns))


@jit_compile
def segment_span(
    dictionary: WordDictionary, row: np.ndarray, start: int, end: int, path_scores: np.ndarray, word_lengths: np.ndarray
) -> float:
    """ln P(the best segmentation of `row[start:end]`). Writes each prefix's score and last word length at its end."""
    path_scores[start] = 0
    for stop in range(start + 1, end + 1):
        path_scores[stop] = path_scores[stop - 1] + (_UNKNOWN_SCORE if row[stop - 1] >= FIRST_HAN else _NON_HAN_SCORE)
        word_lengths[stop], key, name_score, is_suffix = 1, 0, _NAME_SCORE, True
        for length in range(1, stop - start + 1):
            first = row[stop - length]
            if first < FIRST_HAN or (length > _MAX_NAME_LENGTH and not is_suffix):
                break
            key, score = _prepend_symbol(key, first), -np.inf
            if is_suffix:
                entry = get_entry(dictionary.words, key)
                is_suffix, score = entry["key"] != 0, entry["score"] or score
            if 1 < length <= _MAX_NAME_LENGTH:
                score = max(score, dictionary.surname_scores[first] + name_score)
            name_score += dictionary.given_name_scores[first]
            if path_scores[stop - length] + score > path_scores[stop]:
                path_scores[stop], word_lengths[stop] = path_scores[stop - length] + score, length
    return path_scores[end]


@jit_compile
def find_word_starts(dictionary: WordDictionary, rows: np.ndarray) -> np.ndarray:
    """[clause, position] whether a word starts at the position."""
    is_start = np.ones(rows.shape, np.bool_)
    path_scores, word_lengths = np.zeros(rows.shape[1] + 1), np.zeros(rows.shape[1] + 1, np.int64)
    for clause in range(len(rows)):
        end = np.count_nonzero(rows[clause])
        segment_span(dictionary, rows[clause], np.int64(0), end, path_scores, word_lengths)
        while end > 0:
            is_start[clause, end - word_lengths[end] + 1 : end] = False
            end -= word_lengths[end]
    return is_start


@jit_compile
def _prepend_symbol(key: int, symbol: int) -> int:
    """The hash of `symbol` followed by the word whose hash is `key`."""
    return (key * 0x100000001B3 + symbol) & 2**62 - 1


@jit_compile
def _insert_words(table: np.ndarray, rows: np.ndarray, scores: np.ndarray) -> None:
    """Each suffix is inserted too, with a `score` of 0, so that a backward search can stop early."""
    for index in range(len(rows)):
        key = 0
        for position in range(np.count_nonzero(rows[index]) - 1, -1, -1):
            key = _prepend_symbol(key, rows[index, position])
            upsert_entry(table, key)
        get_entry(table, key)["score"] = scores[index]
