"""Detects valid words that are typed for other words, such as "form" for "from", by their adjacent words."""

import numpy as np
import polars as pl

from pairs.languages.alphabetic import AlphabeticLanguage
from pairs.mining.user_sketches import MIN_SUPPORT, compute_support
from pairs.mining.words.corpus import CONTEXT_WEIGHT, Corpus
from pairs.spelling.error_model import EditErrorModel
from pairs.spelling.generators.symmetric_delete import SymmetricDeleteIndex
from pairs.text import letters

_ID_BITS = 21  # three word ids fit in one integer; a word with a higher id is too rare to serve as context
# Chosen by hand.
_MIN_ZIPF = 3.0  # minimum for both the typed and the intended word
_TYPO_RATE = 0.02  # per word
_HOMOPHONE_RATE = 0.003  # the probability that a homophone is typed for a word


def find_real_word_pairs(corpus: Corpus, error_model: EditErrorModel) -> pl.DataFrame:
    """`log_odds` and `position` are of a pair's likeliest error. `count` sums it and all with `log_odds` >= 0."""
    vocabulary, compute_pmi, log_odds = corpus.vocabulary, corpus.bigrams.compute_pmi, pl.col("log_odds")
    is_common = pl.col("known") & (pl.col("zipf") >= _MIN_ZIPF) & (pl.col("word").str.len_chars() >= 2)
    words = vocabulary.filter(is_common, pl.col("count") > 0, ~pl.col("protected"))
    rows = _find_candidate_positions(_build_confusion_pairs(words, error_model, corpus.language), corpus)
    position, typed, intended = (rows[name].to_numpy() for name in ("position", "id", "correction_id"))
    left, right = corpus.word_ids[position - 1], corpus.word_ids[position + 1]
    intended_pmi = compute_pmi(left, intended) + compute_pmi(intended, right)
    typed_pmi = compute_pmi(left, typed, held_out=1) + compute_pmi(typed, right, held_out=1)
    log_prior = vocabulary["log_prior"].to_numpy()
    scores = rows["channel"] + log_prior[intended] - log_prior[typed] + CONTEXT_WEIGHT * (intended_pmi - typed_pmi)
    rows = rows.with_columns(corpus.get_line_values("count", position), log_odds=scores).filter(pl.col("count") > 0)
    best = rows.sort("log_odds", "correction_id", "position").unique("position", keep="last", maintain_order=True)
    error_count = pl.col("count").filter(log_odds >= log_odds.last().clip(upper_bound=0)).sum()
    pairs = best.group_by("id", "correction_id").agg(pl.col("log_odds", "position").last(), error_count)
    misspelled, correct = (vocabulary["word"].gather(pairs[name]) for name in ("id", "correction_id"))
    pairs = pairs.drop("id").with_columns(misspelled=misspelled, correct=correct)
    return pairs.with_columns(kind=pl.lit("real-word"), source=pl.lit("context"))


def _build_confusion_pairs(words: pl.DataFrame, model: EditErrorModel, language: AlphabeticLanguage) -> pl.DataFrame:
    """`id`, `correction_id` and `channel` for words with different stems that are homophones or one edit apart."""
    word, correct, morphology = pl.col("word"), pl.col("correct"), language.morphology
    words = words.select("id", word, "phonemes", stem=morphology.stem_word(language.normalize_spelling(word)))
    code_points = letters.to_code_points(words["word"])
    phonemes = words.select("phonemes").with_row_index("row").drop_nulls()
    homophones = phonemes.join(phonemes, on="phonemes").select(query="row", target="row_right")
    neighbors = SymmetricDeleteIndex(code_points, 1).find_neighbors(code_points, 1).select("query", "target")
    typed_rows, intended_rows = pl.concat([neighbors, homophones]).unique()
    typed, intended = words[typed_rows], words[intended_rows]
    typo_score = np.log(_TYPO_RATE) + model.score_pairs(code_points[typed_rows], code_points[intended_rows])
    is_homophone = (typed["phonemes"] == intended["phonemes"]).fill_null(False)
    channel = np.logaddexp(typo_score, np.where(is_homophone, np.log(_HOMOPHONE_RATE), -np.inf))
    pairs = typed.with_columns(correction_id=intended["id"], correct=intended["word"], channel=channel)
    is_inflection = morphology.is_inflection(word, correct) | morphology.is_inflection(correct, word)
    return pairs.filter(pl.col("stem") != intended["stem"], ~is_inflection).select("id", "correction_id", "channel")


def _find_candidate_positions(confusions: pl.DataFrame, corpus: Corpus) -> pl.DataFrame:
    """Joins `confusions` to each `position` whose trigram is rare, and whose corrected trigram has `MIN_SUPPORT`."""
    ids, is_word = corpus.word_ids.astype(np.int64), corpus.vocabulary["is_word"].to_numpy()
    is_confusable = np.zeros(len(is_word), bool)
    is_confusable[confusions["id"]] = True
    is_context = (is_word & (corpus.counts > MIN_SUPPORT) & (np.arange(len(is_word)) < 2**_ID_BITS))[ids]
    position = np.flatnonzero(is_confusable[ids[1:-1]] & is_context[:-2] & is_context[2:]) + 1
    key = (ids[position - 1] << _ID_BITS | ids[position + 1]) << _ID_BITS | ids[position].clip(max=2**_ID_BITS - 1)
    keys, counts = np.unique(key, return_counts=True)
    trigrams = pl.DataFrame({"key": keys, "context": keys >> _ID_BITS, "id": (keys % 2**_ID_BITS).astype(np.uint32)})
    frequent = trigrams.filter(counts >= MIN_SUPPORT).select("context", correction_id="id", correction_key="key")
    rare = trigrams.filter(counts < MIN_SUPPORT).join(frequent, on="context", how="semi").lazy()
    matches = rare.join(confusions.lazy(), on="id").join(frequent.lazy(), on=["context", "correction_id"]).collect()

    is_matched = pl.col("key").is_in(pl.concat([matches["key"], matches["correction_key"]]).implode())
    occurrences = pl.DataFrame({"key": key, "position": position}).filter(is_matched)
    occurrences = occurrences.with_columns(corpus.get_line_values("user_sketch", occurrences["position"]))
    support = compute_support(pl.len(), pl.col("user_sketch").bitwise_or())
    attested = occurrences.group_by(correction_key="key").agg(support=support).filter(pl.col("support") >= MIN_SUPPORT)
    matches = matches.join(attested, on="correction_key").join(occurrences, on="key")
    return matches.select("position", "id", "correction_id", "channel")
