"""Indexing time and query latency on large catalogs, and the recall of approximate search."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

import pairs
from benchmarks import models, search
from benchmarks.report import print_table
from benchmarks.timing import time_call
from pairs.config.search import DEFAULT_TOP_HITS
from pairs.languages import WORD_LANGUAGE
from pairs.search import INDEX_DIRECTORY
from pairs.search.ranking import select_top_indices
from pairs.search.storage import IndexData
from pairs.search.vectors import VectorIndex

_QUERY_COUNT, _RECALL_QUERY_STRIDE = 1000, 3
_BRAND_COUNT = 5000
_UNITS = ("in.", "in.", "ft.", "oz.", "lb.", "gal.", "mm", "Volt", "Watt", "Pack")


def main() -> None:
    model_directory, dataset = models.ensure_model() / "model", search.load_shopping_dataset()
    queries = dataset.clean[: _QUERY_COUNT // 2] + dataset.misspelled[_QUERY_COUNT // 2 : _QUERY_COUNT]
    compare_with_baselines(generate_titles(100_000), queries, model_directory)
    measure_approximate_search(generate_titles(1_000_000), queries, model_directory)


def generate_titles(title_count: int) -> list[str]:
    """Synthetic product titles: a brand, two words, a shopping query, dimensions, an accessory and a model number."""
    rng, lines = np.random.default_rng(0), pl.Series(search.read_shopping_lines())
    words = lines.str.split(" ").explode(empty_as_null=False)

    def sample_values(values: pl.Series) -> pl.Series:
        return values.gather(rng.integers(len(values), size=title_count))

    def generate_words(word_count: int, length: int) -> pl.Series:
        return pl.Series(rng.integers(97, 123, (word_count, length), np.uint32).view(f"U{length}").ravel())

    sizes, units = pl.int_range(1, 100, eager=True).cast(pl.String), pl.Series(_UNITS)
    prefixes = sample_values(generate_words(_BRAND_COUNT, 3))
    model_numbers = prefixes + "-" + pl.Series(rng.integers(10_000, size=title_count)).cast(pl.String)
    brands = generate_words(_BRAND_COUNT, 7)
    parts = [*map(sample_values, (brands, words, words, lines, sizes, units, sizes, units, lines)), model_numbers]
    return pl.select(pl.format("{} {} {} {} {} {} x {} {} with {} {}", *parts)).to_series().to_list()


def compare_with_baselines(titles: list[str], queries: list[str], model_directory: Path) -> None:
    """The indexing time includes reading the catalog and writing the index for pairs, but not for the baselines."""
    path, rows = search.write_catalog(titles, model_directory), {}
    seconds = time_call(pairs.index, path, path.parent)
    rows["pairs"] = {"index, s": seconds} | _measure_latency(pairs.load_index(path.parent).search, queries)
    baseline_builders = {
        "SymSpell, then trigram TF-IDF": lambda: search.build_symspell_wrapper(titles)(
            search.build_tfidf_search(titles)
        ),
        "BM25": lambda: search.build_bm25_search(titles),
    }
    for name, build in baseline_builders.items():
        start_time = time.perf_counter()
        searcher = build()
        rows[name] = {"index, s": time.perf_counter() - start_time} | _measure_latency(searcher, queries)
    print_table(f"{len(titles):,} titles", rows)


def measure_approximate_search(titles: list[str], queries: list[str], model_directory: Path) -> None:
    path = search.write_catalog(titles, model_directory)
    row = {"index, s": time_call(pairs.index, path, path.parent), "load, s": time_call(pairs.load_index, path.parent)}
    approximate, exact = (pairs.load_index(path.parent, exact=exact) for exact in (False, True))
    row |= _measure_latency(approximate.search, queries)
    recall_queries = queries[::_RECALL_QUERY_STRIDE]
    actual, expected = (
        [[hit.id for hit in result.hits] for result in index.search(recall_queries)] for index in (approximate, exact)
    )
    row["recall@10"] = _compute_recall(actual, expected)
    query_vectors = np.array([approximate.embed_query(query) for query in recall_queries])
    row["vector recall@10"] = _compute_vector_recall(path.parent, query_vectors)
    print_table(
        f"{len(titles):,} titles", {"pairs": row, "pairs, exact": _measure_latency(exact.search, recall_queries)}
    )


def _compute_vector_recall(workdir: Path, queries: np.ndarray) -> float:
    index_directory = workdir / INDEX_DIRECTORY
    vector_index = VectorIndex(IndexData.load(index_directory, WORD_LANGUAGE).vectors, index_directory, exact=False)
    actual, expected = [], []
    for query in queries[queries.any(axis=1)]:
        rows = vector_index.find_nearest(query, DEFAULT_TOP_HITS)
        actual.append(rows[select_top_indices(vector_index.compute_cosines(query, rows), DEFAULT_TOP_HITS)].tolist())
        expected.append(select_top_indices(vector_index.compute_cosines(query), DEFAULT_TOP_HITS).tolist())
    return _compute_recall(actual, expected)


def _compute_recall(actual: list[list], expected: list[list]) -> float:
    overlaps = (len({*actual_ids} & {*expected_ids}) for actual_ids, expected_ids in zip(actual, expected, strict=True))
    return sum(overlaps) / sum(map(len, expected))


def _measure_latency(searcher: Callable[[list[str], int], object], queries: list[str]) -> dict[str, float]:
    """Times each query separately and only once, so that no cache has its result."""
    searcher(["warmng up"], DEFAULT_TOP_HITS)
    times = [1000 * time_call(searcher, [query], DEFAULT_TOP_HITS) for query in queries]
    return {"median, ms": float(np.median(times)), "p99, ms": float(np.percentile(times, 99))}
