"""Character 4-gram models: Kneser-Ney over the logs, and a general model from the lexicon's words.

A clause must be left out while it is scored, or the counts of its errors would make them look valid.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from pairs.spelling.characters.hash_table import allocate_table, build_table, get_entry, upsert_entry
from pairs.spelling.characters.jit import jit_compile
from pairs.spelling.characters.resources import CharacterResources, load_unigrams
from pairs.spelling.characters.symbols import MAX_ORDER, SYMBOL_BITS, encode_words, pack_ngrams

# `occurrences` is the raw count, and `count` the Kneser-Ney count. For an n-gram as a context, `total` is the sum of
# `count` over its one-symbol extensions, and `types` is the number of those extensions.
COUNT_FIELDS = ("occurrences", "count", "total", "types")
_ENTRY_DTYPE = np.dtype([("key", "i8"), *((name, "i4") for name in COUNT_FIELDS)])
NGRAM_SCHEMA = pl.Schema({"ngram": pl.Int64} | dict.fromkeys(COUNT_FIELDS, pl.Int32))
_DISCOUNT = 0.85  # chosen by hand, like `_BACKOFF_COUNTS`
_BACKOFF_COUNTS = (2000.0, 3.0, 1.0, 0.5)  # [order - 1] pseudocount of the next lower order, or general unigrams
# `frequency` is occurrences per word of running text, and `continued` counts only those that do not end a word.
_GENERAL_ENTRY_DTYPE = np.dtype([("key", "i8"), ("frequency", "f4"), ("continued", "f4")])
_UNKNOWN_WORD_RATIO = 0.1  # occurrences in unknown words per occurrence in the lexicon; chosen by hand
_PSEUDO_FREQUENCY = 5e-8  # additive smoothing of a context's frequency; chosen by hand


class CountedClauses(NamedTuple):
    """Clauses in the form in which an n-gram table counted them."""

    rows: np.ndarray  # [clause, position] symbols
    weights: np.ndarray  # [clause] the count that each of its n-grams added

    def take(self, indexes: np.ndarray) -> CountedClauses:
        return CountedClauses(self.rows[indexes], self.weights[indexes])


def build_ngram_table(*clauses: CountedClauses) -> np.ndarray:
    rows, weights = map(np.concatenate, zip(*clauses, strict=True))
    ngrams = _pack_longest_ngrams(rows, np.zeros(np.count_nonzero(rows[:, 1:]), np.int64))
    suffixes = (ngrams & (1 << SYMBOL_BITS * order) - 1 for order in range(1, MAX_ORDER + 1))
    table = allocate_table(int(sum(np.count_nonzero(np.diff(np.sort(keys))) + 1 for keys in suffixes)), _ENTRY_DTYPE)
    _count_ngrams(table, ngrams, weights.astype(np.int32).repeat(np.count_nonzero(rows[:, 1:], axis=1)))
    return table


def list_ngrams(table: np.ndarray, order: int) -> pl.DataFrame:
    """Each `ngram` of length `order` in `table`, and its `occurrences`."""
    entries = table[(table["key"] <= ~(1 << SYMBOL_BITS * (order - 1))) & (table["key"] > ~(1 << SYMBOL_BITS * order))]
    return pl.DataFrame({"ngram": ~entries["key"], "occurrences": entries["occurrences"].copy()})


def prune_ngrams(table: np.ndarray, min_count: int) -> pl.DataFrame:
    """The n-grams with at least `min_count` occurrences, in `NGRAM_SCHEMA`."""
    rows = table[(table["occurrences"] >= min_count) | (table["key"] == ~0)]  # the empty n-gram is the unigram context
    return pl.DataFrame({"ngram": ~rows["key"]} | {name: rows[name].copy() for name in COUNT_FIELDS}).sort("ngram")


def restore_ngram_table(rows: pl.DataFrame) -> np.ndarray:
    """A table from the result of `prune_ngrams`. It does not support subtracting a clause."""
    return build_table(rows["ngram"].to_numpy(writable=True), **{name: rows[name].to_numpy() for name in COUNT_FIELDS})


@jit_compile
def pack_ngram(row: np.ndarray, last_index: int, order: int) -> int:
    """The n-gram of up to `order` symbols that ends with `row[last_index]`."""
    ngram = 0
    for position in range(max(0, last_index + 1 - order), last_index + 1):
        ngram = ngram << SYMBOL_BITS | row[position]
    return ngram


@jit_compile
def update_counts(table: np.ndarray, row: np.ndarray, weight: int) -> None:
    """Subtracts the counted clause `row` if `weight` is negative, and adds it back otherwise."""
    for position in range(1, len(row)):
        if row[position]:
            _count_ngram(table, pack_ngram(row, position, MAX_ORDER), weight)


@jit_compile
def get_corpus_probability(table: np.ndarray, unigrams: np.ndarray, row: np.ndarray, position: int) -> float:
    """P(row[position] | the preceding symbols), backed off to the general `unigrams`."""
    probability, count = unigrams[row[position]], 1
    for order in range(1, min(MAX_ORDER, position + 1) + 1):
        ngram = pack_ngram(row, position, order)
        context = get_entry(table, ngram >> SYMBOL_BITS)
        if context["total"] == 0:
            break
        count = get_entry(table, ngram)["count"] if count else 0  # an n-gram with an unseen suffix is unseen too
        backoff_count = _BACKOFF_COUNTS[order - 1]
        backoff_mass = backoff_count + _DISCOUNT * context["types"]
        probability = (max(count - _DISCOUNT, 0) + backoff_mass * probability) / (context["total"] + backoff_count)
    return probability


@jit_compile
def _count_ngram(table: np.ndarray, ngram: int, weight: int) -> None:
    count_delta = weight
    for order in range(MAX_ORDER, 0, -1):
        suffix = ngram & (1 << SYMBOL_BITS * order) - 1
        if suffix >> SYMBOL_BITS * (order - 1) == 0:  # near the start of a clause, `ngram` is shorter than `order`
            continue
        entry = upsert_entry(table, suffix)
        entry["occurrences"] += weight
        if count_delta:
            context, was_positive = upsert_entry(table, suffix >> SYMBOL_BITS), entry["count"] > 0
            entry["count"] += count_delta
            context["total"] += count_delta
            # A lower order counts the distinct higher-order n-grams that end with it.
            count_delta = (entry["count"] > 0) - was_positive
            context["types"] += count_delta


@jit_compile
def _count_ngrams(table: np.ndarray, ngrams: np.ndarray, weights: np.ndarray) -> None:
    for index in range(len(ngrams)):
        _count_ngram(table, ngrams[index], np.int64(weights[index]))


@jit_compile
def _pack_longest_ngrams(rows: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Fills `out` with the longest n-gram that ends at each position, and returns it."""
    index = 0
    for row in rows:
        for position in range(1, len(row)):
            if row[position]:
                out[index] = pack_ngram(row, position, MAX_ORDER)
                index += 1
    return out


