"""Exports the shards as a Hugging Face dataset: a directory with Parquet files and a card."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq

from pairs.errors import PairsError
from pairs.io.outputs import create_directory_atomically
from pairs.sharing.cards import render_dataset_card
from pairs.workdir import NEGATIVES, Workdir

type _Converter = Callable[[pl.DataFrame], pl.DataFrame]

_ROW_GROUP_SIZE = 10_000  # small row groups and a page index let the Hub's viewer page through a file
_PAIRS_DESCRIPTION = """Each row is a misspelling with its correction, its `kind` and `lang`, the `confidence` of the
correction, and hard `negatives`: valid words that sound or look like the correction."""
_TRIPLETS_DESCRIPTION = """Each row is a misspelled `anchor`, its correction as the `positive`, and as the `negative` a
valid word that sounds or looks like the correction. Real-word errors are excluded."""


def write_dataset(workdir: Workdir, path: Path) -> int:  # returns the row count
    return _write_splits(workdir, path, "Misspellings", _PAIRS_DESCRIPTION, lambda rows: rows)


def write_triplets(workdir: Workdir, path: Path) -> int:  # returns the row count
    return _write_splits(workdir, path, "Misspelling triplets", _TRIPLETS_DESCRIPTION, _convert_to_triplets)


def _convert_to_triplets(rows: pl.DataFrame) -> pl.DataFrame:
    """sentence-transformers treats every column as an input, in order, so only the three text columns are kept."""
    rows = rows.filter(pl.col("kind") != "real-word").explode("negatives", empty_as_null=False)
    return rows.select(anchor="misspelled", positive="correct", negative="negatives")


def _write_splits(workdir: Workdir, path: Path, title: str, description: str, convert_rows: _Converter) -> int:
    workdir.require_stage(NEGATIVES)
    row_counts = Counter[str]()
    with create_directory_atomically(path) as directory:
        (directory / "data").mkdir()
        for split in ("train", "validation", "test"):  # empty shards are omitted: `datasets` cannot load an empty split
            shards = sorted((workdir / "shards" / split).glob("*.parquet"))
            shards = [shard for shard in shards if len(convert_rows(pl.read_parquet(shard)))]
            for index, shard in enumerate(shards):
                table = convert_rows(pl.read_parquet(shard)).to_arrow(compat_level=pl.CompatLevel.oldest())
                output_path = directory / "data" / f"{split}-{index:05}-of-{len(shards):05}.parquet"
                pq.write_table(table, output_path, _ROW_GROUP_SIZE, compression="zstd", write_page_index=True)
                row_counts[split] += len(table)
        if not row_counts:
            raise PairsError(f"No pair in {workdir / 'shards'} has a hard negative, so there are no triplets.")
        languages = pl.scan_parquet(workdir / "shards" / "*" / "*.parquet").select(pl.col("lang").unique().sort())
        card = render_dataset_card(title, description, languages.collect()["lang"].to_list(), row_counts)
        (directory / "README.md").write_text(card, encoding="utf-8")
    return row_counts.total()
