"""The general confusion set: P(typed | intended) for characters with a similar pronunciation or shape."""

from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from pairs.languages.zh import glyphs, lexicon, pronunciation
from pairs.spelling.characters import symbols
from pairs.spelling.characters.confusions import ERROR_TYPE_PRIORS, ErrorType

# A substitution within one of these groups changes the meaning, and the context cannot identify the intended one.
_CONTRAST_GROUPS = "零一二两三四五六七八九十百千万亿 他她它 你您 男女 上中下 左右 大小 东南西北 买卖"


class ConfusionParameters(NamedTuple):  # chosen by hand
    typo_weight: float = 0.03  # weighs a syllable at edit distance 1, relative to a syllable that an accent merges
    tone_weight: int = 2  # multiplies the weight of a homophone with the same tone
    homoglyph_weight: int = 4  # multiplies the weight of a phonetic confusion that is a homoglyph too
    base_frequency: float = 1e-3  # the error rate scales with (frequency / base) ** exponent
    frequency_exponent: float = -0.2
    max_candidate_count: int = 120  # per common typed character; a rare character has a quarter of this limit


_PARAMETERS = ConfusionParameters()


@lexicon.cache_table("confusions")
def load_confusions() -> pl.DataFrame:
    """`typed`, `intended`, the likeliest `error_type`, and `probability`: P(typed | error) * relative error rate."""
    characters = lexicon.load_characters().select("symbol", frequency=pl.col("probability").cast(float))
    common = characters.head(lexicon.COMMON_CHARACTER_COUNT).rename({"symbol": "intended"})
    pairs = pl.concat(_score_confusions(batch, characters) for batch in common.iter_slices(glyphs.BATCH_SIZE))
    pairs = pairs.sort(pl.col("probability") * pl.col("frequency").sqrt(), "intended", descending=True)
    is_common, limit = pl.col("typed").is_in(common["intended"].implode()), _PARAMETERS.max_candidate_count
    pairs = pairs.filter(pl.int_range(pl.len()).over("typed") < pl.when(is_common).then(limit).otherwise(limit // 4))
    pairs = pairs.select("typed", "intended", "error_type", pl.col("probability").cast(pl.Float32))
    return pairs.sort("typed", "intended")


@cache
def get_contrast_groups() -> np.ndarray:
    """[symbol] the 1-based index in `_CONTRAST_GROUPS`, or 0 for a symbol in no group."""
    groups = np.zeros(symbols.SYMBOL_COUNT, np.uint8)
    for group_id, group in enumerate(_CONTRAST_GROUPS.split(), 1):
        groups[symbols.encode_characters(list(group))] = group_id
    return groups


def _score_confusions(batch: pl.DataFrame, characters: pl.DataFrame) -> pl.DataFrame:
    """The confusions of the `intended` characters in `batch`, with their `frequency`."""
    syllables = pronunciation.load_pronunciations().join(characters, on="symbol")
    intended = syllables.select("syllable", "toned", "fraction", intended="symbol").join(batch, "intended", how="semi")
    input_weight = (pl.col("fraction") * pl.col("frequency")) ** 0.6  # an input method lists frequent characters first
    typed = syllables.select(typed_syllable="syllable", typed_toned="toned", typed="symbol", weight=input_weight)
    homophones = intended.join(typed, left_on="syllable", right_on="typed_syllable")
    similar = intended.join(pronunciation.find_similar_syllables(), on="syllable").join(typed, on="typed_syllable")
    homoglyphs = glyphs.load_homoglyphs().join(batch, on="intended", how="semi")
    homoglyphs = homoglyphs.join(characters, left_on="typed", right_on="symbol")
    pair = pl.struct("intended", "typed")
    if_homoglyph = pl.when(pair.is_in(homoglyphs.select(pair).to_series().implode()))
    phonetic = pl.col("fraction") * pl.col("weight") * if_homoglyph.then(_PARAMETERS.homoglyph_weight).otherwise(1)
    tone_weight = pl.when(toned=pl.col("typed_toned")).then(_PARAMETERS.tone_weight).otherwise(1)
    accent_weight = pl.when("is_accent").then(1).otherwise(_PARAMETERS.typo_weight)
    weighted = {
        ErrorType.HOMOPHONE: (homophones, phonetic * tone_weight),
        ErrorType.NEAR_HOMOPHONE: (similar, phonetic * accent_weight),
        ErrorType.HOMOGLYPH: (homoglyphs, pl.col("similarity") ** 3.5 * pl.col("frequency") ** 0.25),
    }
    parts = []
    for error_type, (rows, weight) in weighted.items():
        probability = ERROR_TYPE_PRIORS[error_type] * weight / weight.sum().over("intended")
        rows = rows.filter(pl.col("typed") != pl.col("intended"))
        parts.append(rows.select("typed", "intended", error_type=pl.lit(error_type, pl.UInt8), probability=probability))
    groups = pl.concat(parts).sort("probability", "error_type").group_by("typed", "intended")
    pairs = groups.agg(pl.col("error_type").last(), pl.col("probability").sum()).join(batch, on="intended")
    error_rate = (pl.col("frequency") / _PARAMETERS.base_frequency) ** _PARAMETERS.frequency_exponent
    return pairs.with_columns(pl.col("probability") * error_rate)  # so it need not sum to 1 per `intended`
