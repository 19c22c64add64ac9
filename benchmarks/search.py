"""Search quality on proxy catalogs, with clean and misspelled queries, against TF-IDF and BM25 baselines."""

import shutil
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import bm25s
import numpy as np
import polars as pl
from rapidfuzz.distance import Prefix
from sklearn.feature_extraction.text import TfidfVectorizer

import pairs
from benchmarks import baselines, data, models
from benchmarks.report import print_table
from pairs.search.ranking import select_top_indices

type SearchFunction = Callable[[list[str], int], list[list[int]]]  # (queries, top_k) -> title indexes per query

_SHOPPING_QUERY_COUNT, _SHOPPING_QUERY_WORDS = 5000, 3
_CHINESE_QUERY_COUNT, _CHINESE_QUERY_LENGTH = 2000, 4
_RANDOM_QUERY_COUNT = 500


class SearchDataset(NamedTuple):
    titles: list[str]
    labels: Sequence[Hashable]  # a title is relevant if its label equals the query's expected label
    clean: list[str]
    misspelled: list[str]
    expected_labels: Sequence[Hashable]
    top_k: int


def main() -> None:
    model_directory = models.ensure_model() / "model"
    datasets = {
        "banking77, hit@1": load_banking_dataset(),
        "shopping, one typo, hit@10": load_shopping_dataset(),
        "shopping, all words misspelled, hit@10": load_shopping_dataset(typo_count=_SHOPPING_QUERY_WORDS),
    }
    for name, dataset in datasets.items():
        searchers = {"pairs": build_pairs_search(dataset.titles, model_directory)} | build_baselines(dataset.titles)
        print_table(name, {system: evaluate_search(search, dataset) for system, search in searchers.items()})
    dataset = load_chinese_dataset()
    searchers = {
        "pairs": build_pairs_search(dataset.titles, model_directory),
        "Character unigram and bigram TF-IDF": build_tfidf_search(dataset.titles, (1, 2)),
    }
    print_table("zh_qspell, hit@10", {system: evaluate_search(search, dataset) for system, search in searchers.items()})


def load_banking_dataset() -> SearchDataset:
    train, test, typos = (data.read_dataset(f"tasks/banking77/{name}") for name in ("train", "test", "test_typos"))
    titles, clean, misspelled = (rows["text"].to_list() for rows in (train, test, typos))
    return SearchDataset(titles, train["label"].to_list(), clean, misspelled, test["label"].to_list(), top_k=1)


def load_shopping_dataset(typo_count: int = 1) -> SearchDataset:
    """Each query is a line's first words, of which up to `typo_count` are replaced by real misspellings."""
    rng, lines = np.random.default_rng(0), read_shopping_lines()
    misspellings = data.read_misspellings()

    def inject_errors(words: list[str]) -> list[str]:
        indexes = rng.permutation([i for i, word in enumerate(words) if word in misspellings])[:typo_count]
        return [str(rng.choice(misspellings[word])) if i in indexes else word for i, word in enumerate(words)]

    rows = rng.permutation(len(lines))[:_SHOPPING_QUERY_COUNT].tolist()
    query_words = [lines[row].split()[:_SHOPPING_QUERY_WORDS] for row in rows]
    clean, misspelled = (
        [" ".join(words) for words in variant] for variant in (query_words, map(inject_errors, query_words))
    )
    return SearchDataset(lines, list(range(len(lines))), clean, misspelled, rows, top_k=10)


