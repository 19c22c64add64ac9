"""Selects the valid words of a workdir, from the general lexicon, the logs and the corrections of all pairs."""

from typing import NamedTuple

import polars as pl

from pairs.languages import CHARACTER_LANGUAGE, WORD_LANGUAGE
from pairs.mining.user_sketches import MIN_SUPPORT
from pairs.text.kinds import IS_NON_WORD_ERROR
from pairs.workdir import SCORE, Workdir


class LexiconParameters(NamedTuple):  # chosen by hand
    log_weight: float = 0.2  # interpolation weight of a word's frequency in the logs against its general frequency
    min_corpus_size: float = 1e6  # words; a floor on the denominator, as a small log's frequencies are unreliable
    min_zipf: float = 1.0  # so that a word without a frequency can still be suggested
    max_error_probability: float = 0.3  # a word's row in the logs is ignored if its summed confidence reaches this
    dictionary_bonus: float = 0.6  # added to the priority, in Zipf units: a dictionary word is more useful than a name
    short_word_penalty: float = 1.5  # subtracted from the priority of a non-dictionary word of at most 3 letters
    min_short_word_support: int = 20  # `short_word_penalty` applies only below this support


_PARAMETERS = LexiconParameters()


def select_valid_words(workdir: Workdir, pairs: pl.LazyFrame) -> pl.DataFrame:
    """`word`, `zipf` and `needed` (supplied by the user, or a correction in `pairs`), by descending priority.

    Words of the character language are excluded, since the network encodes them by character.
    """
    lexicon, log_words = WORD_LANGUAGE.lexicon.lazy(), _scan_log_words(workdir)
    corrections = pairs.select(word=pl.col("correct").str.split(" ")).explode("word", empty_as_null=False).unique()
    required = pl.concat([corrections, log_words.filter("given").select("word")])
    frequent = lexicon.filter("trusted", pl.col("zipf") > 0), log_words.filter(pl.col("support") >= MIN_SUPPORT)
    optional = pl.concat(table.select("word") for table in frequent)
    optional = optional.join(pairs.filter(IS_NON_WORD_ERROR).select(word="misspelled"), on="word", how="anti")
    words = pl.concat([required.with_columns(needed=True), optional.with_columns(needed=False)])
    words = words.filter(~CHARACTER_LANGUAGE.is_used_in(pl.col("word"))).group_by("word").agg(pl.col("needed").any())
    words = words.join(lexicon.select("word", "zipf", "known"), on="word", how="left")
    words, support = words.join(log_words, on="word", how="left"), pl.col("support").fill_null(0)
    corpus_frequency = 1e9 * support / pl.col("support").sum().clip(lower_bound=_PARAMETERS.min_corpus_size)
    general_frequency, weight = 10 ** pl.col("zipf").fill_null(0), _PARAMETERS.log_weight  # both are per billion
    zipf = ((1 - weight) * general_frequency + weight * corpus_frequency).log10()
    zipf = zipf.clip(lower_bound=_PARAMETERS.min_zipf).cast(pl.Float32)
    is_short = (pl.col("word").str.len_chars() <= 3) & (support < _PARAMETERS.min_short_word_support)
    bonus = pl.when("known").then(_PARAMETERS.dictionary_bonus).when(is_short).then(-_PARAMETERS.short_word_penalty)
    words = words.select("word", "needed", zipf=zipf, priority=zipf + bonus.otherwise(0))
    return words.sort("priority", "word", descending=[True, False]).drop("priority").collect()


def _scan_log_words(workdir: Workdir) -> pl.LazyFrame:
    if workdir.get_manifest(SCORE) is None:
        return pl.LazyFrame(schema={"word": pl.String, "support": pl.Float32, "given": pl.Boolean})
    scores = pl.scan_parquet(workdir / "scores.parquet").filter(IS_NON_WORD_ERROR)
    totals = scores.group_by(word="misspelled").agg(pl.col("confidence").sum())
    words = pl.scan_parquet(workdir / "words.parquet").select("word", "support", "given")
    return words.join(totals.filter(pl.col("confidence") >= _PARAMETERS.max_error_probability), on="word", how="anti")
