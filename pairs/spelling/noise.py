"""Samples synthetic misspellings that resemble a set of real pairs, for training."""

from typing import Self

import numpy as np
import polars as pl

from pairs.spelling.error_model import EditErrorModel
from pairs.spelling.phonetics import PhonemeRules
from pairs.text import letters
from pairs.text.edits import EditOp, align_words
from pairs.text.letters import Alphabet

# The limits and rates in this module were chosen by hand.
_MAX_OUTPUT_LENGTH = 4  # the maximum number of typed letters for one intended letter
_SEVERITY_BOUNDS = (0.2, 0.35, 0.55)  # bin edges in edits per letter, as errors within a word are correlated
_BACKOFF_COUNT = 4  # a context with this many examples is used as often as its lower-order contexts

# A context key has one byte per field. The masks select contexts of increasing order.
_SEVERITY, _PREVIOUS_ERROR, _LETTER, _PHONEME, _NEXT, _PREVIOUS, _SECOND_NEXT = (0xFF << 8 * byte for byte in range(7))
_CONTEXT_MASKS = np.cumsum([_SEVERITY | _LETTER, _PREVIOUS_ERROR, _PHONEME | _PREVIOUS, _NEXT, _SECOND_NEXT])
_MAX_PAIR_COUNT = 100_000
_MAX_CONTEXTUAL_RATE = 0.7  # the fraction of words for `ContextualErrorSampler`, in the limit of many pairs
_PHONETIC_RATE = 0.5  # the probability of a phonetic misspelling for a word without a contextual one
_RESPELLING_RATE = 0.3  # the probability of resampling each grapheme in a phonetic misspelling
_EXTRA_EDIT_RATE = 0.3  # the probability of another edit after an edit or a phonetic misspelling


