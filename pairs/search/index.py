"""The public interface of an index."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from safetensors import SafetensorError

from pairs.config.search import DEFAULT_TOP_HITS
from pairs.errors import PairsError
from pairs.model.metadata import read_metadata
from pairs.model.model import Model, Texts, batch_texts
from pairs.search.interpretations import Interpretation, suggest_query
from pairs.search.matching import build_query_clauses, compute_coverage
from pairs.search.queries import QueryParser
from pairs.search.ranking import TitleRanker
from pairs.search.storage import METADATA_FILE, IndexData, IndexMetadata, compute_model_digest
from pairs.search.vectors import VectorIndex, get_embedding_ids, normalize_vectors
from pairs.search.vocabulary import CatalogVocabulary
from pairs.text.kinds import IS_NON_WORD_ERROR

MAX_QUERY_LENGTH = 1000  # characters; a longer query is truncated


class Hit(NamedTuple):
    id: str | int
    text: str
    score: float  # from 0 to 1


@dataclass(frozen=True)
class Result:
    query: str
    hits: list[Hit]  # by descending score
    did_you_mean: str | None  # the corrected query; None if no term changes or `hits` is empty


class Index:
    def __init__(self, directory: Path, model: Model, exact: bool = False) -> None:
        """`exact` scores every title, even if the index supports approximate search."""
        if read_metadata(directory / METADATA_FILE, IndexMetadata).model != compute_model_digest(model.directory):
            raise PairsError(f"{directory} was not built with the model {model.directory}. Rerun `pairs index`.")
        encoder = model.encoder.word_encoder
        try:
            data = IndexData.load(directory, encoder.language)
            self._ranker = TitleRanker(data.title_lengths, VectorIndex(data.vectors, directory, exact))
        except (SafetensorError, pl.exceptions.PolarsError, RuntimeError) as error:  # Faiss raises RuntimeError
            raise PairsError(f"{directory} is corrupt. Remove it, and run `pairs index` again.") from error
        self._titles, lexicon = data.titles, encoder.lexicon + data.extra_lexicon
        self._vocabulary = vocabulary = CatalogVocabulary(data, lexicon)
        self._lexicon = replace(lexicon, zipf=vocabulary.compute_zipfs(lexicon.words.tolist()))
        pairs = dict(model.pairs.filter(IS_NON_WORD_ERROR)["misspelled", "correct"].rows())
        self._parser = QueryParser(vocabulary, encoder.replace_lexicon(self._lexicon), pairs, model.protected_words)

    def search(self, queries: Texts, top: int = DEFAULT_TOP_HITS) -> list[Result]:
        """One result for each query, which does not depend on the other `queries`."""
        if top < 1:
            raise PairsError(f"top must be at least 1, not {top}.")
        return [self._run_query(query, top) for batch in batch_texts(queries) for query in batch]

    def embed_query(self, query: str) -> np.ndarray:
        """The embedding of the corrected `query`, in the space of the titles' vectors."""
        tokens = self._parser.parse_tokens(query[:MAX_QUERY_LENGTH])
        return self._embed_interpretations(self._parser.interpret_tokens(tokens) if tokens else [])

    def _run_query(self, query: str, top: int) -> Result:
        if not (tokens := self._parser.parse_tokens(truncated := query[:MAX_QUERY_LENGTH])):
            return Result(query, [], None)
        interpretations = self._parser.interpret_tokens(tokens)
        clauses = build_query_clauses([token.text for token in tokens], interpretations, self._vocabulary)
        coverage = compute_coverage(clauses, self._vocabulary.postings, len(self._titles))
        rows, scores = self._ranker.rank_titles(coverage, self._embed_interpretations(interpretations), top)
        hits = [Hit(**self._titles.row(row, named=True), score=score) for row, score in zip(rows, scores, strict=True)]
        suggestion = suggest_query(truncated, tokens, interpretations, hits[0].text, self._vocabulary) if hits else None
        return Result(query, hits, suggestion)

    def _embed_interpretations(self, interpretations: list[list[Interpretation]]) -> np.ndarray:
        """A vector whose norm is min(1, n) ** 2, where n is the expected number of words with an embedding."""
        weighted = [(word, weight) for options in interpretations for words, weight in options for word in words]
        word_ids = get_embedding_ids([word for word, _ in weighted], self._lexicon)
        weights = np.array([weight for _, weight in weighted], np.float32) * (word_ids >= 0)
        vector = normalize_vectors(weights @ self._lexicon.semantic.dequantize_rows(word_ids))
        return vector * min(1, float(weights.sum())) ** 2
