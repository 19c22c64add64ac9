"""The lookup tables of `propose_edits`, from the lexicon and from the n-gram counts of the logs.

The tables of the lexicon alone are cached, and only the entries that the logs affect are recomputed. An infill is a
character that often occurs between two given characters. The constants were chosen by hand.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from pairs.spelling.characters.hash_table import build_table
from pairs.spelling.characters.ngrams import list_ngrams, load_lexicon_ngrams
from pairs.spelling.characters.resources import LEXICON_CORPUS_SIZE, CharacterResources, load_unigrams
from pairs.spelling.characters.symbols import FIRST_HAN, SYMBOL_BITS, SYMBOL_COUNT, SYMBOL_MASK, pack_ngrams

COST_SCALE = 8  # cost units per nat, so that a cost fits in one byte
_CANDIDATE_DTYPE = np.dtype([("intended", "u2"), ("rank", "u2"), ("error_type", "u2"), ("channel", "f4")], align=True)
_BACKOFF_COUNT = 6.0  # pseudocount for the unseen successors of a character, times 1 + its distinct seen successors
_MAX_HOMOPHONE_COUNT = 10  # per pair of phonetic ids
_MAX_INFILL_COUNT = 2  # per pair of adjacent characters


class ProposalTables(NamedTuple):
    rank: np.ndarray  # [symbol] index in the cost matrices; all rare symbols have the last index
    cost: np.ndarray  # [rank of first, rank of second] -ln P(second | first), times `COST_SCALE`
    cost_transposed: np.ndarray  # so that the costs on both sides of a position are contiguous in memory
    unigrams: np.ndarray  # [symbol] general probability
    contrast_groups: np.ndarray  # [symbol] see `CharacterResources.get_contrast_groups`
    candidates: np.ndarray  # the possible intended characters, sorted by typed symbol
    candidate_offsets: np.ndarray  # [typed symbol] start index in `candidates`
    syllable_ids: np.ndarray  # [symbol] 0 without a pronunciation
    phonetic_ids: np.ndarray  # [symbol] equal for the syllables that accents merge
    homophones: np.ndarray  # [phonetic id, phonetic id, rank] the most frequent packed bigrams, padded with 0
    corpus_infills: np.ndarray  # overrides `general_infills` where the logs have counts
    general_infills: np.ndarray  # see `load_general_infills`


def build_proposal_tables(language: CharacterResources, counts: np.ndarray, confusions: pl.DataFrame) -> ProposalTables:
    common = np.append(np.arange(FIRST_HAN), language.load_common_characters()["symbol"])
    rank = np.full(SYMBOL_COUNT, len(common), np.int32)
    rank[common] = np.arange(len(common))
    unigrams, groups = load_unigrams(language), language.get_contrast_groups()
    bigrams = _add_counts(_load_general_counts(language, 2), _get_corpus_counts(counts, 2))
    costs = _compute_cost_matrices(bigrams, rank, np.append(unigrams[common], unigrams.min()))

    typed_group, intended_group = (groups[confusions[side]] for side in ("typed", "intended"))
    confusions = confusions.filter((typed_group == 0) | (typed_group != intended_group))
    candidates = np.zeros(len(confusions), _CANDIDATE_DTYPE)
    candidates["intended"], candidates["error_type"] = confusions.select("intended", "error_type")
    candidates["rank"], candidates["channel"] = rank[candidates["intended"]], confusions["probability"].log()
    offsets = confusions["typed"].to_numpy().searchsorted(np.arange(SYMBOL_COUNT + 1))
    syllable_ids, phonetic_ids = language.load_phonetic_ids()
    phonetic = syllable_ids, phonetic_ids, build_homophone_table(language, counts)
    infills = build_corpus_infills(language, counts), load_general_infills(language)
    return ProposalTables(rank, *costs, unigrams, groups, candidates, offsets, *phonetic, *infills)


def build_homophone_table(language: CharacterResources, ngram_table: np.ndarray) -> np.ndarray:
    phonetic_ids = language.load_phonetic_ids()[1]
    shape = (phonetic_ids.max() + 1, phonetic_ids.max() + 1, _MAX_HOMOPHONE_COUNT)

    def get_phonetic_ids(bigrams: pl.DataFrame) -> tuple[np.ndarray, ...]:
        return tuple(phonetic_ids[column] for column in _unpack_columns(bigrams, 2))

    def insert_bigrams(table: np.ndarray, bigrams: pl.DataFrame) -> np.ndarray:
        first, second = get_phonetic_ids(bigrams)
        rows = bigrams.with_columns(first=first, second=second).filter(np.minimum(first, second) > 0)
        rank = pl.int_range(pl.len()).over("first", "second")
        rows = rows.sort("occurrences", "ngram", descending=True).with_columns(rank=rank)
        rows = rows.filter(pl.col("rank") < _MAX_HOMOPHONE_COUNT)
        table[rows["first"], rows["second"], rows["rank"]] = rows["ngram"]
        return table

    general, corpus = _load_general_counts(language, 2), _get_corpus_counts(ngram_table, 2)
    table = language.table_cache.load_array("homophones", lambda: insert_bigrams(np.zeros(shape, np.int32), general))
    is_affected = np.zeros(shape[:2], bool)
    is_affected[get_phonetic_ids(corpus)] = True
    return insert_bigrams(table, _add_counts(general.filter(is_affected[get_phonetic_ids(general)]), corpus))


@cache
def load_general_infills(language: CharacterResources) -> np.ndarray:
    """A hash table from two packed characters to their packed `infills`."""
    return language.table_cache.load_array("infills", lambda: _build_infill_table(_load_general_counts(language, 3)))


def build_corpus_infills(language: CharacterResources, ngram_table: np.ndarray) -> np.ndarray:
    """The infills of the contexts that occur in the logs. They override those of `load_general_infills`."""
    corpus, context = _get_corpus_counts(ngram_table, 3), pl.col("ngram") & ~(SYMBOL_MASK << SYMBOL_BITS)
    general = _load_general_counts(language, 3).filter(context.is_in(corpus.select(context).to_series().implode()))
    return _build_infill_table(_add_counts(general, corpus))


def _build_infill_table(trigrams: pl.DataFrame) -> np.ndarray:
    rows = np.stack(_unpack_columns(trigrams.sort("occurrences", "ngram", descending=True), 3), axis=1)
    rows = rows[rows.min(axis=1) >= FIRST_HAN]
    contexts, ranks = pack_ngrams(rows[:, ::2]), np.arange(_MAX_INFILL_COUNT)
    order = contexts.argsort(kind="stable")  # keeps the most frequent infill first
    keys, offsets, counts = np.unique(contexts[order], return_index=True, return_counts=True)
    infills = rows[order, 1].take(offsets[:, None] + ranks, mode="clip") * (ranks < counts[:, None])
    return build_table(keys, infills=pack_ngrams(infills).astype(np.int32))


def _compute_cost_matrices(bigrams: pl.DataFrame, rank: np.ndarray, prior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`cost` and `cost_transposed` (faster to compute than to copy). `prior` has the general unigrams by `rank`."""

    def quantize_cost(probability: np.ndarray, max_cost: int = 255) -> np.ndarray:
        return (-COST_SCALE * np.log(probability)).round().clip(0, max_cost).astype(np.uint8)

    first, second = (rank[column] for column in _unpack_columns(bigrams, 2))
    is_common = np.maximum(first, second) < len(prior) - 1
    first, second, counts = first[is_common], second[is_common], bigrams["occurrences"].to_numpy()[is_common]
    unigrams = np.bincount(second, counts, len(prior)) / counts.sum() / 2 + prior / 2
    backoff = _BACKOFF_COUNT * (np.bincount(first, minlength=len(prior)) + 1)
    total = np.bincount(first, counts, len(prior)) + backoff
    backoff_cost, unigram_cost = quantize_cost(backoff / total, 80), quantize_cost(unigrams, 175)  # sum at most 255
    cost, transposed = np.add.outer(backoff_cost, unigram_cost), np.add.outer(unigram_cost, backoff_cost)
    probabilities = (counts + backoff[first] * unigrams[second]) / total[first]
    cost[first, second] = transposed[second, first] = quantize_cost(probabilities)
    return cost, transposed


@cache
def _load_general_counts(language: CharacterResources, order: int) -> pl.DataFrame:
    occurrences = pl.col("word_count") + LEXICON_CORPUS_SIZE * pl.col("frequency")
    return load_lexicon_ngrams(language, order).select("ngram", occurrences=occurrences.cast(pl.Int32))


def _get_corpus_counts(ngram_table: np.ndarray, order: int) -> pl.DataFrame:
    """One occurrence of each n-gram is left out, since it may be the error itself."""
    return list_ngrams(ngram_table, order).with_columns(pl.col("occurrences") - 1).filter(pl.col("occurrences") > 0)


def _add_counts(general: pl.DataFrame, corpus: pl.DataFrame) -> pl.DataFrame:
    rows = general.join(corpus, on="ngram", how="full", coalesce=True)
    return rows.select("ngram", occurrences=pl.sum_horizontal("occurrences", "occurrences_right"))


def _unpack_columns(rows: pl.DataFrame, order: int) -> list[np.ndarray]:
    """[position, row] the symbols of each `ngram`."""
    return [rows["ngram"].to_numpy() >> SYMBOL_BITS * offset & SYMBOL_MASK for offset in reversed(range(order))]
