"""Ranked corrections for single words."""

from typing import NamedTuple

import numpy as np
import polars as pl

from pairs.config.spelling import CHANNEL
from pairs.model.word_encoder import CANDIDATE_POOL_SIZE, CandidateScores, WordEncoder, softmax
from pairs.spelling.lattice import compute_posteriors
from pairs.text.letters import MAX_WORD_LENGTH

_MAX_GIBBERISH_PROBABILITY = 0.9  # chosen by hand


class Suggestion(NamedTuple):
    text: str
    score: float  # P(`text` is the intended word | the intended word is in the lexicon)


def suggest_words(encoder: WordEncoder, words: list[str], top: int) -> dict[str, list[Suggestion]]:
    """The `top` suggestions for each of the normalized `words`. Omits empty or overlong words and gibberish."""
    if not (words := [word for word in dict.fromkeys(words) if 0 < len(word) <= MAX_WORD_LENGTH]):
        return {}
    features = encoder.language.lexical_features.get_features(words)
    scores = encoder.score_candidates(words, max(top, CANDIDATE_POOL_SIZE), features)
    logits = apply_profanity_penalty(scores, words, encoder)
    position = np.arange(len(words)).repeat(logits.shape[1])
    posteriors = compute_posteriors(position, position + 1, logits.ravel()).reshape(logits.shape)
    best = np.argsort(-posteriors, axis=1, kind="stable")[:, :top]
    texts = encoder.lexicon.words[np.take_along_axis(scores.word_ids, best, axis=1)].tolist()
    probabilities = np.take_along_axis(posteriors, best, axis=1).tolist()
    rows = np.flatnonzero(softmax(scores.logits)[:, -1] < _MAX_GIBBERISH_PROBABILITY)
    return {words[row]: list(map(Suggestion, texts[row], probabilities[row], strict=True)) for row in rows}


def apply_profanity_penalty(scores: CandidateScores, words: list[str], encoder: WordEncoder) -> np.ndarray:
    """[word, candidate] logits, reduced for the offensive candidates of inoffensive `words`."""
    texts = pl.Series([*words, *encoder.lexicon.words[scores.word_ids.ravel()].tolist()], dtype=pl.String)
    is_offensive = pl.select(encoder.language.morphology.is_offensive(pl.lit(texts))).to_series().to_numpy()
    is_penalized = is_offensive[len(words) :].reshape(scores.word_ids.shape) & ~is_offensive[: len(words), None]
    return scores.logits[:, :-2] + CHANNEL.offensive_word * is_penalized
