"""The ranker's features. They compare the two versions of a clause around an edit: typed and corrected."""

from typing import NamedTuple

import numpy as np

from pairs.spelling.characters.confusions import ErrorType
from pairs.spelling.characters.edits import apply_edit
from pairs.spelling.characters.hash_table import get_entry
from pairs.spelling.characters.jit import jit_compile
from pairs.spelling.characters.ngrams import (
    CountedClauses,
    GeneralNgramModel,
    get_corpus_probability,
    get_general_probability,
    pack_ngram,
    update_counts,
)
from pairs.spelling.characters.segmentation import WordDictionary, segment_span
from pairs.spelling.characters.symbols import MAX_ORDER

# The feature columns of one version.
NGRAM_COLUMN = 0  # ln P(the symbols whose n-grams overlap the edit)
_FIRST_SYMBOL_COLUMN = 1  # ln P(the first of those symbols)
_GENERAL_COLUMN = 2  # as `NGRAM_COLUMN`, but under the general model alone
SEGMENTATION_COLUMN = 3  # ln P(the surrounding words)
_WORD_LENGTH_COLUMN, _WORD_SCORE_COLUMN = 4, 5  # length and ln P of the word that contains the edit's start
_SURNAME_COLUMN = 6  # the higher surname score of the two preceding characters
_FIRST_COUNT_COLUMN = 7  # ln(1 + count) of the overlapping n-grams: per order the first, the last and the maximum
_VERSION_WIDTH = _FIRST_COUNT_COLUMN + 3 * MAX_ORDER
# An edit's row has the corrected version minus the typed one, the typed version, and then these columns.
CHANNEL_COLUMN, _MEAN_SCORE_COLUMN, _LENGTH_COLUMN = range(2 * _VERSION_WIDTH, 2 * _VERSION_WIDTH + 3)
_LEFT_CONTEXT_COLUMN, _RIGHT_CONTEXT_COLUMN, _FIRST_TYPE_COLUMN = range(_LENGTH_COLUMN + 1, _LENGTH_COLUMN + 4)
FEATURE_COUNT = _FIRST_TYPE_COLUMN + len(ErrorType)

# Chosen by hand.
NGRAM_WEIGHT = 0.72  # below 1, since n-gram scores are overconfident
_PRUNING_THRESHOLD = -4.0  # nats of weighted n-gram gain plus channel score; most edits score lower and are pruned
_GENERAL_WEIGHT = 0.25  # interpolation weight of the general model; the corpus model gets the remainder
_SEGMENTATION_RADIUS = 6  # symbols on each side of the edit


class FeatureModels(NamedTuple):
    ngram_table: np.ndarray  # the n-gram counts of the logs
    general: GeneralNgramModel
    dictionary: WordDictionary


class _Version(NamedTuple):
    symbols: np.ndarray
    mixed_scores: np.ndarray  # [position] ln P(symbol) under the interpolated model
    general_scores: np.ndarray  # [position] ln P(symbol) under the general model
    path_scores: np.ndarray  # `path_scores` and `word_lengths` are the output buffers of `segment_span`
    word_lengths: np.ndarray