class GeneralNgramModel(NamedTuple):
    unigrams: np.ndarray  # [symbol] probability
    ngram_table: np.ndarray  # a hash table of `_GENERAL_ENTRY_DTYPE`


@cache
def load_general_ngrams(language: CharacterResources) -> GeneralNgramModel:
    def build_ngram_table() -> np.ndarray:
        rows = pl.concat(load_lexicon_ngrams(language, order) for order in range(1, MAX_ORDER + 1))
        table = allocate_table(len(rows), _GENERAL_ENTRY_DTYPE)
        _insert_ngrams(table, rows["ngram"].to_numpy(), rows["frequency"].to_numpy())
        return table

    return GeneralNgramModel(load_unigrams(language), language.table_cache.load_array("ngrams", build_ngram_table))


@cache
def load_lexicon_ngrams(language: CharacterResources, order: int) -> pl.DataFrame:
    """Each `ngram` within the lexicon's words, with its `word_count` and its `frequency` per word of running text."""

    def count_ngrams() -> pl.DataFrame:
        lexicon = language.load_lexicon()
        rows, frequency = encode_words(lexicon["word"]), 10 ** (lexicon["zipf"].to_numpy() - 9)
        windows = (
            pl.DataFrame({"ngram": pack_ngrams(rows[:, end - order : end]), "frequency": frequency}).filter(last > 0)
            for end, last in enumerate(rows.T[order - 1 :], order)
        )
        total = pl.col("frequency").cast(pl.Float64).sum().cast(pl.Float32)  # independent of the summation order
        return pl.concat(windows).group_by("ngram").agg(total, word_count=pl.len()).sort("ngram")

    return language.table_cache(f"ngrams-{order}", count_ngrams)


@jit_compile
def get_general_probability(model: GeneralNgramModel, row: np.ndarray, position: int) -> float:
    """P(row[position] | the preceding symbols). The symbol either continues a word or starts one."""
    probability = model.unigrams[row[position]]
    for order in range(2, min(MAX_ORDER, position) + 1):
        ngram = pack_ngram(row, position, order)
        context = get_entry(model.ngram_table, ngram >> SYMBOL_BITS)
        if context["key"] == 0:
            break
        total = (1 + _UNKNOWN_WORD_RATIO) * context["frequency"] + _PSEUDO_FREQUENCY
        frequency = get_entry(model.ngram_table, ngram)["frequency"]
        probability = (frequency + (total - context["continued"]) * probability) / total
    return probability


@jit_compile
def _insert_ngrams(table: np.ndarray, ngrams: np.ndarray, frequencies: np.ndarray) -> None:
    for index in range(len(ngrams)):
        upsert_entry(table, ngrams[index])["frequency"] = frequencies[index]
        if ngrams[index] >> SYMBOL_BITS:
            upsert_entry(table, ngrams[index] >> SYMBOL_BITS)["continued"] += frequencies[index]
