"""The general English language model, from the web n-gram counts that `wordsegment` ships."""

import math
from collections.abc import Sequence
from importlib.resources import files

import numpy as np
import polars as pl

from pairs.languages.alphabetic import AlphabeticLanguage
from pairs.spelling.language_model import BigramCounts, LanguageModel, PrunedBigramModel, pack_bigrams

_CORPUS_SIZE = 1.025e12  # tokens in the web corpus
_MIN_BIGRAM_COUNT = 1e5  # the published table omits rarer bigrams
_MAX_WORD_COUNT = 2**16 - 1
_UNKNOWN_ID = 0  # this id has count 0, which gives a PMI of 0 with any word
_CONTRACTIONS = {"m": "am", "re": "are", "s": "is", "ve": "have", "ll": "will", "d": "would"}
_IRREGULAR_NEGATIONS = {"can": "can", "won": "will"}
_WORDS_BEFORE_IS = ("it", "he", "she", "that", "there", "here", "what", "who", "where", "how")  # else 's is possessive


def load_language_model(language: AlphabeticLanguage) -> LanguageModel:
    unigrams, bigrams = language.cache("unigrams", _read_unigrams), language.cache("bigrams", _read_bigrams)
    word_ids = {word: index for index, word in enumerate(unigrams["word"].to_list())}
    counts = unigrams["count"].to_numpy()

    def score_word(word: str) -> float:
        return math.log(max(counts[word_ids.get(word, _UNKNOWN_ID)], 1) / _CORPUS_SIZE)

    def encode_words(words: Sequence[str]) -> np.ndarray:
        expanded = (part for word in words for part in (_expand_contraction(word) if "'" in word else (word, word)))
        return np.array([word_ids.get(part, _UNKNOWN_ID) for part in expanded], np.uint32).reshape(-1, 2)

    table = BigramCounts(bigrams["key"].to_numpy(), bigrams["count"].to_numpy())
    return LanguageModel(score_word, encode_words, PrunedBigramModel(table, counts, _CORPUS_SIZE, _MIN_BIGRAM_COUNT))


def _expand_contraction(contraction: str) -> tuple[str, str]:
    """The two words that `contraction` stands for, as the counts have no apostrophes. An unknown ending is empty."""
    stem, _, ending = contraction.partition("'")
    if ending == "t":
        return _IRREGULAR_NEGATIONS.get(stem, stem.removesuffix("n")), "not"
    return stem, "" if ending == "s" and stem not in _WORDS_BEFORE_IS else _CONTRACTIONS.get(ending, "")


def _read_counts(file_name: str) -> pl.DataFrame:
    data = (files("wordsegment") / file_name).read_bytes()
    return pl.read_csv(data, separator="\t", quote_char=None, has_header=False, new_columns=["word", "count"])


def _read_unigrams() -> pl.DataFrame:
    bigram_words = _read_counts("bigrams.txt")["word"].str.split(" ").explode(empty_as_null=False)
    words = _read_counts("unigrams.txt").filter(pl.col("word").is_in(bigram_words.implode())).head(_MAX_WORD_COUNT)
    return pl.concat([pl.DataFrame({"word": "", "count": 0}, words.schema), words]).cast({"count": pl.Float32})


def _read_bigrams() -> pl.DataFrame:
    word_ids, words = _read_unigrams().with_row_index().select("word", "index"), pl.col("word").str.split(" ")
    left, right = (words.list.get(index).replace_strict(*word_ids, default=None) for index in (0, 1))
    bigrams = _read_counts("bigrams.txt").select("count", left=left, right=right).drop_nulls()
    keyed = bigrams.with_columns(key=pack_bigrams(bigrams["left"].to_numpy(), bigrams["right"].to_numpy()))
    return keyed.group_by("key").agg(pl.col("count").sum().cast(pl.Float32)).sort("key")  # sums the capitalisations
