"""Scores spacing candidates by the noisy channel, because the network proposes only single words."""

import math
from collections import ChainMap
from collections.abc import Container
from functools import cached_property

import numpy as np
import polars as pl

from pairs.config.spelling import CHANNEL, DecisionThresholds
from pairs.languages.alphabetic import AlphabeticLanguage
from pairs.model.lexicon import Lexicon
from pairs.model.neural_candidates import CANDIDATE_SCHEMA
from pairs.model.word_encoder import sigmoid
from pairs.spelling.generators.spacing import SpacingGenerator
from pairs.text import letters

# Chosen by hand.
_MIN_WORD_ZIPF, _MIN_TWO_LETTER_ZIPF = 3.0, 4.3  # rarer words in a candidate give spurious matches
_MAX_SPLIT_ZIPF = 1.7  # a more frequent token is an established compound
_JOIN_ZIPF_RANGE = 4.3, 5.5  # rarer tokens have no bigram counts, and frequent tokens give spurious joins (so me)


class SpacingRanker:
    def __init__(self, language: AlphabeticLanguage, lexicon: Lexicon) -> None:
        self._language, self._lexicon = language, lexicon

    def generate_candidates(
        self, tokens: pl.DataFrame, neural: pl.DataFrame, misspellings: Container[str], thresholds: DecisionThresholds
    ) -> pl.DataFrame:
        """The best candidate of each span, in `CANDIDATE_SCHEMA`. Its confidence is against the typed span alone."""
        split_words, join_words, shift_words = self._select_words(tokens, neural)
        words, has_next = tokens["word"].to_list(), tokens["has_next"].to_list()

        def list_next_words(allowed: list[str]) -> list[str]:
            return [word * is_adjacent for word, is_adjacent in zip(allowed[1:], has_next, strict=False)]

        is_title = tokens["token"].str.contains(r"^\p{Lu}\p{Ll}").to_list()[1:]
        join_next = [word * (not is_name) for word, is_name in zip(list_next_words(join_words), is_title, strict=True)]
        candidates = [
            *self._generator.generate_splits([word * (word not in misspellings) for word in split_words]),
            *SpacingGenerator(self._log_priors).generate_joins(join_words, join_next),
            *self._generator.generate_shifts(shift_words, list_next_words(shift_words)),
        ]
        if not candidates:
            return CANDIDATE_SCHEMA.to_frame()
        start, end, replacements, channel_scores = zip(*candidates, strict=True)
        typed = [tuple(words[first:stop]) for first, stop in zip(start, end, strict=True)]
        log_priors = self._score_unknown_words({word for span in typed for word in span}, tokens, neural)
        model = self._language.language_model._replace(score_word=ChainMap(log_priors, self._log_priors).__getitem__)
        log_odds = model.score_phrases(replacements) + channel_scores - model.score_phrases(typed)
        columns = start, np.array(end) - 1, list(map(" ".join, replacements)), sigmoid(log_odds)
        rows = pl.DataFrame([*columns, [thresholds.min_confidence] * len(start)], CANDIDATE_SCHEMA, orient="col")
        return rows.sort("confidence", "correction").unique(["first", "last"], keep="last", maintain_order=True)

    def _select_words(self, tokens: pl.DataFrame, neural: pl.DataFrame) -> list[list[str]]:
        """For splits, joins and shifts: the word of each token, or "" where that operation does not apply."""
        rows = self._lexicon.get_ids(tokens["word"])
        zipf, is_unknown = pl.Series(self._lexicon.zipf[rows] * (rows >= 0)), ~pl.col("is_valid")
        is_name = pl.col("token").str.contains(r"^\p{Lu}") & (pl.col("start") > 0)
        is_rare = pl.Series(self._language.lexical_features.get_zipf(tokens["word"])) < _MAX_SPLIT_ZIPF
        can_split = is_unknown & is_rare & ~is_name & pl.col("row").is_in(neural["first"].implode())
        conditions = can_split, pl.lit(zipf).is_between(*_JOIN_ZIPF_RANGE, closed="left"), is_unknown
        columns = (pl.when("is_editable", condition).then("word").otherwise(pl.lit("")) for condition in conditions)
        return [tokens.select(column).to_series().to_list() for column in columns]

    def _score_unknown_words(self, words: set[str], tokens: pl.DataFrame, neural: pl.DataFrame) -> dict[str, float]:
        """ln P(word) for `words` outside the lexicon, as a new name or a misspelling of the neural correction."""
        unknown = sorted(word for word in words if word not in self._log_priors)
        code_points = letters.to_code_points(unknown)
        name_scores = self._language.letter_model.score_words(unknown)[0] * (letters.get_lengths(code_points) + 1)
        corrections = dict(zip(tokens["word"].gather(neural["first"]), neural["correction"], strict=True))
        intended = [corrections.get(word, word) for word in unknown]
        error_scores = self._language.error_model.score_pairs(code_points, letters.to_code_points(intended))
        error_scores = error_scores + np.array([self._log_priors.get(word, -np.inf) for word in intended])
        return dict(zip(unknown, np.logaddexp(CHANNEL.unknown_word + name_scores, error_scores).tolist(), strict=True))

    @cached_property
    def _log_priors(self) -> dict[str, float]:  # ln P(word); a zipf is log10 of the count per 1e9 words
        return dict(zip(self._lexicon.words.tolist(), ((self._lexicon.zipf - 9) * math.log(10)).tolist(), strict=True))

    @cached_property
    def _generator(self) -> SpacingGenerator:
        words, zipf, single_letters = self._lexicon.words, self._lexicon.zipf, self._language.single_letter_words
        lengths = np.fromiter(map(len, words), np.int64, len(words))
        is_allowed = (zipf >= _MIN_WORD_ZIPF) & ((lengths != 2) | (zipf >= _MIN_TWO_LETTER_ZIPF))
        parts = [word for word in words[is_allowed] if len(word) > 1 or word in single_letters]
        return SpacingGenerator({word: self._log_priors[word] + CHANNEL.deleted_space for word in parts})
