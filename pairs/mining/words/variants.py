"""Spelling variants: regional spellings, and words with and without accents."""

import polars as pl

from pairs.languages.lexicon import MIN_FOREIGN_ZIPF_GAP
from pairs.mining.words.corpus import Corpus
from pairs.text.tokens import remove_accents

_LOG_ODDS = 4.0  # a precision of about 98% for these rules, chosen by hand


def find_variant_pairs(corpus: Corpus) -> pl.DataFrame:
    """`correct` is the spelling with the higher prior, or the higher zipf if the logs contain only one."""
    word, vocabulary = pl.col("word"), corpus.vocabulary
    words = vocabulary.filter("is_word", corpus.language.alphabet.is_in_script(word), word.str.len_chars() >= 4)
    log_words = words.filter(pl.col("count") > 0)
    regional = log_words.select(word, variant="variant_of").drop_nulls()
    accented = log_words.select(word, variant=remove_accents(word)).filter(word != pl.col("variant"))
    words = words.select(word, "id", "count", "log_prior", "zipf", "foreign")
    pairs = pl.concat([regional, accented]).join(words, on="word").join(words, left_on="variant", right_on="word")
    pairs = pairs.filter((pl.col("count_right") > 0) | (pl.col("zipf_right") > pl.col("zipf")))
    # An accent is mandatory in a foreign word, and is a typo in a word that is never written with one.
    is_native = (pl.col("zipf") > 0) & (pl.col("foreign") < pl.col("zipf") + MIN_FOREIGN_ZIPF_GAP)
    pairs = pairs.filter(is_native | (pl.col("count") >= 3) & (pl.col("foreign") == 0))
    if_rarer = pl.when((pl.col("log_prior") <= pl.col("log_prior_right")) | (pl.col("count_right") == 0))
    typed_id, correction_id = if_rarer.then("id").otherwise("id_right"), if_rarer.then("id_right").otherwise("id")
    typed_ids, correction_ids = pairs.select(id=typed_id, correction_id=correction_id).group_by("id").min()
    _, positions = corpus.find_occurrences(typed_ids.to_numpy(), 1)
    corrections = vocabulary["word"][correction_ids]
    pairs = vocabulary[typed_ids].select("count", misspelled=word, correct=corrections, correction_id=correction_ids)
    return pairs.with_columns(position=positions, log_odds=_LOG_ODDS, kind=pl.lit("variant"), source=pl.lit("rule"))
