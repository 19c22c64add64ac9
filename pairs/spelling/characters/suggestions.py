"""Ranks the corrections of an isolated word by pronunciation, shape and frequency."""

from typing import NamedTuple

import numpy as np
import polars as pl
from rapidfuzz.distance import OSA
from rapidfuzz.process import Matcher

from pairs.spelling.characters import symbols
from pairs.spelling.characters.resources import LEXICON_CORPUS_SIZE, CharacterResources, normalize_words
from pairs.text.edits import compute_edit_distances


class SuggestionParameters(NamedTuple):  # chosen by hand
    candidate_count: int = 150  # nearest words per matcher: one compares characters, and the other pronunciations
    confusion_score: float = -2.0  # added to the log probability of a known confusion
    edit_score: float = -9.0  # ln P(an edit that is not a known confusion)
    homophone_score: float = -7.0  # ln P(a homophone of the whole word)
    prior_weight: float = 0.7  # multiplies ln P(word)


_PARAMETERS = SuggestionParameters()


def build_suggestion_lexicon(language: CharacterResources, counts: pl.DataFrame, user_words: pl.Series) -> pl.DataFrame:
    """`word` and `zipf` for the common words, the logs' `counts` (`word`, `count`) and `user_words`."""
    general = language.load_common_words().select("word", count=LEXICON_CORPUS_SIZE * 10 ** (pl.col("zipf") - 9))
    words = pl.concat([general, counts.filter(pl.col("count") > 1).select("word", "count")], how="vertical_relaxed")
    words = words.group_by("word").agg(pl.col("count").sum())
    words = words.select("word", zipf=(pl.col("count") / pl.col("count").sum()).log10() + 9)
    added = user_words.to_frame("word").with_columns(zipf=language.user_word_zipf)
    return pl.concat([words, added], how="vertical_relaxed").group_by("word").agg(pl.col("zipf").max()).sort("word")


def look_up_zipfs(language: CharacterResources, words: list[str]) -> pl.DataFrame:
    """Each distinct non-empty `word` and its `zipf`, which is 0 for a word that is not in the lexicon."""
    distinct = pl.DataFrame({"word": words}, {"word": pl.String}).unique().filter(pl.col("word") != "")
    return distinct.join(language.load_lexicon(), on="word", how="left").select("word", pl.col("zipf").fill_null(0))


class CharacterSuggester:
    def __init__(self, language: CharacterResources, lexicon: pl.DataFrame) -> None:  # `lexicon`: `word` and `zipf`
        self._language, self._lexicon = language, lexicon.sort("zipf", "word", descending=[True, False])
        words = self._lexicon["word"]
        self._matchers = [Matcher(keys.to_list(), OSA.distance) for keys in (words, language.transcribe_words(words))]

    def __call__(self, words: list[str], top: int) -> list[list[tuple[str, float]]]:
        """For each word, the `top` corrections and their probabilities, which sum to 1 over all candidates."""
        typed = normalize_words(self._language, words)
        top_k = min(max(_PARAMETERS.candidate_count, top), len(self._lexicon))
        nearest = [
            np.asarray(matcher.topk(keys.to_list(), k=top_k, workers=-1).indices)
            for matcher, keys in zip(self._matchers, (typed, self._language.transcribe_words(typed)), strict=True)
        ]
        rows = pl.DataFrame({"query": np.arange(len(words)).repeat(2 * top_k), "row": np.hstack(nearest).ravel()})
        rows = rows.unique().sort("query", "row")
        intended = self._lexicon[rows["row"]]
        channel = self._score_pairs(typed.gather(rows["query"]), intended["word"])
        odds = np.exp(channel + _PARAMETERS.prior_weight * np.log(10) * intended["zipf"])
        rows = rows.with_columns(intended["word"], odds=odds).sort("odds", descending=True, maintain_order=True)
        probability = pl.col("odds") / pl.col("odds").sum()
        best = rows.group_by("query").agg(pl.col("word").head(top), probability.head(top)).sort("query")
        return [list(zip(texts, probabilities, strict=True)) for _, texts, probabilities in best.rows()]

    def _score_pairs(self, typed: pl.Series, intended: pl.Series) -> pl.Series:
        """ln P(typed | intended): the maximum of the score by characters and the score by pronunciation."""
        language = self._language
        typed_rows, intended_rows = np.split(symbols.encode_words(pl.concat([typed, intended])), 2)
        is_same_length = (typed.str.len_chars() == intended.str.len_chars()).to_numpy()
        row, position = np.nonzero((typed_rows != intended_rows) & is_same_length[:, None])
        edits = pl.DataFrame({"typed": typed_rows[row, position], "intended": intended_rows[row, position]})
        edits = edits.join(language.load_confusions(), on=["typed", "intended"], how="left", maintain_order="left")
        edit_score = _PARAMETERS.edit_score
        bonus = (edits["probability"].log() + _PARAMETERS.confusion_score - edit_score).fill_null(0).clip(lower_bound=0)
        by_character = edit_score * compute_edit_distances(typed, intended) + np.bincount(row, bonus, len(typed))
        distances = compute_edit_distances(language.transcribe_words(typed), language.transcribe_words(intended))
        return pl.Series(np.maximum(by_character.clip(max=0), _PARAMETERS.homophone_score + edit_score / 2 * distances))