class ContextualErrorSampler:
    def __init__(self, typed: np.ndarray, intended: np.ndarray, rules: PhonemeRules) -> None:
        self._rules = rules
        outputs, edit_counts = _align_outputs(typed, intended)
        self._severities = np.digitize(edit_counts / letters.get_lengths(intended), _SEVERITY_BOUNDS)
        previous_errors = np.pad(_encode_errors(outputs, intended, rules.alphabet), ((0, 0), (1, 0)))[:, :-1]
        keys = (self._encode_contexts(intended, self._severities) | previous_errors)[intended > 0]
        self._outputs = outputs[intended > 0]
        orders = [np.argsort(keys & mask, kind="stable") for mask in _CONTEXT_MASKS]
        self._examples = [(mask, keys[order] & mask, order) for mask, order in zip(_CONTEXT_MASKS, orders, strict=True)]

    def __call__(self, intended: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A code point matrix with a misspelling of each row of `intended`. Some rows are unchanged."""
        contexts = self._encode_contexts(intended, rng.choice(self._severities, len(intended)))
        outputs = np.pad(intended[..., None], ((0, 0), (0, 0), (0, _MAX_OUTPUT_LENGTH - 1)))
        previous_errors = np.zeros(len(intended), np.int64)
        for position in range(letters.get_lengths(intended).max(initial=0)):
            rows = np.flatnonzero(intended[:, position])
            for mask, sorted_keys, order in self._examples:
                keys = (contexts[rows, position] | previous_errors[rows]) & mask
                start, end = np.searchsorted(sorted_keys, [keys, keys + 1])
                is_used = rng.random(len(rows)) * (end - start + _BACKOFF_COUNT) < end - start
                outputs[rows[is_used], position] = self._outputs[order[rng.integers(start[is_used], end[is_used])]]
            previous_errors = _encode_errors(outputs[:, position], intended[:, position], self._rules.alphabet)
        typed = outputs.reshape(len(intended), intended.shape[1] * _MAX_OUTPUT_LENGTH)
        return np.take_along_axis(typed, np.argsort(typed == 0, axis=1, kind="stable"), axis=1)  # padding goes last

    def _encode_contexts(self, intended: np.ndarray, severities: np.ndarray) -> np.ndarray:
        """[word, position] context keys, without the `_PREVIOUS_ERROR` byte."""
        padded = np.pad(self._rules.alphabet.encode_code_points(intended), ((0, 0), (1, 2))).astype(np.int64)
        phonemes = self._rules.predict_ids(intended).astype(np.int64)
        previous, letter, first_next, second_next = padded[:, :-3], padded[:, 1:-2], padded[:, 2:-1], padded[:, 3:]
        # Letters outside the alphabet get distinct ids, or é would be replaced with the outputs of ñ.
        letter = np.where(letter == self._rules.alphabet.unknown_id, 128 + intended % 128, letter)
        neighbors = first_next << 32 | previous << 40 | second_next << 48
        return severities[:, None] | letter << 16 | phonemes << 24 | neighbors


def _align_outputs(typed: np.ndarray, intended: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The zero-padded [word, position, letter] typed letters for each intended letter, and each pair's edit count."""
    edits = align_words(typed, intended)
    lengths = (intended > 0).astype(np.int64)
    is_insert, is_delete = edits.op == EditOp.INSERT, edits.op == EditOp.DELETE
    # An inserted letter belongs to the output of the previous letter.
    np.add.at(lengths, (edits.pair_index[is_insert], (edits.position[is_insert] - 1).clip(min=0)), 1)
    lengths[edits.pair_index[is_delete], edits.position[is_delete]] -= 1
    offsets = np.arange(_MAX_OUTPUT_LENGTH)
    positions = ((lengths.cumsum(axis=1) - lengths)[..., None] + offsets).clip(max=typed.shape[1] - 1)
    outputs = typed[np.arange(len(typed))[:, None, None], positions] * (offsets < lengths[..., None])
    return outputs, np.bincount(edits.pair_index, minlength=len(intended))


def _encode_errors(outputs: np.ndarray, intended: np.ndarray, alphabet: Alphabet) -> np.ndarray:
    """The next letter's `_PREVIOUS_ERROR` byte: 0 for a correct output, else 1 + its last letter's id (1 if empty)."""
    last_letters = np.take_along_axis(outputs, np.count_nonzero(outputs, axis=-1, keepdims=True) - 1, axis=-1)[..., 0]
    is_correct = (outputs[..., 0] == intended) & (outputs[..., 1] == 0)
    return np.where(is_correct, 0, 1 + alphabet.encode_code_points(last_letters).astype(np.int64)) << 8


class MisspellingSampler:
    """Mixes contextual errors, phonetic misspellings and single edits from the pairs' error model."""

    def __init__(self, typed: np.ndarray, intended: np.ndarray, rules: PhonemeRules, lexicon: np.ndarray) -> None:
        """The arrays are code point matrices. `lexicon` supplies the graphemes that can spell each phoneme."""
        self._error_model, self._rules = EditErrorModel.from_pairs(rules.alphabet, typed, intended), rules
        self._contextual_sampler = ContextualErrorSampler(typed, intended, rules)
        # The rate is lower with few pairs, which cover few error patterns.
        self._contextual_rate = _MAX_CONTEXTUAL_RATE * len(intended) / (len(intended) + 1000)
        counts = self._split_graphemes(lexicon).group_by("phoneme", "grapheme").len().sort("phoneme", "grapheme")
        # The exponent flattens the counts, because misspellings also use the rarer graphemes.
        weight = pl.when(pl.col("len") >= 0.01 * pl.col("len").max().over("phoneme")).then(pl.col("len") ** 0.7)
        cdf = weight.fill_null(0).cum_sum() / weight.sum()
        # The offset by phoneme id lets one binary search sample for all phonemes.
        self._graphemes = counts.with_columns(offset_cdf=pl.col("phoneme") + cdf.over("phoneme"))

    @classmethod
    def from_pairs(cls, pairs: pl.DataFrame, lexicon: letters.Strings, rules: PhonemeRules) -> Self:
        """Fits a sampler on the rows of `pairs` whose kind is "typo"."""
        typos = pairs.filter(pl.col("kind") == "typo").head(_MAX_PAIR_COUNT)
        return cls(encode_padded(typos["misspelled"]), encode_padded(typos["correct"]), rules, encode_padded(lexicon))

    def __call__(self, intended: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One misspelling for each row of a code point matrix."""
        typed, word_count = _pad_code_points(intended), len(intended)
        is_contextual = rng.random(word_count) < self._contextual_rate
        is_phonetic = ~is_contextual & (rng.random(word_count) < _PHONETIC_RATE)
        typed[is_contextual] = _pad_code_points(self._contextual_sampler(intended[is_contextual], rng))
        typed[is_phonetic] = _pad_code_points(self._sample_phonetic_errors(intended[is_phonetic], rng))
        is_unchanged = (typed == _pad_code_points(intended)).all(axis=1)
        needs_edit = is_unchanged | (is_phonetic & (rng.random(word_count) < _EXTRA_EDIT_RATE))
        typed[typed[:, 0] == 0] = _pad_code_points(intended[typed[:, 0] == 0])
        while (needs_edit := needs_edit & (letters.get_lengths(typed) > 1)).any():
            typed[needs_edit] = _pad_code_points(self._error_model.sample_errors(typed[needs_edit], rng))
            needs_edit &= rng.random(word_count) < _EXTRA_EDIT_RATE
        return typed

    def _sample_phonetic_errors(self, intended: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        segments = self._split_graphemes(intended)
        quantiles = segments["phoneme"].to_numpy() + rng.random(len(segments))
        rows = np.searchsorted(self._graphemes["offset_cdf"], quantiles)
        replacements = self._graphemes["grapheme"].gather(rows.clip(max=len(self._graphemes) - 1))
        is_replaced = pl.Series(rng.random(len(segments)) < _RESPELLING_RATE) & (segments["phoneme"] > 0)
        segments = segments.with_columns(grapheme=replacements.zip_with(is_replaced, segments["grapheme"]))
        words = segments.group_by("word_index", maintain_order=True).agg(pl.col("grapheme").str.join())
        return letters.to_code_points(words["grapheme"])

    def _split_graphemes(self, code_points: np.ndarray) -> pl.DataFrame:
        """`word_index`, `phoneme` (0 if silent) and `grapheme`: a letter and the silent letters after it."""
        word_index, position = np.nonzero(code_points)
        phonemes = self._rules.predict_ids(code_points)[word_index, position]
        is_start = (phonemes > 0) | (position == 0)
        grapheme_index = is_start.cumsum() - 1
        offset = position - position[is_start][grapheme_index]
        graphemes = np.zeros((is_start.sum(), offset.max(initial=0) + 1), np.uint32)
        graphemes[grapheme_index, offset] = code_points[word_index, position]
        strings = pl.Series(letters.from_code_points(graphemes), dtype=pl.String)
        return pl.DataFrame({"word_index": word_index[is_start], "phoneme": phonemes[is_start], "grapheme": strings})


def encode_padded(words: letters.Strings) -> np.ndarray:
    return _pad_code_points(letters.to_code_points(words))


def _pad_code_points(code_points: np.ndarray) -> np.ndarray:
    """A copy of a code point matrix that is exactly `MAX_WORD_LENGTH` wide."""
    return np.pad(code_points, ((0, 0), (0, letters.MAX_WORD_LENGTH)))[:, : letters.MAX_WORD_LENGTH]


def sample_gibberish(alphabet: Alphabet, row_count: int, rng: np.random.Generator) -> np.ndarray:
    """A code point matrix of `row_count` random strings of 5 to 14 letters."""
    indexes = rng.integers(len(alphabet.letters), size=(row_count, letters.MAX_WORD_LENGTH), dtype=np.uint32)
    code_points = letters.to_code_points([alphabet.letters])[0, indexes]
    return code_points * (np.arange(letters.MAX_WORD_LENGTH) < rng.integers(5, 15, (row_count, 1)))
