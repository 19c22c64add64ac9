"""Encodes tokens in context: their candidates, their vectors, and their probability of being misspelled."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from pairs.model import context_features, layout
from pairs.model.hanzi import encode_han_tokens, is_non_han
from pairs.model.tokenization import TokenBatch, TokenTypes, tokenize_texts
from pairs.model.word_encoder import CandidateScores, WordEncoder, sigmoid

CANDIDATE_COUNT = 10  # candidates per token that the context reranker scores
_MAX_CACHE_SIZE = 50_000  # words; a larger cache is cleared


@dataclass(frozen=True)
class EncodedBatch:
    """One entry per token. The last four fields are inputs of the context reranker."""

    tokens: TokenBatch
    word_ids: np.ndarray  # rows of the lexicon, or -1 for an out-of-vocabulary word
    vectors: np.ndarray  # before the modulator
    p_error: np.ndarray  # the probability of a misspelling; 0 for a Han character or a non-word
    features: np.ndarray  # from `compute_line_features`
    error_logit: np.ndarray  # from the detector
    predicted_vectors: np.ndarray  # from the detector
    neighbor_ids: np.ndarray  # [token, 2] the intended word ids of the previous and the next token, or -1


class SentenceEncoder:
    def __init__(self, word_encoder: WordEncoder, bypass_below: float) -> None:
        self.word_encoder, self.bypass_below = word_encoder, bypass_below  # a lower `p_error` skips the modulator
        self._score_cache: dict[str, tuple[np.ndarray, ...]] = {}  # the row of `CandidateScores` for each word

    def encode_texts(self, texts: list[str]) -> EncodedBatch:
        encoder, lexicon, tokens = self.word_encoder, self.word_encoder.lexicon, tokenize_texts(texts)
        words, type_index, line_index = tokens.types.word, tokens.type_index, tokens.line_index
        # Once per token type, without context.
        word_ids, is_alphabetic = lexicon.get_ids(words), is_non_han(words)
        lexical_features, is_oov = encoder.language.lexical_features.get_features(words), word_ids < 0
        is_suspected = context_features.is_suspected_misspelling(words, word_ids, lexical_features, is_alphabetic)
        scores = self._score_types(tokens.types, np.flatnonzero(is_suspected), lexical_features)
        oov_scores, vectors = scores.take(is_oov[is_suspected]), lexicon.semantic.dequantize_rows(word_ids)
        vectors[is_oov] = encoder.fuse_embeddings(oov_scores, encoder.embed_candidates(oov_scores, word_ids[is_oov]))
        features, intended_ids = context_features.compute_word_features(words, word_ids, lexical_features, oov_scores)

        # Once per token, in context.
        vectors, case_features = vectors[type_index], context_features.compute_case_features(tokens)
        features = context_features.compute_line_features(features[type_index], case_features, line_index)
        if encoder.hanzi_encoder and not is_alphabetic.all():
            mixture = encoder.hanzi_encoder.compute_mixture(encode_han_tokens(words)[type_index], line_index)
            indexes, starts = np.unique(mixture.position, return_index=True)
            weighted = mixture.weight[:, None] * lexicon.semantic.dequantize_rows(mixture.word_id)
            vectors[indexes] = np.add.reduceat(weighted, starts)
        logit, predicted = np.zeros(0, np.float32), vectors
        if len(line_index):
            logit, predicted = encoder.graphs("detector")(vectors, features, layout.get_neighbor_indices(line_index))
        p_error = sigmoid(logit)
        neighbor_ids = context_features.get_neighbor_ids(intended_ids[type_index], tokens.is_adjacent)
        batch = EncodedBatch(tokens, word_ids[type_index], vectors, p_error, features, logit, predicted, neighbor_ids)
        if len(indexes := np.flatnonzero((is_suspected & is_alphabetic)[type_index])):
            score_rows = (is_suspected.cumsum() - 1)[type_index[indexes]]
            reranked, embeddings = self._rerank_candidates(batch, indexes, scores.take(score_rows))
            vectors[indexes], p_error[indexes] = encoder.fuse_embeddings(reranked, embeddings), reranked.p_error
        p_error[~(tokens.types.is_word & is_alphabetic)[type_index]] = 0
        return batch

    def score_in_context(self, batch: EncodedBatch, indexes: np.ndarray) -> CandidateScores:
        """The reranked candidates of the tokens at `indexes`, which must not be empty."""
        type_indexes, inverse = np.unique(batch.tokens.type_index[indexes], return_inverse=True)
        lexical_features = self.word_encoder.language.lexical_features.get_features(batch.tokens.types.word)
        scores = self._score_types(batch.tokens.types, type_indexes, lexical_features)
        return self._rerank_candidates(batch, indexes, scores.take(inverse))[0]

    def modulate_vectors(self, batch: EncodedBatch) -> np.ndarray:
        """`batch.vectors` plus the modulator's residuals, weighted by `p_error`."""
        vectors = batch.vectors.copy()
        for indexes, residuals in self.run_windows("modulator", batch):
            vectors[indexes] += batch.p_error[indexes, None] * residuals
        return vectors

    def run_windows(self, graph: str, batch: EncodedBatch) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yields the indexes of the tokens whose `p_error` reaches `bypass_below`, and their outputs of `graph`."""
        is_uncertain = batch.p_error >= self.bypass_below
        for indexes in layout.iter_windows(batch.tokens.line_index, is_uncertain):
            mask = (indexes >= 0) & is_uncertain[indexes]
            yield indexes[mask], self.word_encoder.graphs(graph)(batch.vectors[indexes], indexes >= 0, mask)[0]

    def _rerank_candidates(
        self, batch: EncodedBatch, indexes: np.ndarray, scores: CandidateScores
    ) -> tuple[CandidateScores, np.ndarray]:
        """`scores` with the context reranker's logits for the tokens at `indexes`, and the candidates' embeddings."""
        encoder, typed_ids, neighbors = self.word_encoder, batch.word_ids[indexes], batch.neighbor_ids[indexes]
        features = context_features.compute_candidate_features(encoder.lexicon, scores.word_ids, typed_ids, neighbors)
        embeddings = encoder.embed_candidates(scores, typed_ids)
        context = context_features.sum_context_vectors(batch.vectors, batch.tokens.line_index, indexes)
        token_inputs = (array[indexes] for array in (batch.features, batch.error_logit, batch.predicted_vectors))
        (logits,) = encoder.graphs("chooser")(scores.logits, scores.edits, features, embeddings, *token_inputs, context)
        return scores._replace(logits=logits), embeddings

    def _score_types(self, types: TokenTypes, indexes: np.ndarray, features: np.ndarray) -> CandidateScores:
        """Context-free scores of the `types` at `indexes`. `features` has the lexical features of all `types`."""
        if not len(indexes):
            return self.word_encoder.score_as_typed([])
        index_by_word = {types.word[index]: index for index in indexes.tolist()}
        entries = {word: entry for word in index_by_word if (entry := self._score_cache.get(word))}
        if missing := [word for word in index_by_word if word not in entries]:
            rows = [index_by_word[word] for word in missing]
            scores = self.word_encoder.score_candidates(missing, CANDIDATE_COUNT, features[rows], types.is_word[rows])
            entries.update(zip(missing, zip(*scores, strict=True), strict=True))
            if len(self._score_cache) > _MAX_CACHE_SIZE:
                self._score_cache = {}
            self._score_cache.update(islice(entries.items(), _MAX_CACHE_SIZE))
        columns = zip(*(entries[types.word[index]] for index in indexes.tolist()), strict=True)
        return CandidateScores(*map(np.array, columns))
