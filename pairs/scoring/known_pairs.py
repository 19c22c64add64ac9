"""Merges a workdir's mined, imported and reviewed pairs."""

import polars as pl

from pairs.mining.user_sketches import MIN_SUPPORT
from pairs.scoring.decisions import REVIEW_SOURCE, get_approved_pairs, read_decisions
from pairs.text.kinds import IS_NON_WORD_ERROR
from pairs.workdir import IMPORT, NEGATIVES, SCORE, Workdir

PAIR_COLUMNS = ("misspelled", "correct", "kind", "lang", "count", "confidence", "origin")


def load_known_pairs(workdir: Workdir) -> pl.DataFrame:
    """Rows of `PAIR_COLUMNS`. An imported pair becomes a real-word pair if `is_typed_more_frequent`."""
    workdir.require_inputs(NEGATIVES)
    if workdir.get_manifest(SCORE) is None:
        return merge_user_pairs(None, workdir)
    mined, words = pl.read_parquet(workdir / "pairs.parquet"), pl.read_parquet(workdir / "words.parquet")
    is_frequent = is_typed_more_frequent(words, mined.filter(IS_NON_WORD_ERROR)["misspelled"])
    kind = pl.when(IS_NON_WORD_ERROR, is_frequent, origin="imported").then(pl.lit("real-word")).otherwise("kind")
    return merge_user_pairs(mined, workdir).with_columns(kind=kind)


def is_typed_more_frequent(words: pl.DataFrame, misspellings: pl.Series) -> pl.Expr:
    """Whether `misspelled` is more frequent in the logs than the rarest word of `correct`: `grep` -> `grippe`."""
    # A typed word that is among `misspellings` or below `MIN_SUPPORT` has the count 0.
    valid_words = words.filter(pl.col("support") >= MIN_SUPPORT, ~pl.col("word").is_in(misspellings.implode()))
    typed_count = pl.col("misspelled").replace_strict(valid_words["word"], valid_words["count"], default=0)
    word_count = pl.element().replace_strict(words["word"], words["count"], default=0)
    return typed_count > pl.col("correct").str.split(" ").list.eval(word_count).list.min()


def merge_user_pairs(scores: pl.DataFrame | None, workdir: Workdir) -> pl.DataFrame:
    """Per word, decisions override imports, which override `scores`. `scores` is None before the `score` stage."""
    decisions = read_decisions(workdir)
    if scores is None:
        pairs = get_approved_pairs(decisions).with_columns(count=0, confidence=1.0, origin=pl.lit("reviewed"))
    else:
        origin = pl.when(source=REVIEW_SOURCE).then(pl.lit("reviewed")).otherwise(pl.lit("mined"))
        pairs = scores.with_columns(origin=origin)
    tables = [pairs]
    if workdir.get_manifest(IMPORT):
        imported = pl.read_parquet(workdir / "imported.parquet").join(decisions, on="misspelled", how="anti")
        imported = imported.with_columns(count=_get_count(pairs, workdir), confidence=1.0, origin=pl.lit("imported"))
        imported = imported.sort("misspelled", "correct")
        tables = [imported, pairs.join(imported, on="misspelled", how="anti", maintain_order="left")]
    return pl.concat(rows.select(PAIR_COLUMNS).cast({"count": pl.Int64, "confidence": pl.Float32}) for rows in tables)


def _get_count(pairs: pl.DataFrame, workdir: Workdir) -> pl.Expr:
    """The count of `misspelled` in the logs, or 0 if it is neither a word of the logs nor among `pairs`."""
    tables = [pairs.select(word="misspelled", count="count")]
    if workdir.get_manifest(SCORE):
        tables.append(pl.read_parquet(workdir / "words.parquet", columns=["word", "count"]))
    counts = pl.concat(tables, how="vertical_relaxed").group_by("word").max()
    return pl.col("misspelled").replace_strict(*counts, default=0)
