"""Spacing errors: a space that is deleted (gardenhose), inserted (key board) or shifted (brownl eather)."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from pairs.languages.alphabetic import AlphabeticLanguage
from pairs.mining.words.corpus import CONTEXT_WEIGHT, Corpus
from pairs.spelling.generators import Candidate
from pairs.spelling.generators.spacing import SpacingGenerator
from pairs.spelling.language_model import BigramCounts


class SpacingParameters(NamedTuple):
    """Chosen by hand. The penalties are in nats per word of a segmentation."""

    compound_split_rate: float = 0.03  # the probability that a compound of two common words is typed with a space
    word_split_rate: float = 0.0003  # the probability of a space at one specific position in any other word
    word_penalty: float = 3.0
    short_word_penalty: float = 2.0  # one or two letters often match at random
    untrusted_penalty: float = 8.0  # a word that only the logs contain may itself be two words
    min_two_letter_zipf: float = 4.3


_SPACING = SpacingParameters()
_IS_TRUSTED = pl.col("trusted") | pl.col("is_user_word")
_LENGTH = pl.col("word").str.len_chars()


def generate_splits(vocabulary: pl.DataFrame, typed_words: pl.DataFrame, language: AlphabeticLanguage) -> pl.DataFrame:
    """The segmentations of `typed_words`: `id`, `correction_ids`, `source`, `distance` and `channel`."""
    is_frequent = (pl.col("zipf") >= _SPACING.min_two_letter_zipf) | (pl.col("log_prior") > np.log(1e-4))
    is_usable = (_LENGTH > 2) | (_LENGTH == 2) & is_frequent | pl.col("word").is_in(language.single_letter_words)
    length_penalty = _SPACING.word_penalty + _SPACING.short_word_penalty * (_LENGTH <= 2)
    penalty = length_penalty + _SPACING.untrusted_penalty * ~_IS_TRUSTED
    words = vocabulary.filter("is_target", is_usable).with_columns(pl.col("log_prior") - penalty)
    splits = _create_generator(words).generate_splits(typed_words["word"].to_list())
    rows = _join_candidates(typed_words.select("id"), splits, words).drop("correct", "correction_id")
    return rows.with_columns(source=pl.lit("joined"), distance=(pl.col("correction_ids").list.len() - 1).cast(pl.UInt8))


def find_spacing_pairs(corpus: Corpus) -> pl.DataFrame:
    """The bigrams that may have an inserted or a shifted space, with the `log_odds` of that error."""
    vocabulary, (first, second) = corpus.vocabulary, corpus.bigrams.table.unpack_ids()
    is_editable = (vocabulary["is_word"] & ~vocabulary["protected"]).to_numpy()
    spans = pl.DataFrame({"first_id": first, "second_id": second, "bigram_count": corpus.bigrams.table.counts})
    spans, words = spans.filter(is_editable[first] & is_editable[second]), vocabulary["word"]
    spans = spans.with_columns(first=words.gather(spans["first_id"]), second=words.gather(spans["second_id"]))
    by_source = {"split": _score_inserted_spaces(spans, corpus), "moved space": _score_shifted_spaces(spans, corpus)}
    columns = "correct", "count", "log_odds", "correction_id", "position"
    misspelled = pl.concat_str("first", "second", separator=" ")
    return pl.concat(
        rows.select(*columns, misspelled=misspelled, source=pl.lit(source), kind=pl.lit("spacing"))
        for source, rows in by_source.items()
    )


def _score_inserted_spaces(spans: pl.DataFrame, corpus: Corpus) -> pl.DataFrame:
    """Compares the expected counts of each span as one word with an inserted space, and as two intended words."""
    vocabulary, compute_pmi = corpus.vocabulary, corpus.bigrams.compute_pmi
    words = vocabulary.filter("is_target", _IS_TRUSTED)
    joins = _create_generator(words).generate_joins(spans["first"].to_list(), spans["second"].to_list())
    spans, index, positions = _locate_spans(_join_candidates(spans, joins, words), corpus)
    first, second, joined = (spans[name].to_numpy() for name in ("first_id", "second_id", "correction_id"))
    support = corpus.lines["support"].to_numpy()[corpus.line_index]
    word_support, total = np.bincount(corpus.word_ids, support, len(vocabulary)), support.sum()
    span_support = np.bincount(index, support[positions], len(spans))
    joined_support = np.maximum(word_support[joined], total * np.exp(vocabulary["log_prior"].to_numpy()[joined]))
    is_common = vocabulary.select(pl.col("known") & (_LENGTH >= 3) & (pl.col("zipf") > 3)).to_series().to_numpy()
    split_rate = np.where(is_common[first] & is_common[second], _SPACING.compound_split_rate, _SPACING.word_split_rate)
    random_count = (word_support[first] - span_support + 0.1) * (word_support[second] - span_support + 0.1) / total
    # A span that is nearly as frequent as the joined word is an accepted spelling, or another phrase.
    phrase_count = random_count + span_support * np.minimum(1, 3 * span_support / joined_support) ** 2

    left, right = corpus.word_ids[positions - 1], corpus.word_ids[positions + 2]
    # The count of each span with the same adjacent word, which is held out from `span_pmi`.
    left_counts, right_counts = (BigramCounts.from_ids(index, ids).get_counts(index, ids) for ids in (left, right))
    joined_pmi = compute_pmi(left, joined[index]) + compute_pmi(joined[index], right)
    span_pmi = compute_pmi(left, first[index], left_counts) + compute_pmi(second[index], right, right_counts)
    pmi_gain = np.bincount(index, joined_pmi - span_pmi, len(spans)) / spans["bigram_count"].to_numpy()
    return spans.with_columns(log_odds=np.log(joined_support * split_rate / phrase_count) + CONTEXT_WEIGHT * pmi_gain)


def _score_shifted_spaces(spans: pl.DataFrame, corpus: Corpus) -> pl.DataFrame:
    """Scores the spans with an untrusted word that become two trusted words when the space moves by one letter."""
    is_trusted = corpus.vocabulary.select(_IS_TRUSTED).to_series()
    spans = spans.filter(~is_trusted.gather(spans["first_id"]) | ~is_trusted.gather(spans["second_id"]))
    is_usable = (_LENGTH > 1) | pl.col("word").is_in(corpus.language.single_letter_words)
    words = corpus.vocabulary.filter("is_target", is_trusted, is_usable)
    shifts = _create_generator(words).generate_shifts(spans["first"].to_list(), spans["second"].to_list())
    spans, _, _ = _locate_spans(_join_candidates(spans, shifts, words), corpus)
    prior, count = np.exp(corpus.vocabulary["log_prior"].to_numpy().astype(float)), spans["bigram_count"].to_numpy()
    # The prior of each typed word excludes its occurrences in this span.
    typed_ids = spans["first_id"].to_numpy(), spans["second_id"].to_numpy()
    first_prior, second_prior = (prior[ids] * (1 - count / (corpus.counts[ids] + 0.03)) for ids in typed_ids)
    first, second = spans["correction_ids"].list.first().to_numpy(), spans["correction_id"].to_numpy()
    error_probability = np.exp(spans["channel"].to_numpy()) * prior[first] * prior[second]
    error_probability *= np.exp(corpus.bigrams.compute_pmi(first, second))
    return spans.with_columns(log_odds=np.log(error_probability / (first_prior * second_prior * count**2)))


def _create_generator(words: pl.DataFrame) -> SpacingGenerator:
    return SpacingGenerator(dict(zip(words["word"].to_list(), words["log_prior"].to_list(), strict=True)))


def _join_candidates(inputs: pl.DataFrame, candidates: Iterable[Candidate], words: pl.DataFrame) -> pl.DataFrame:
    """Each candidate's row of `inputs`, with `correct`, `channel`, `correction_ids` and its last, `correction_id`."""
    rows = [(candidate.start, " ".join(candidate.words), candidate.log_weight) for candidate in candidates]
    table = pl.DataFrame(rows, {"row": pl.UInt32, "correct": pl.String, "channel": pl.Float32}, orient="row")
    word_ids = pl.col("correct").str.split(" ").list.eval(pl.element().replace_strict(words["word"], words["id"]))
    table = table.with_columns(correction_ids=word_ids).with_columns(correction_id=pl.col("correction_ids").list.last())
    return inputs[table["row"]].hstack(table.drop("row"))


def _locate_spans(spans: pl.DataFrame, corpus: Corpus) -> tuple[pl.DataFrame, np.ndarray, np.ndarray]:
    """`spans` with their `count` and first `position`, then the span index and the position of every occurrence."""
    first, second = spans["first_id"].to_numpy(), spans["second_id"].to_numpy()
    is_first_rarer = corpus.counts[first] <= corpus.counts[second]
    index, positions = corpus.find_occurrences(np.where(is_first_rarer, first, second), len(corpus.word_ids))
    positions = positions - ~is_first_rarer[index]
    is_match = (corpus.word_ids[positions] == first[index]) & (corpus.word_ids[positions + 1] == second[index])
    index, positions = index[is_match], positions[is_match]
    line_counts = corpus.get_line_values("count", positions)
    occurrences = pl.DataFrame({"row": index, "position": positions, "count": line_counts})
    totals = occurrences.group_by("row", maintain_order=True).agg(pl.col("count").sum(), pl.col("position").first())
    return spans.hstack(totals.drop("row")), index, positions
