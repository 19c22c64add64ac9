"""The network's best correction for each uncertain token, with the confidence that it must reach."""

import numpy as np
import polars as pl

from pairs.config.spelling import CHANNEL, DecisionThresholds
from pairs.model.context_features import LOGIT_SCALE, MIN_ERROR_PROBABILITY
from pairs.model.sentence_encoder import EncodedBatch, SentenceEncoder
from pairs.model.suggestions import apply_profanity_penalty
from pairs.model.word_encoder import MASKED_LOGIT, softmax
from pairs.text.edits import compute_edit_distances

# `first` and `last` are the inclusive rows of the replaced tokens. An infinite `min_confidence` rejects the candidate.
_COLUMN_TYPES = {"first": int, "last": int, "correction": str, "confidence": float, "min_confidence": float}
CANDIDATE_SCHEMA = pl.Schema(_COLUMN_TYPES)
# At or above these context-free log odds, context selects the correction but cannot reject it. Chosen by hand.
_MIN_CERTAIN_ERROR_LOG_ODDS = 7.5


def generate_neural_candidates(
    tokens: pl.DataFrame,
    batch: EncodedBatch,
    encoder: SentenceEncoder,
    real_word_pairs: pl.DataFrame,
    thresholds: DecisionThresholds,
) -> pl.DataFrame:
    """Rows in `CANDIDATE_SCHEMA`. `real_word_pairs` has the `word` and `correction` of the mined real-word pairs."""
    language, word, is_valid = encoder.word_encoder.language, pl.col("word"), pl.col("is_valid")
    # The network would classify a valid word outside its lexicon as a misspelling.
    is_scorable = (batch.word_ids[tokens["row"]] >= 0) | ~language.lexical_features.is_trusted(tokens["word"])
    is_word = language.alphabet.is_in_script(word) & (word.str.len_chars() >= 2) & ~language.morphology.is_unit(word)
    is_suspected = ~is_valid | (pl.col("p_error") >= MIN_ERROR_PROBABILITY)
    tokens = tokens.filter(is_word, is_scorable, is_suspected, ~pl.col("is_acronym"))
    if tokens.is_empty():
        return CANDIDATE_SCHEMA.to_frame()
    tokens = _add_best_correction(tokens, batch, encoder)
    is_mined = pl.struct("word", "correction").is_in(real_word_pairs.to_struct().implode())
    is_near = pl.Series(compute_edit_distances(tokens["word"], tokens["correction"]) <= thresholds.max_near_distance)
    min_confidence = (
        pl.when(is_valid & is_mined).then(thresholds.min_mined_real_word_confidence)
        .when(pl.col("is_unpaired") | ~is_valid & (pl.col("p_error") < thresholds.min_error_probability)).then(np.inf)
        .when(is_valid & language.lexical_features.is_common(tokens["word"])).then(thresholds.min_real_word_confidence)
        .when(~is_valid & is_near).then(thresholds.min_near_confidence)
        .otherwise(thresholds.min_confidence)
    )  # fmt: skip
    columns = tokens.select("correction", "confidence", first="row", last="row", min_confidence=min_confidence)
    return columns.select(CANDIDATE_SCHEMA.names()).cast(CANDIDATE_SCHEMA)


def _add_best_correction(tokens: pl.DataFrame, batch: EncodedBatch, encoder: SentenceEncoder) -> pl.DataFrame:
    """Adds `correction` and its `confidence` (0 for an inflection or variant of the word), and updates `p_error`."""
    language, word, correction = encoder.word_encoder.language, pl.col("word"), pl.col("correction")
    scores, typed = encoder.score_in_context(batch, tokens["row"].to_numpy()), tokens["word"].to_numpy()
    options = encoder.word_encoder.lexicon.words[scores.word_ids]
    is_title_case = tokens["token"].str.contains(r"^\p{Lu}\p{Ll}").to_numpy()[:, None]
    changes_capital = is_title_case & (options.astype("U1") != typed.astype("U1")[:, None])
    pairs = pl.DataFrame({"word": typed.repeat(options.shape[1]).tolist(), "correction": options.ravel().tolist()})
    drops_prefix = pairs.select(language.morphology.is_prefix_dropped(word, correction)).to_numpy()
    logits = apply_profanity_penalty(scores, typed.tolist(), encoder.word_encoder)
    logits = logits + CHANNEL.changed_capital * changes_capital + MASKED_LOGIT * drops_prefix.reshape(options.shape)

    probabilities = softmax(np.column_stack([logits, scores.logits[:, -2:]]))[:, :-2]
    error_log_odds = batch.features[tokens["row"], 0] * LOGIT_SCALE
    is_certain_error = ~tokens["is_valid"].to_numpy() & (error_log_odds >= _MIN_CERTAIN_ERROR_LOG_ODDS)
    probabilities[is_certain_error] = softmax(logits[is_certain_error])
    best = pl.Series(options[np.arange(len(tokens)), probabilities.argmax(axis=1)].tolist())
    tokens = tokens.with_columns(correction=best, p_error=probabilities.sum(axis=1))
    # Evidence for another form of the same word is evidence for the word as typed.
    is_same_word = language.morphology.is_inflection(word, correction) | language.is_variant(word, correction)
    return tokens.with_columns(confidence=pl.lit(pl.Series(probabilities.max(axis=1))) * ~is_same_word)
