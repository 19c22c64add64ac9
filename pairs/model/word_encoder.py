"""Retrieves and scores the lexicon candidates of words without context, and fuses them into word vectors."""

from collections.abc import Callable
from threading import Lock
from typing import NamedTuple

import numpy as np
import polars as pl
from rapidfuzz.distance import OSA
from rapidfuzz.process import cpdist

from pairs.model.character_vocabulary import CharacterVocabulary
from pairs.model.graphs import GraphLoader
from pairs.model.hanzi import HanziEncoder, HanziVocabulary
from pairs.model.lexicon import Lexicon, QuantizedVectors
from pairs.text import letters
from pairs.text.edits import EditOp
from pairs.text.letters import MAX_WORD_LENGTH

LETTER_ENCODING_SIZE, WORD_ENCODING_SIZE = 50, 48
_ENCODING_BATCH_SIZE = 128  # words of similar length
DISTANCE_FEATURE_COUNT = 5
CANDIDATE_POOL_SIZE = 40  # retrieved candidates per word when the edit encoder is trained
MASKED_LOGIT = -30.0  # a finite substitute for ln 0
_BATCH_SIZE = 64  # words of similar length
_MIN_NEW_WORD_ZIPF = 1.0  # so that a word without a known frequency can be suggested; chosen by hand


