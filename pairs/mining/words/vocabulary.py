"""One table of the words in the logs, the language's lexicon and the user's lexicons."""

from typing import NamedTuple

import polars as pl

from pairs.languages.alphabetic import AlphabeticLanguage
from pairs.languages.lexicon import IS_COMMON_WORD
from pairs.mining.types import UserLexicons
from pairs.mining.user_sketches import MIN_SUPPORT, anonymize_single_user, compute_support
from pairs.text import tokens
from pairs.text.reasons import select_first_reason


class VocabularyParameters(NamedTuple):  # chosen by hand
    min_misspelling_length: int = 3
    min_target_zipf: float = 1.8  # for a correction that the logs do not contain; 1.0 if it has 8 or more letters
    min_user_word_zipf: float = 3.5  # in the prior, the lower bound for a word from the user's lexicons
    general_weight: float = 0.15  # weight of the general frequencies in the prior, relative to the logs' counts
    general_pseudo_count: int = 20_000  # added to the general total, so that it dominates for small logs


_PARAMETERS = VocabularyParameters()
BOUNDARY_ID = 0  # the id of the line separator


def build_vocabulary(word_counts: pl.DataFrame, lexicons: UserLexicons, language: AlphabeticLanguage) -> pl.DataFrame:
    """One row per word, whose index is its `id`. `BOUNDARY_ID` is first, then the logs' tokens by descending count.

    `exempt` is the reason why a token cannot be a misspelling, or null. `is_target` marks possible corrections.
    `in_catalog` is a count, not a flag. Missing counts and zipfs are 0.
    """
    word, lexicon, user_words = pl.col("word"), language.lexicon.lazy(), _count_user_words(lexicons).lazy()
    support = compute_support(pl.col("count"), anonymize_single_user(pl.col("user_sketch")))
    log_words = word_counts.lazy().filter(word != " ").select(word, "count", support=support)
    uses_alphabet = word_counts.select(language.alphabet.has_letter(word).any()).item()
    # Long words may be rarer, because a short word is within a few edits of almost any string.
    is_frequent = pl.col("zipf") >= pl.when(word.str.len_chars() >= 8).then(1.0).otherwise(_PARAMETERS.min_target_zipf)
    general_words = lexicon.filter("trusted", is_frequent, pl.lit(uses_alphabet)).select(word)
    unseen_words = pl.concat([general_words, user_words.select(word)]).unique().join(log_words, on="word", how="anti")
    log_words = log_words.sort("count", word, descending=[True, False])
    words = pl.concat([pl.LazyFrame({"word": ["\n"]}), log_words, unseen_words.sort(word)], how="diagonal")
    words = words.with_row_index("id").join(lexicon, on="word", how="left", maintain_order="left")
    words = words.join(user_words, on="word", how="left", maintain_order="left").with_columns(
        pl.col("count", "support", "zipf", "foreign", "in_catalog").fill_null(0),
        pl.col("known", "trusted", "protected", "in_lexicon").fill_null(False),
        is_word=tokens.is_word(word),
    )
    words = words.with_columns(is_user_word=pl.col("in_lexicon") | pl.col("protected") | (pl.col("in_catalog") > 0))
    is_valid = pl.col("trusted") & (is_frequent | (pl.col("count") > 0)) | pl.col("is_user_word")
    is_attested = is_valid | (pl.col("support") >= MIN_SUPPORT)
    is_target = pl.col("is_word") & language.alphabet.is_in_script(word) & is_attested
    exempt = _get_exemption_reason(language)
    return words.with_columns(exempt=exempt, is_target=is_target, log_prior=_compute_log_prior()).collect()


def _count_user_words(lexicons: UserLexicons) -> pl.DataFrame:
    catalog, lexicon, protected = map(tokens.count_words, lexicons)
    word_lists = [lexicon.select("word", in_lexicon=True), protected.select("word", protected=True)]
    return pl.concat([catalog.rename({"count": "in_catalog"}), *word_lists], how="align")


def _get_exemption_reason(language: AlphabeticLanguage) -> pl.Expr:
    reasons = {
        "not a word": ~pl.col("is_word"),
        "protected": pl.col("protected"),
        "in the lexicon": pl.col("in_lexicon"),
        f"not {language.name}": ~language.alphabet.has_letter(pl.col("word")),
        "too short": pl.col("word").str.len_chars() < _PARAMETERS.min_misspelling_length,
        "a size or unit": language.morphology.is_unit(pl.col("word")),
        "a dictionary word": IS_COMMON_WORD,
        "a regional spelling": pl.col("variant_of").is_not_null(),
    }
    return select_first_reason(reasons)


def _compute_log_prior() -> pl.Expr:
    """ln P(intended word): `support` plus the square root of the catalogue count, smoothed with general frequencies."""
    zipf = pl.when("is_user_word").then(pl.col("zipf").clip(_PARAMETERS.min_user_word_zipf)).otherwise("zipf")
    # In double precision, or the sum would depend on the number of threads.
    count = pl.col("support").cast(pl.Float64) + pl.col("in_catalog").cast(pl.Float64).sqrt()
    general_total = _PARAMETERS.general_weight * count.sum() + _PARAMETERS.general_pseudo_count
    return ((count + general_total * 10 ** (zipf - 9)) / (count.sum() + general_total)).log().cast(pl.Float32)
