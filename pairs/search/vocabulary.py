"""The catalog's words and terms, with a bigram language model of queries."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from pairs.model.lexicon import Lexicon
from pairs.search.postings import PositionTag
from pairs.search.storage import IndexData
from pairs.search.tokenization import normalize_term
from pairs.spelling.language_model import BigramCounts, InterpolatedBigramModel, LanguageModel

_UNKNOWN_TERM_ID = -1
# Chosen by hand.
_TOTAL_PRIOR_COUNT = 5e4  # pseudo-counts, distributed by the lexicon's frequencies
_BIGRAM_WEIGHT = 0.3  # the fraction of query bigrams that also occur in titles
_MAX_RARE_TITLE_COUNT = 2  # a word in at most this many titles may be the seller's misspelling
_OFFENSIVE_ZIPF_OFFSET = -2.0  # so that an offensive word is rarely suggested unless titles contain it
_UNKNOWN_WORD_LOG_PRIOR = math.log(1e-10)


class CatalogVocabulary:
    def __init__(self, data: IndexData, lexicon: Lexicon) -> None:
        self.postings, self.title_count, self.language = data.postings, len(data.titles), lexicon.language
        self.words = data.words["word"].to_list()
        self.word_counts: dict[str, int] = dict(zip(self.words, data.words["count"].to_list(), strict=True))
        self._term_ids: dict[str, int] = dict(data.words.select("term", "term_id").rows())
        self._bigram_counts = BigramCounts(data.postings.keys, np.diff(data.postings.starts))
        tags = np.array([[PositionTag.MAIN], [PositionTag.SUFFIX]])
        counts = self._bigram_counts.get_counts(tags, np.arange(len(PositionTag) + len(self._term_ids))).sum(axis=0)
        self._title_counts = np.append(counts, 0).astype(np.int64)  # by term id, with a last entry for an unknown term
        self._total_count = int(data.words["count"].sum()) + _TOTAL_PRIOR_COUNT
        bigrams = InterpolatedBigramModel(self._bigram_counts, self._title_counts, self._total_count, _BIGRAM_WEIGHT)
        self.language_model = LanguageModel(self.score_word, self._encode_words, bigrams)
        words = lexicon.words.tolist()
        is_offensive = pl.select(self.language.morphology.is_offensive(pl.lit(pl.Series(words)))).to_series().to_numpy()
        prior_counts = _TOTAL_PRIOR_COUNT * 10.0 ** (lexicon.zipf + _OFFENSIVE_ZIPF_OFFSET * is_offensive - 9)
        self._prior_counts: dict[str, float] = dict(zip(words, prior_counts.tolist(), strict=True))

    def get_term_id(self, word: str) -> int:
        return self._term_ids.get(normalize_term(word), _UNKNOWN_TERM_ID)

    def get_title_count(self, word: str) -> np.int64:
        return self._title_counts[self.get_term_id(word)]

    def is_rare(self, word: str) -> bool:
        return bool(self.get_title_count(word) <= _MAX_RARE_TITLE_COUNT)

    def __contains__(self, word: str) -> bool:
        return self.get_term_id(word) != _UNKNOWN_TERM_ID

    def is_in_lexicon(self, word: str) -> bool:
        return word in self._prior_counts

    def has_words(self, words: Sequence[str]) -> bool:
        return all(word in self for word in words)

    def has_bigram(self, left: str, right: str) -> bool:
        left_id, right_id = self.get_term_id(left), self.get_term_id(right)
        return bool(self._bigram_counts.get_counts(np.array([left_id]), np.array([right_id]))[0])

    def score_word(self, word: str) -> float:  # ln P(word)
        count = self.word_counts.get(word, 0) + self._prior_counts.get(word, 0)
        return math.log(count / self._total_count) if count else _UNKNOWN_WORD_LOG_PRIOR

    def compute_zipfs(self, words: list[str]) -> np.ndarray:
        """`score_word` on the zipf scale, for `words` that are in the lexicon or the catalog."""
        counts = [self.word_counts.get(word, 0) + self._prior_counts.get(word, 0) for word in words]
        return np.log10(np.array(counts, np.float32) / self._total_count) + 9

    def _encode_words(self, words: Sequence[str]) -> np.ndarray:  # [word, 2] the same id as right and left word
        return np.array([self.get_term_id(word) for word in words], np.int64)[:, None].repeat(2, axis=1)