@jit_compile
def compute_edit_features(
    models: FeatureModels, rows: np.ndarray, counted: CountedClauses, edits: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The `edits` that are not pruned, and their [edit, FEATURE_COUNT] features.

    While a clause is scored, its `counted` form is subtracted from `models.ngram_table`.
    """
    features, is_kept = np.zeros((len(edits), FEATURE_COUNT), np.float32), np.zeros(len(edits), np.bool_)
    offsets = np.searchsorted(edits["clause"], np.arange(len(rows) + 1))
    typed, corrected = _allocate_version(rows.shape[1]), _allocate_version(rows.shape[1])
    for clause in np.flatnonzero(np.diff(offsets)):
        typed.symbols[:], length, weight = rows[clause], np.count_nonzero(rows[clause]), counted.weights[clause]
        update_counts(models.ngram_table, counted.rows[clause], -weight)
        _score_symbols(models, typed, np.int64(1), length)
        for index in range(offsets[clause], offsets[clause + 1]):
            is_kept[index] = _compare_versions(models, typed, corrected, length, edits[index], features[index])
        update_counts(models.ngram_table, counted.rows[clause], weight)
    return edits[is_kept], features[is_kept]


@jit_compile
def _allocate_version(width: int) -> _Version:
    scores = np.zeros((3, width + 1))
    return _Version(np.zeros(width, np.uint16), scores[0], scores[1], scores[2], np.zeros(width + 1, np.int64))


@jit_compile
def _compare_versions(
    models: FeatureModels, typed: _Version, corrected: _Version, length: int, edit: np.void, out: np.ndarray
) -> bool:
    """Writes the features of `edit` to `out`. Returns False instead if the edit is pruned."""
    start, end = np.int64(edit["start"]), np.int64(edit["end"])
    new_end = apply_edit(typed.symbols, edit, corrected.symbols)
    new_length = length + new_end - end
    stop, new_stop = min(end + MAX_ORDER - 1, length), min(new_end + MAX_ORDER - 1, new_length)
    _score_symbols(models, corrected, start, new_stop)
    gain = _sum_range(corrected.mixed_scores, start, new_stop) - _sum_range(typed.mixed_scores, start, stop)
    if NGRAM_WEIGHT * gain + edit["channel"] < _PRUNING_THRESHOLD:
        return False
    _fill_columns(models, corrected, start, new_end, new_length, out)
    _fill_columns(models, typed, start, end, length, out[_VERSION_WIDTH:])
    for column in range(_VERSION_WIDTH):
        out[column] -= out[_VERSION_WIDTH + column]
    out[CHANNEL_COLUMN], out[_LENGTH_COLUMN] = edit["channel"], np.log(length)
    out[_MEAN_SCORE_COLUMN] = _sum_range(typed.mixed_scores, np.int64(1), length) / (length - 1)
    out[_LEFT_CONTEXT_COLUMN], out[_RIGHT_CONTEXT_COLUMN] = min(start, 4), min(length - end, 4)
    out[_FIRST_TYPE_COLUMN + edit["error_type"]] = 1
    return True


@jit_compile
def _score_symbols(models: FeatureModels, version: _Version, start: int, end: int) -> None:
    for position in range(start, end):
        corpus = get_corpus_probability(models.ngram_table, models.general.unigrams, version.symbols, position)
        general = get_general_probability(models.general, version.symbols, position)
        version.mixed_scores[position] = np.log(corpus + _GENERAL_WEIGHT * (general - corpus))
        version.general_scores[position] = np.log(general)


@jit_compile
def _fill_columns(models: FeatureModels, version: _Version, start: int, end: int, length: int, out: np.ndarray) -> None:
    row, mixed_scores, general_scores, path_scores, word_lengths = version
    dictionary, stop = models.dictionary, min(end + MAX_ORDER - 1, length)
    out[NGRAM_COLUMN], out[_FIRST_SYMBOL_COLUMN] = _sum_range(mixed_scores, start, stop), mixed_scores[start]
    out[_GENERAL_COLUMN] = _sum_range(general_scores, start, stop)
    for order in range(1, MAX_ORDER + 1):
        first, column = max(start, order - 1), _FIRST_COUNT_COLUMN + 3 * (order - 1)
        for position in range(first, min(end + order - 1, length)):
            entry = get_entry(models.ngram_table, pack_ngram(row, position, order))
            log_count = np.log(np.float32(1 + entry["occurrences"]))
            out[column] += log_count * (position == first)
            out[column + 1], out[column + 2] = log_count, max(out[column + 2], log_count)
    span_start, word_end = max(start - _SEGMENTATION_RADIUS, 0), min(end + _SEGMENTATION_RADIUS, length)
    out[SEGMENTATION_COLUMN] = segment_span(dictionary, row, span_start, word_end, path_scores, word_lengths)
    while word_end - word_lengths[word_end] > start:
        word_end -= word_lengths[word_end]
    out[_WORD_LENGTH_COLUMN] = word_lengths[word_end]
    out[_WORD_SCORE_COLUMN] = path_scores[word_end] - path_scores[word_end - word_lengths[word_end]]
    surname_scores = dictionary.surname_scores
    out[_SURNAME_COLUMN] = max(surname_scores[row[start - 1]], surname_scores[row[max(start - 2, 0)]])


@jit_compile
def _sum_range(values: np.ndarray, start: int, end: int) -> float:
    total = 0.0
    for index in range(start, end):
        total += values[index]
    return total
