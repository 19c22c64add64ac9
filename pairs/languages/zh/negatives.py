"""Hard negatives for Chinese: common words that sound or look like a pair's correction. `valid_words` is unused."""

import polars as pl

from pairs.languages.base import NegativeGenerator
from pairs.languages.zh import glyphs, lexicon
from pairs.languages.zh.pronunciation import transcribe_words
from pairs.spelling.characters import symbols

_MAX_NEIGHBOR_COUNT, _MIN_GLYPH_SIMILARITY = 8, 0.25  # chosen by hand


def create_negative_generator(valid_words: pl.Series, corrections: pl.Series) -> NegativeGenerator:
    """A `homophone` has the same pinyin, a `look-alike` differs by one homoglyph, and a `near` word by a character."""
    words = lexicon.load_common_words().select(negative="word").with_row_index("rank")
    transcribed = corrections.to_frame("correct").with_columns(pinyin=transcribe_words(corrections))
    similar = glyphs.load_homoglyphs().filter(pl.col("similarity") >= _MIN_GLYPH_SIMILARITY).drop("similarity")
    similar = pl.DataFrame({column.name: symbols.decode_rows(column.to_numpy()[:, None]) for column in similar})
    splits = _split_at_characters(corrections.to_frame("correct"), "correct")
    replaced = splits.join(similar, on="intended").with_columns(negative=pl.concat_str("prefix", "typed", "suffix"))
    neighbors = _split_at_characters(words, "negative").filter(pl.col("negative").str.len_chars() > 1)
    neighbors = neighbors.sort("rank").group_by("prefix", "suffix").head(_MAX_NEIGHBOR_COUNT)
    kinds = {
        "homophone": transcribed.join(words.with_columns(pinyin=transcribe_words(words["negative"])), on="pinyin"),
        "look-alike": replaced.join(words, on="negative"),
        "near": splits.join(neighbors, on=["prefix", "suffix"]),
    }
    parts = (rows.select("correct", "negative", "rank", negative_kind=pl.lit(kind)) for kind, rows in kinds.items())
    negatives = pl.concat(parts).unique(["correct", "negative"], keep="first")
    return lambda pairs: pairs.join(negatives, on="correct")


def _split_at_characters(words: pl.DataFrame, column: str) -> pl.DataFrame:
    """One row for each character of each word in `column`: `prefix`, the character as `intended`, and `suffix`."""
    word, index = pl.col(column).str, pl.col("index")
    rows = words.with_columns(index=pl.int_ranges(word.len_chars())).explode("index", empty_as_null=False)
    return rows.with_columns(prefix=word.head(index), intended=word.slice(index, 1), suffix=word.slice(index + 1))