def load_chinese_dataset() -> SearchDataset:
    """Each query is a few characters around a real spelling error. The titles are the corrected lines."""
    lines = data.read_dataset("sentences/zh_qspell").unique("correct", keep="first", maintain_order=True)
    titles, typed = lines["correct"].to_list(), lines["text"].to_list()
    rows = [row for row, text in enumerate(typed) if text != titles[row] and len(text) == len(titles[row])]
    rows = rows[:_CHINESE_QUERY_COUNT]
    starts = [max(0, Prefix.similarity(typed[row], titles[row]) - _CHINESE_QUERY_LENGTH // 2) for row in rows]
    clean, misspelled = (
        [variant[row][start : start + _CHINESE_QUERY_LENGTH] for row, start in zip(rows, starts, strict=True)]
        for variant in (titles, typed)
    )
    return SearchDataset(titles, list(range(len(titles))), clean, misspelled, rows, top_k=10)


def read_shopping_lines() -> list[str]:
    return data.read_dataset("logs/en/shopping")["text"].unique(maintain_order=True).to_list()


def evaluate_search(search: SearchFunction, dataset: SearchDataset) -> dict[str, object]:
    row: dict[str, object] = {}
    results = {name: search(getattr(dataset, name), dataset.top_k) for name in ("clean", "misspelled")}
    for name, hits in results.items():
        has_relevant_hit = [
            label in (dataset.labels[i] for i in rows)
            for label, rows in zip(dataset.expected_labels, hits, strict=True)
        ]
        row[name] = float(np.mean(has_relevant_hit))
    row["no result, clean / misspelled"] = tuple(map(_compute_zero_result_rate, results.values()))
    row["no result, random letters"] = _compute_zero_result_rate(search(_generate_random_queries(), dataset.top_k))
    return row


def _compute_zero_result_rate(results: list[list[int]]) -> float:
    return float(np.mean([not hits for hits in results]))


def write_catalog(titles: list[str], model_directory: Path) -> Path:
    """Creates a workdir with a copy of `model_directory` and a catalog of `titles`, and returns the catalog's path."""
    workdir = data.WORK_DIRECTORY / "search"
    shutil.rmtree(workdir, ignore_errors=True)
    shutil.copytree(model_directory, workdir / "model")
    pl.DataFrame({"text": titles}).with_row_index("id").write_ndjson(workdir / "catalog.jsonl")
    return workdir / "catalog.jsonl"


def build_pairs_search(titles: list[str], model_directory: Path) -> SearchFunction:
    path = write_catalog(titles, model_directory)
    pairs.index(path, path.parent)
    index = pairs.load_index(path.parent)
    return lambda queries, top_k: [[int(hit.id) for hit in result.hits] for result in index.search(queries, top_k)]


def build_baselines(titles: list[str]) -> dict[str, SearchFunction]:
    add_symspell = build_symspell_wrapper(titles)
    trigram_search, bm25_search = build_tfidf_search(titles), build_bm25_search(titles)
    return {
        "SymSpell, then trigram TF-IDF": add_symspell(trigram_search),
        "Trigram TF-IDF": trigram_search,
        "SymSpell, then BM25": add_symspell(bm25_search),
        "BM25": bm25_search,
    }


def build_symspell_wrapper(titles: list[str]) -> Callable[[SearchFunction], SearchFunction]:
    """Corrects queries before the search, with a dictionary that prefers the catalog's words."""
    speller = baselines.create_symspell()
    for word, word_count in Counter(baselines.WORD_PATTERN.findall(" ".join(titles).lower())).items():
        speller.create_dictionary_entry(word, word_count * 10**9)
    find_corrections = partial(baselines.correct_with_symspell, speller)
    return lambda search: lambda queries, top_k: search(baselines.correct_texts(queries, find_corrections), top_k)


def build_tfidf_search(titles: list[str], ngram_range: tuple[int, int] = (3, 3)) -> SearchFunction:
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=ngram_range, sublinear_tf=True, dtype=np.float32)
    ngram_title_matrix = vectorizer.fit_transform(titles).T.tocsr()

    def search_titles(queries: list[str], top_k: int) -> list[list[int]]:
        scores = (query @ ngram_title_matrix for query in vectorizer.transform(queries))
        return [row.indices[select_top_indices(row.data, top_k)].tolist() for row in scores]

    return search_titles


def build_bm25_search(titles: list[str]) -> SearchFunction:
    tokenize = partial(bm25s.tokenize, stopwords=None, token_pattern=r"\w+", show_progress=False)
    retriever = bm25s.BM25()
    retriever.index(tokenize(titles), show_progress=False)

    def search_titles(queries: list[str], top_k: int) -> list[list[int]]:
        results = retriever.retrieve(tokenize(queries, return_ids=False), k=top_k, show_progress=False)
        return [rows[scores > 0].tolist() for rows, scores in zip(*results, strict=True)]

    return search_titles


def _generate_random_queries() -> list[str]:
    """Each query has one or two words of 5 to 10 random letters."""
    rng = np.random.default_rng(0)
    words = (
        bytes(rng.integers(97, 123, rng.integers(5, 11)).tolist()).decode() for _ in range(2 * _RANDOM_QUERY_COUNT)
    )
    return [" ".join(next(words) for _ in range(1 + index % 2)) for index in range(_RANDOM_QUERY_COUNT)]
