"""Injects synthetic spelling errors into a log, which gives labelled examples without manual labelling."""

from functools import cache

import numpy as np
import polars as pl

from pairs.languages import WORD_LANGUAGE
from pairs.spelling.generators.symmetric_delete import SymmetricDeleteIndex
from pairs.spelling.noise import MisspellingSampler, encode_padded
from pairs.text.edits import compute_edit_distances
from pairs.text.letters import from_code_points, to_code_points

# Chosen by hand.
_DELETED_SPACE_FRACTION = 0.25  # the fraction of `error_count` that are deleted spaces
_COMMON_MISSPELLING_FRACTION = 0.2  # phonetic misspellings injected in addition, as a fraction of `error_count`
_RECURRING_ERROR_COUNT = 150  # the maximum number of words that are given one recurring misspelling each


@cache
def find_common_misspellings() -> pl.DataFrame:
    """`misspelled`, `correct` and `rate` for the lexicon's entries that are phonetic misspellings of one word."""
    typed, correct, distance, language = pl.col("misspelled"), pl.col("correct"), pl.col("distance"), WORD_LANGUAGE
    words = language.lexicon.filter(pl.col("zipf") > 0, pl.col("word").str.contains("^[a-z']{5,}$"))
    unknown = words.filter(~pl.col("trusted"), pl.col("phonemes").is_null(), pl.col("foreign") == 0)
    common = words.filter("known", pl.col("zipf") >= 2.8)
    neighbors = SymmetricDeleteIndex(to_code_points(common["word"])).find_neighbors(to_code_points(unknown["word"]))
    unknown, common = unknown[neighbors["query"]], common[neighbors["target"]]
    pairs = unknown.select(misspelled="word", correct=common["word"], zipf_gap=common["zipf"] - unknown["zipf"])
    pairs = pairs.with_columns(distance=compute_edit_distances(unknown["word"], common["word"])).filter(distance <= 2)
    pairs = pairs.filter(distance == distance.min().over(typed)).filter(typed.is_unique())
    typed_key = language.compute_phonetic_key(pl.lit(language.phoneme_rules.predict_phonemes(pairs["misspelled"])))
    correct_key = language.compute_phonetic_key(pl.lit(language.transcribe_words(pairs["correct"])))
    pairs = pairs.filter(typed_key == correct_key, typed.str.len_chars() >= 4 + 2 * distance)
    has_same_stem = language.morphology.stem_word(typed) == language.morphology.stem_word(correct)
    is_derived = has_same_stem | typed.str.starts_with(correct) | typed.str.ends_with(correct)
    pairs = pairs.filter(~is_derived, pl.col("zipf_gap") >= 1.3, ~typed.str.contains("'"))
    return pairs.select(typed, correct, rate=10 ** -pl.col("zipf_gap").cast(pl.Float64)).sort(typed)


def inject_errors(
    log: pl.DataFrame, error_count: int, sampler: MisspellingSampler, rng: np.random.Generator
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """`log` with about `error_count` errors in its `text`, and their labels in the format of `data.read_labels`."""
    token, token_count, is_valid, length = pl.col("token"), pl.col("count"), pl.col("is_valid"), pl.col("length")
    tokens = log.select(token=pl.col("text").str.split(" ")).with_row_index("line").explode("token", empty_as_null=True)
    tokens = tokens.with_columns(count=pl.len().over(token), length=token.str.len_chars())
    is_trusted = token.is_in(WORD_LANGUAGE.lexicon.filter("trusted")["word"].implode())
    tokens = tokens.with_columns(is_valid=token.str.contains("^[a-z']+$") & (is_trusted | (token_count >= 8)))
    original = tokens["token"]

    def sample_rows(weight: pl.Expr, sample_size: float) -> np.ndarray:
        weights = tokens.select(weight.fill_null(0).cast(pl.Float64)).to_series().to_numpy()
        return np.unique(rng.choice(len(tokens), int(sample_size), p=weights / weights.sum()))

    def misspell_words(words: pl.Series) -> pl.Series:
        return pl.Series(from_code_points(sampler(encode_padded(words), rng)))

    # Long words and rare words have higher error rates.
    typo_weight = (is_valid & (length >= 3)) * length**1.5 / token_count**0.2
    join_weight = (is_valid & is_valid.shift(-1).over("line")) / token_count**0.2
    typo_rows = sample_rows(typo_weight, error_count * (1 - _DELETED_SPACE_FRACTION))
    join_rows = sample_rows(join_weight, error_count * _DELETED_SPACE_FRACTION)
    words = original[sample_rows(typo_weight * (token_count >= 30), _RECURRING_ERROR_COUNT)].unique().sort()
    errors = {"token": words, "misspelled": misspell_words(words), "rate": 10 ** rng.uniform(-2.5, -0.8, len(words))}
    recurring = tokens.join(pl.DataFrame(errors), on="token", how="left", maintain_order="left")
    typed = recurring["misspelled"].zip_with((recurring["rate"] > rng.random(len(tokens))).fill_null(False), original)
    typed.scatter(typo_rows, misspell_words(original[typo_rows]))
    common = tokens.with_row_index("row").join(find_common_misspellings(), left_on="token", right_on="correct")
    common = common.sort("row", "misspelled")
    weights = (common["rate"] / common["count"] ** 0.3).to_numpy()
    common = common[rng.choice(len(common), int(error_count * _COMMON_MISSPELLING_FRACTION), p=weights / weights.sum())]
    common = common.unique("row", keep="first")
    typed.scatter(common["row"], common["misspelled"])
    left_words, right_words = original[join_rows], original[join_rows + 1]
    typed.scatter(join_rows, left_words + right_words).scatter(join_rows + 1, None)
    intended = original.clone().scatter(join_rows, left_words + " " + right_words)
    tokens = tokens.with_columns(typed=typed, intended=intended)

    texts = tokens.group_by("line", maintain_order=True).agg(pl.col("typed").str.join(" "))["typed"]
    is_injected = (pl.col("typed") != pl.col("intended")).fill_null(False)
    injected = tokens.filter(is_injected, is_injected.mean().over("typed") >= 0.5)
    labels = injected.group_by(misspelled="typed").agg(corrections=pl.col("intended").unique().sort())
    return log.with_columns(text=texts), labels
