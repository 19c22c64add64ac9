"""An inverted index of the catalogue. A row is a hit if it contains all terms of the query."""

import logging
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from pairs.config.rules import RulesConfig
from pairs.errors import PairsError
from pairs.io.tables import read_table
from pairs.rules.terms import explode_search_terms, extract_terms
from pairs.text.lookups import expand_ranges, find_sorted_keys
from pairs.workdir import MINE, Workdir
from pairs.workdir.manifests import is_relocated, resolve_source

log = logging.getLogger("pairs")

_BATCH_SIZE = 2_000_000  # the approximate number of postings that are intersected at a time


class Catalog:
    def __init__(self, texts: pl.Series) -> None:
        self.texts = texts
        postings = explode_search_terms(extract_terms(texts)).sort("term", "row")
        terms = postings.group_by("term", maintain_order=True).agg(size=pl.len().cast(pl.Int64))
        self._terms = terms.with_row_index("id").with_columns(start=pl.col("size").cum_sum() - pl.col("size"))
        self._posting_rows = postings["row"].to_numpy().astype(np.int64)  # by term; `start` and `size` slice it
        self._posting_keys = np.arange(len(terms)).repeat(terms["size"]) * len(texts) + self._posting_rows  # sorted

    @classmethod
    def from_config(cls, config: RulesConfig, workdir: Workdir) -> Self | None:
        """Reads `config.catalog`, or by default the current content of the file that was passed to `mine`."""
        if config.catalog:
            path, encoding = Path(config.catalog), config.encoding
        elif (manifest := workdir.get_manifest(MINE)) and manifest.config["catalog"]:
            path, encoding = resolve_source(manifest, "catalog", workdir.path), manifest.config["encoding"]
            if not path.exists() and is_relocated(manifest, workdir.path):
                log.warning(f"The catalogue {path} is missing: using the words that `mine` recorded. Pass --catalog.")
                return None
        else:
            return None
        if not path.exists():
            raise PairsError(f"The catalogue {path} does not exist. Pass its path with --catalog.")
        texts = read_table(path, ["text"], encoding)["text"].cast(pl.String).drop_nulls()
        if not texts.str.contains(r"\w").any():  # without hits, the check for broken queries would always pass
            raise PairsError(f"The catalogue {path} has no row with a word in its `text`.")
        return cls(texts)

    def count_hits(self, terms: pl.Series) -> pl.Series:
        """The hit count of each query in `terms`, which is 0 for a query without search terms."""
        queries = terms.unique().to_frame("terms").with_row_index("row")
        query_terms = explode_search_terms(queries["terms"]).join(self._terms, on="term", how="left")
        query_terms = query_terms.filter(pl.col("id").is_not_null().all().over("row")).sort("row", "size")
        plans = query_terms.group_by("row", maintain_order=True).agg("id", pl.col("start", "size").first())
        hit_counts, has_one_term = np.zeros(len(queries), np.int64), pl.col("id").list.len() == 1
        hit_counts[plans.filter(has_one_term)["row"]] = plans.filter(has_one_term)["size"]
        plans = plans.filter(~has_one_term).with_columns(batch=pl.col("size").cum_sum() // _BATCH_SIZE)
        for batch in plans.partition_by("batch"):
            hit_counts[batch["row"]] = self._intersect_postings(batch)
        return terms.replace_strict(queries["terms"], pl.Series(hit_counts), return_dtype=pl.Int64)

    def _intersect_postings(self, plans: pl.DataFrame) -> np.ndarray:
        """Each plan's hit count. `id` lists its terms, rarest first; `start` and `size` slice the rarest's postings."""
        term_counts = plans["id"].list.len().to_numpy().astype(np.int64)
        term_ids = plans["id"].explode(empty_as_null=False).to_numpy().astype(np.int64)
        query_index, posting_index = expand_ranges(plans["start"].to_numpy(), plans["size"].to_numpy())
        rows, hit_counts = self._posting_rows[posting_index], np.zeros(len(plans), np.int64)
        offsets = term_counts.cumsum() - term_counts
        for rank in range(1, term_counts.max()):
            keys = term_ids[offsets[query_index] + rank] * len(self.texts) + rows
            is_hit, is_last = find_sorted_keys(self._posting_keys, keys)[1], term_counts[query_index] == rank + 1
            hit_counts += np.bincount(query_index[is_hit & is_last], minlength=len(plans))
            query_index, rows = query_index[is_hit & ~is_last], rows[is_hit & ~is_last]
        return hit_counts
