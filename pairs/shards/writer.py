"""The `negatives` stage: adds hard negatives to all pairs, and writes them as Parquet shards."""

from collections import Counter
from pathlib import Path
from typing import Any

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from pairs.config import NegativesConfig
from pairs.errors import PairsError
from pairs.languages import WORD_LANGUAGE, group_by_language
from pairs.scoring.known_pairs import load_known_pairs
from pairs.shards.vocabulary import select_valid_words
from pairs.workdir import IMPORT, NEGATIVES, SCORE, Workdir

SPLITS = ("train", "validation", "test")
_PAIR_FIELDS = dict.fromkeys(("misspelled", "correct", "kind", "lang"), pa.string()) | {"confidence": pa.float32()}
SHARD_SCHEMA = pa.schema(_PAIR_FIELDS | dict.fromkeys(("negatives", "negative_kinds"), pa.list_(pa.string())))
_ROW_GROUP_SIZE = 25_000  # pairs per batch of negative sampling, and in the trainer's memory
_MIN_PLAUSIBLE_PROBABILITY = 0.001  # chosen by hand; candidates with at least this `probability` are never negatives

# The MD5 of `correct` assigns the split, so it is stable across DuckDB versions and as the corpus grows.
# Ordering by the MD5 of the pair shuffles the rows.
_SPLIT_QUERY = """
    SELECT * FROM pairs
    WHERE CASE WHEN md5_number_lower($seed || correct) / 2 ** 64 < $test THEN 'test'
               WHEN md5_number_lower($seed || correct) / 2 ** 64 < $test + $validation THEN 'validation'
               ELSE 'train' END = $split
    ORDER BY md5_number_lower($seed || misspelled || ' ' || correct), misspelled, correct
"""


class NegativeSampler:
    """Selects the top-ranked negatives of each kind from each language's generator, except `plausible_pairs`."""

    def __init__(self, valid_words: pl.Series, plausible_pairs: pl.DataFrame, corrections: pl.Series) -> None:
        self._generators = {
            language: language.create_negative_generator(valid_words, rows["correct"])
            for language, rows in group_by_language(corrections.unique().sort().to_frame("correct"), "correct")
        }
        self._plausible_stems = plausible_pairs.select("misspelled", stem=_stem_word(pl.col("correct"))).unique()

    def add_negatives(self, pairs: pl.DataFrame, per_pair: int) -> pl.DataFrame:
        """`pairs` with the lists `negatives` and `negative_kinds`."""
        pairs = pairs.with_row_index("row")
        groups = group_by_language(pairs.select("row", "misspelled", "correct"), "correct")
        candidates = pl.concat((self._generators[language](rows) for language, rows in groups), how="diagonal")
        stems = candidates.select(pl.col("negative").unique()).with_columns(stem=_stem_word(pl.col("negative")))
        negatives = (
            candidates.lazy()
            .join(stems.lazy(), on="negative")
            .join(self._plausible_stems.lazy(), on=["misspelled", "stem"], how="anti")
            .filter(pl.col("negative") != pl.col("misspelled"))
            # Round-robin over the kinds, so that a long list of one kind does not displace the others.
            .with_columns(rank_in_kind=pl.col("rank").rank("ordinal").over("row", "negative_kind"))
            .sort("row", "rank_in_kind", "negative_kind")
            .unique(["row", "negative"], keep="first", maintain_order=True)
            .group_by("row")
            .agg(negatives=pl.col("negative").head(per_pair), negative_kinds=pl.col("negative_kind").head(per_pair))
        )
        pairs = pairs.join(negatives.collect(), on="row", how="left", maintain_order="left")
        return pairs.drop("row").with_columns(pl.col("negatives", "negative_kinds").fill_null([]))


def _stem_word(word: pl.Expr) -> pl.Expr:
    """A stem shared by spelling variants and inflections, so that all forms of a plausible correction are excluded."""
    return WORD_LANGUAGE.morphology.stem_word(WORD_LANGUAGE.normalize_spelling(word).str.replace_all("[' -]", ""))


def write_shards(config: NegativesConfig, workdir: Workdir) -> dict[str, Any]:
    with workdir.write_stage(NEGATIVES, config) as staging:
        pairs = load_known_pairs(workdir).select(*_PAIR_FIELDS)
        if pairs.is_empty():
            command = workdir.format_command(IMPORT)
            raise PairsError(f"There are no pairs to shard. Mine more logs, lower --min-conf, or run `{command}`.")
        words = select_valid_words(workdir, pairs.lazy())
        sampler = NegativeSampler(words["word"], _load_plausible_pairs(pairs, workdir), pairs["correct"])
        (directory := staging.path / "shards").mkdir()
        words.write_parquet(directory / "lexicon.parquet")
        row_counts = Counter[str]()
        parameters = {"seed": str(config.seed), "test": config.test, "validation": config.validation}
        with duckdb.connect(config={"temp_directory": str(staging.path / "spill")}) as database:
            database.register("pairs", pairs.to_arrow())
            for split in SPLITS:
                rows = database.sql(_SPLIT_QUERY, params=parameters | {"split": split}).pl()
                row_counts[split] = len(rows)
                row_counts["with_negative"] += _write_split(rows, sampler, config, directory / split)
        staging.summary = {"pairs": len(pairs), **row_counts}
    return staging.summary


def _load_plausible_pairs(pairs: pl.DataFrame, workdir: Workdir) -> pl.DataFrame:
    tables, is_plausible = [pairs.lazy()], pl.col("probability") >= _MIN_PLAUSIBLE_PROBABILITY
    if workdir.get_manifest(SCORE):
        tables.append(pl.scan_parquet(workdir / "scores.parquet").filter(is_plausible))
    return pl.concat(table.select("misspelled", "correct") for table in tables).collect()


def _write_split(rows: pl.DataFrame, sampler: NegativeSampler, config: NegativesConfig, directory: Path) -> int:
    """Writes at least one shard, and returns the number of rows that have a negative."""
    directory.mkdir()
    with_negative_count = 0
    for shard_index, start in enumerate(range(0, max(len(rows), 1), config.rows_per_shard)):
        with pq.ParquetWriter(directory / f"{shard_index:05}.parquet", SHARD_SCHEMA, compression="zstd") as writer:
            for group in rows.slice(start, config.rows_per_shard).iter_slices(_ROW_GROUP_SIZE):
                group = sampler.add_negatives(group, config.per_pair)
                with_negative_count += int((group["negatives"].list.len() > 0).sum())
                writer.write_table(group.to_arrow().cast(SHARD_SCHEMA))
    return with_negative_count