class EncodingCache:
    """The edit encoder's encodings of lexicon words, each computed when the word first becomes a candidate."""

    def __init__(self, words: np.ndarray, encode_words: Callable[[list[str]], list[np.ndarray]]) -> None:
        """`encode_words` returns [word, letter, LETTER_ENCODING_SIZE] and [word, WORD_ENCODING_SIZE]."""
        self._words, self._encode_words, self._lock = words, encode_words, Lock()
        self._lengths = np.fromiter(map(len, words), np.int64, len(words)).clip(max=MAX_WORD_LENGTH)
        # Rows are filled in the order of computation, because zeroed pages take no memory until they are written.
        self._letter_encodings = np.zeros((1 + self._lengths.sum(), LETTER_ENCODING_SIZE), np.float32)
        self._first_row, self._next_row = np.zeros(len(words), np.int64), 1  # row 0 is padding, or not yet encoded
        self._word_encodings = np.zeros((len(words), WORD_ENCODING_SIZE), np.float32)

    def get_encodings(self, word_ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with self._lock:
            missing = np.unique(word_ids[self._first_row[word_ids] == 0])
            missing = missing[self._lengths[missing].argsort(kind="stable")]
            for start in range(0, len(missing), _ENCODING_BATCH_SIZE):
                batch = missing[start : start + _ENCODING_BATCH_SIZE]
                letter_encodings, self._word_encodings[batch] = self._encode_words(self._words[batch].tolist())
                ends = self._next_row + self._lengths[batch].cumsum()
                self._first_row[batch], self._next_row = ends - self._lengths[batch], ends[-1]
                self._letter_encodings[self._get_letter_rows(batch)] = letter_encodings
        return self._letter_encodings.take(self._get_letter_rows(word_ids), axis=0), self._word_encodings[word_ids]

    def _get_letter_rows(self, word_ids: np.ndarray) -> np.ndarray:
        lengths = self._lengths[word_ids][..., None]
        position = np.arange(lengths.max())
        return (self._first_row[word_ids][..., None] + position) * (position < lengths)


def compute_distance_features(words: list[str], phonemes: list[str], lexicon: Lexicon, ids: np.ndarray) -> np.ndarray:
    """[word, candidate, DISTANCE_FEATURE_COUNT] from letter and phoneme distances. `ids` is [word, candidate]."""

    def compute_distances(typed: list[str], entries: np.ndarray) -> np.ndarray:
        queries, choices = [word for word in typed for _ in range(ids.shape[1])], entries[ids.ravel()].tolist()
        return cpdist(queries, choices, scorer=OSA.distance, dtype=np.float32).reshape(ids.shape)

    by_letter, by_phoneme = compute_distances(words, lexicon.words), compute_distances(phonemes, lexicon.phonemes)
    return np.stack([by_letter / 2, by_letter == 0, by_letter == 1, by_phoneme / 2, by_phoneme == 0], axis=-1)


class CandidateScores(NamedTuple):
    """The scores of N words with K candidates each. D is the embedding dimension."""

    orthographic: np.ndarray  # [N, D] embeddings of the typed words
    logits: np.ndarray  # [N, K + 2] the candidates, then "valid as typed", then "gibberish"
    edits: np.ndarray  # [N, K, EditOp]
    word_ids: np.ndarray  # [N, K] rows of the lexicon; 0, with `MASKED_LOGIT`, for a word that was not scored

    @property
    def error_logit(self) -> np.ndarray:
        """The log odds that each word is a misspelling of one of its candidates."""
        return np.logaddexp.reduce(self.logits[:, :-2], axis=1) - np.logaddexp.reduce(self.logits[:, -2:], axis=1)

    @property
    def p_error(self) -> np.ndarray:
        return softmax(self.logits)[:, :-2].sum(axis=1)

    def take(self, rows: np.ndarray) -> "CandidateScores":
        return CandidateScores(*(array[rows] for array in self))


class WordEncoder:
    def __init__(
        self, vocabulary: CharacterVocabulary, graphs: GraphLoader, lexicon: Lexicon, han: HanziVocabulary | None = None
    ) -> None:
        self.vocabulary, self.graphs, self.lexicon, self.language = vocabulary, graphs, lexicon, lexicon.language
        self.hanzi_encoder = HanziEncoder(han, graphs, lexicon) if han else None
        codes, scales = lexicon.orthographic
        self.retriever = graphs("nearest", codes=codes.T, scales=scales, zipf=lexicon.zipf)
        self._cache = EncodingCache(lexicon.words, lambda words: graphs("edit_reader")(self._encode_words(words))[1:])

    def replace_lexicon(self, lexicon: Lexicon) -> "WordEncoder":
        han = self.hanzi_encoder.vocabulary if self.hanzi_encoder else None
        return WordEncoder(self.vocabulary, self.graphs, lexicon, han)

    def score_candidates(
        self, words: list[str], candidate_count: int, lexical_features: np.ndarray, is_word: np.ndarray | None = None
    ) -> CandidateScores:
        """A token where `is_word` is false, such as a product code, is scored as valid."""
        scores, ids = self._create_valid_scores(len(words), candidate_count), self._encode_words(words)
        order = np.argsort(letters.get_lengths(ids[..., 0]), kind="stable")
        for start in range(0, len(order), _BATCH_SIZE):
            batch = order[start : start + _BATCH_SIZE]
            scores.orthographic[batch] = self.graphs("speller")(_trim_padding(ids[batch]))[0]
            if len(batch := batch if is_word is None else batch[is_word[batch]]):
                typed_ids = _trim_padding(ids[batch])
                word_ids, similarity = self.retriever(scores.orthographic[batch], np.array(scores.word_ids.shape[1:]))
                phonemes = self.vocabulary.decode_phonemes(typed_ids)
                distances = compute_distance_features([words[row] for row in batch], phonemes, self.lexicon, word_ids)
                letter_encodings, _, word_encodings = self.graphs("edit_reader")(typed_ids)
                typed = letter_encodings, word_encodings, lexical_features[batch]
                candidates = *self._cache.get_encodings(word_ids), distances, self.lexicon.zipf[word_ids]
                scores.logits[batch], scores.edits[batch] = self.graphs("edits")(*typed, *candidates, similarity)
                scores.word_ids[batch] = word_ids
        return scores

    def embed_candidates(self, scores: CandidateScores, typed_ids: np.ndarray) -> np.ndarray:
        """[N, K + 1, D] the semantic embeddings of the candidates, and then of `typed_ids`, with zeros for id -1."""
        return self.lexicon.semantic.dequantize_rows(np.column_stack([scores.word_ids, typed_ids]))

    def fuse_embeddings(self, scores: CandidateScores, embeddings: np.ndarray) -> np.ndarray:
        """[N, D] each word's vector, from the result of `embed_candidates`."""
        if not len(embeddings):
            return scores.orthographic
        return self.graphs("fusion")(*scores[:3], embeddings[:, :-1], embeddings[:, -1])[0]

    def score_as_typed(self, words: list[str]) -> CandidateScores:
        """Computes only the orthographic embeddings, and scores all `words` as valid."""
        features = self.language.lexical_features.get_features(words)
        return self.score_candidates(words, 1, features, is_word=np.zeros(len(words), bool))

    def build_lexicon(self, words: list[str], min_zipf: float = _MIN_NEW_WORD_ZIPF) -> Lexicon:
        """A lexicon of `words`: entries from `self.lexicon`, then computed entries for the new words."""
        word_ids = self.lexicon.get_ids(words)
        lexicon = self.lexicon.take(word_ids[word_ids >= 0])
        if new_words := [word for word in words if word not in self.lexicon]:
            scores = self.score_as_typed(new_words)
            semantic = self.fuse_embeddings(scores, self.embed_candidates(scores, word_ids[word_ids < 0]))
            embeddings = map(QuantizedVectors.from_floats, (scores.orthographic, semantic))
            phonemes = self.language.transcribe_words(pl.Series(new_words)).to_numpy()
            zipf = self.language.lexical_features.get_zipf(new_words).clip(min=min_zipf)
            lexicon += Lexicon(self.language, np.array(new_words, object), phonemes, zipf, *embeddings)
        return lexicon

    def _create_valid_scores(self, word_count: int, candidate_count: int) -> CandidateScores:
        shape = word_count, min(candidate_count, len(self.lexicon.words))
        logits = np.full((word_count, shape[1] + 2), MASKED_LOGIT, np.float32)
        logits[:, -2] = 0
        vectors = np.zeros((word_count, self.lexicon.dimensions), np.float32)
        return CandidateScores(vectors, logits, np.zeros((*shape, len(EditOp)), np.float32), np.zeros(shape, np.int64))

    def _encode_words(self, words: list[str]) -> np.ndarray:
        truncated = [word[: letters.MAX_WORD_LENGTH] for word in words]
        return self.vocabulary.encode_code_points(letters.to_code_points(truncated))


def softmax(logits: np.ndarray) -> np.ndarray:
    return np.exp(logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True))


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(logits / 2)) / 2


def _trim_padding(ids: np.ndarray) -> np.ndarray:
    """[word, position, 2] `ids` without the positions that are padding in every word."""
    return np.ascontiguousarray(ids[..., : max(1, np.count_nonzero(ids[..., 0], axis=-1).max()), :])
