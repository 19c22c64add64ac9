"""Input features of the error detector and the context reranker, for training and inference.

A word id is a lexicon row, or -1 for no word. `lexical_features` come from `LexicalFeatures.get_features`.
"""

import numpy as np

from pairs.languages.lexicon import ZIPF_SCALE
from pairs.model.lexicon import Lexicon
from pairs.model.tokenization import TokenBatch
from pairs.model.word_encoder import CandidateScores

TOKEN_FEATURE_COUNT, CANDIDATE_FEATURE_COUNT = 10, 4
LOGIT_SCALE = 3  # the first token feature is the log odds of a misspelling, divided by `LOGIT_SCALE`

# Chosen by hand.
MIN_ERROR_PROBABILITY = 0.02  # candidates are scored for a dictionary word only if its `p_error` reaches this value
_LEXICON_WORD_ERROR_LOGIT = -6.0  # the log odds that a lexicon word is misspelled, without context
_MAX_SHORT_WORD_LENGTH, _MIN_COMMON_ZIPF = 5, 3.5


def is_suspected_misspelling(
    words: list[str], word_ids: np.ndarray, lexical_features: np.ndarray, is_alphabetic: np.ndarray
) -> np.ndarray:
    """True for an out-of-vocabulary word, and for a word that is two of: short, rare, and in no dictionary (teh)."""
    is_short = np.array([len(word) <= _MAX_SHORT_WORD_LENGTH for word in words], bool)
    is_rare, in_dictionary = lexical_features[:, 0] * ZIPF_SCALE < _MIN_COMMON_ZIPF, lexical_features[:, 2] > 0
    return (word_ids < 0) | np.where(is_rare, is_short | ~in_dictionary, is_short & ~in_dictionary) & is_alphabetic


def compute_word_features(
    words: list[str], word_ids: np.ndarray, lexical_features: np.ndarray, oov_scores: CandidateScores
) -> tuple[np.ndarray, np.ndarray]:
    """Context-free features and the intended id (-1 if unknown) per word. `oov_scores` has a row per word id of -1."""
    logit, intended_ids = np.full(len(words), _LEXICON_WORD_ERROR_LOGIT), word_ids.copy()
    logit[word_ids < 0] = oov_logit = oov_scores.error_logit.clip(-8, 8)
    best_ids = oov_scores.word_ids[np.arange(len(oov_logit)), oov_scores.logits[:, :-2].argmax(axis=1)]
    intended_ids[word_ids < 0] = np.where(oov_logit > 0, best_ids, -1)
    log_length = np.log([len(word) + 1 for word in words])
    features = np.column_stack([logit / LOGIT_SCALE, word_ids >= 0, lexical_features, log_length - 2])
    return features.astype(np.float32), intended_ids


def compute_case_features(tokens: TokenBatch) -> np.ndarray:
    """[token, 2] flags: capitalized (not line-initial, not upper case), and upper case (two leading capitals)."""
    is_capitalized, is_upper = tokens.types.is_capitalized[tokens.type_index], tokens.types.is_upper[tokens.type_index]
    return np.column_stack([is_capitalized & ~is_upper & ~tokens.is_line_start, is_upper])


def compute_line_features(word_features: np.ndarray, case_features: np.ndarray, line_index: np.ndarray) -> np.ndarray:
    """[token, TOKEN_FEATURE_COUNT] both inputs, and 4 times the smoothed error rate of the line's other tokens."""
    is_error = word_features[:, 0] > 0  # errors cluster in lines, so those of other tokens are evidence
    error_rate = (np.bincount(line_index, is_error)[line_index] - is_error) / (np.bincount(line_index)[line_index] + 2)
    return np.column_stack([word_features, case_features, (4 * error_rate).astype(np.float32)])


def get_neighbor_ids(word_ids: np.ndarray, is_adjacent: np.ndarray) -> np.ndarray:
    """[token, 2] the word ids of the previous and the next token, or -1 where that token is not adjacent."""
    neighbor_ids, right = np.full((len(word_ids), 2), -1), np.flatnonzero(is_adjacent)
    neighbor_ids[right, 0], neighbor_ids[right - 1, 1] = word_ids[right - 1], word_ids[right]
    return neighbor_ids


def sum_context_vectors(vectors: np.ndarray, line_index: np.ndarray, indexes: np.ndarray) -> np.ndarray:
    """[index, dimension] for each token in `indexes`, the sum of the `vectors` of the other tokens in its line."""
    starts = np.flatnonzero(np.diff(line_index, prepend=-1))
    return np.add.reduceat(vectors, starts)[starts.searchsorted(indexes, "right") - 1] - vectors[indexes]


def compute_candidate_features(
    lexicon: Lexicon, candidate_ids: np.ndarray, typed_ids: np.ndarray, neighbor_ids: np.ndarray
) -> np.ndarray:
    """[token, candidate, 4] left PMI, right PMI, scaled zipf, is-typed flag. The last candidate is the typed word."""
    word_ids, bigrams = np.column_stack([candidate_ids, typed_ids]), lexicon.language.language_model.bigrams
    center, neighbors = lexicon.bigram_ids[word_ids], lexicon.bigram_ids[neighbor_ids]
    left_pmi = bigrams.compute_pmi(neighbors[:, :1, 1], center[..., 0])
    right_pmi = bigrams.compute_pmi(center[..., 1], neighbors[:, 1:, 0])
    zipf = np.where(word_ids >= 0, lexicon.zipf[word_ids], 0) / ZIPF_SCALE
    return np.stack([left_pmi, right_pmi, zipf, word_ids == typed_ids[:, None]], axis=-1)
