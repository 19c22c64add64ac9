"""A candidate's features, and the multilayer perceptron that maps them to log odds against the word as typed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from polars import col
from safetensors import safe_open
from safetensors.numpy import save

from pairs.languages.morphology import Morphology

WEIGHTS_PATH = Path(__file__).with_name("ranker.safetensors")  # written by benchmarks/fitting/scorer.py
_BATCH_SIZE = 8192  # rows per batch, so that the activations fit in the CPU cache


def compute_ranker_features(candidates: pl.DataFrame, morphology: Morphology) -> pl.DataFrame:
    """One row per candidate. `baseline_log_odds` is the noisy channel's estimate, which the ranker refines."""
    typed, correct, channel = col("misspelled"), col("correct"), col("channel")
    is_joined, length = col("source") == "joined", col("length").clip(upper_bound=14).cast(pl.Float32)
    has_same_key = (col("phonetic_key_distance") == 0) & ~is_joined
    context_score = 0.6 * (col("left_pmi") + col("right_pmi")) + 0.3 * col("topic_pmi") + col("internal_pmi")
    phonetic_channel = pl.when(has_same_key).then(-3 + 0.35 * channel).otherwise(-99)  # -99 stands for ln 0
    error_score = pl.max_horizontal(channel, phonetic_channel) + col("correction_log_prior") + context_score
    log_excess = col("support").log() - col("correction_log_prior") - channel - col("corpus_size").log()
    general_log_excess = (col("zipf") - col("correction_zipf")) * 2.3 - channel  # 2.3 = ln 10: zipf to nats
    # An omitted apostrophe is too common to count as an additional edit.
    omits_apostrophe = correct.str.contains("'") & ~typed.str.contains("'") & (col("distance") > 1)
    edit_count = col("distance").cast(pl.Int8) - omits_apostrophe
    features = [
        (error_score - col("log_likelihood") * (col("length") + 1)).clip(-20, 20).alias("baseline_log_odds"),
        (error_score - error_score.max().over(typed)).clip(lower_bound=-12).alias("margin_to_best"),
        col("posterior"),
        col("support").clip(upper_bound=8).log(),
        log_excess.clip(-4, 16).alias("log_excess_count"),
        (general_log_excess.clip(-6, 10) * (col("zipf") > 0)).alias("general_log_excess_count"),
        col("correction_trusted"),
        has_same_key.alias("has_same_phonetic_key"),
        col("phonetic_key_distance").clip(upper_bound=3) * ~is_joined,
        (channel / length).clip(lower_bound=-3).alias("channel_per_letter"),
        (col("distance") * is_joined).alias("deleted_space_count"),
        # The typed word and its occurrences
        col("zipf"),
        (col("zipf") == 0).alias("is_unlisted"),
        col("known", "trusted", "has_phonemes", "foreign"),
        length.log(),
        col("log_likelihood").clip(lower_bound=-6),
        col("min_log_likelihood").clip(lower_bound=-14),
        col("stem_zipf", "capitalized_fraction", "uppercase_fraction", "attached_fraction"),
        col("foreign_context", "unknown_context"),
        col("left_rare_word_pmi", "right_rare_word_pmi").clip(-4, 4),
        # The edits
        channel.clip(lower_bound=-25),
        ((edit_count > 1) & ~is_joined).alias("has_multiple_edits"),
        (edit_count.clip(upper_bound=4) / length).alias("edits_per_letter"),
        col("inserts", "deletes", "replaces", "swaps") > 0,
        (typed.str.head(1) != correct.str.head(1)).alias("changes_first_letter"),
        (typed.str.tail(1) != correct.str.tail(1)).alias("changes_last_letter"),
        (typed.str.replace("'", "") == correct.str.replace("'", "")).alias("changes_only_apostrophe"),
        (morphology.stem_word(typed) == morphology.stem_word(correct)).alias("has_same_stem"),
        col("phonetic_distance") * ~is_joined,
        ((col("phonetic_distance") == 0) & ~is_joined).alias("is_homophone"),
        col("reformulation_count").clip(upper_bound=2),
        # The correction
        col("correction_log_prior").clip(lower_bound=-28),
        ((col("correction_support") + 0.3) / col("support")).log().clip(-3, 6).alias("log_support_ratio"),
        (col("correction_support") == 0).alias("is_correction_unseen"),
        col("correction_zipf"),
        (col("correction_zipf") - col("zipf")).clip(upper_bound=4).alias("zipf_gain"),
        col("correction_known"),
        ((col("correction_log_likelihood") - col("log_likelihood")).clip(-2, 4) * ~is_joined).alias("likelihood_gain"),
        col("left_pmi", "right_pmi").clip(-5, 8),
        col("topic_pmi").clip(-4, 10),
        col("left_attested", "right_attested"),
        # A correction of several words
        is_joined.alias("is_joined"),
        (col("correction_length").clip(upper_bound=5) * is_joined).alias("min_word_length"),
        col("internal_pmi").clip(-5, 9),
        (col("internal_bigram_count") / col("occurrence_count")).log1p().clip(upper_bound=4).alias("log_bigram_ratio"),
    ]
    return candidates.lazy().select(features).cast(pl.Float32).collect()


@dataclass(frozen=True)
class MlpRanker:
    feature_names: list[str]  # in the order of the first layer's inputs
    layers: list[np.ndarray]  # each has the shape [input_size + 1, output_size], and its last row is the bias

    @classmethod
    def load(cls, path: Path = WEIGHTS_PATH) -> Self:
        with safe_open(path, "np") as file:
            return cls(file.metadata()["columns"].split(), [file.get_tensor(name) for name in sorted(file.keys())])

    def save(self, path: Path = WEIGHTS_PATH) -> None:
        tensors = {str(index): np.ascontiguousarray(layer) for index, layer in enumerate(self.layers)}
        path.write_bytes(save(tensors, {"columns": " ".join(self.feature_names)}))

    def compute_log_odds(self, features: pl.DataFrame) -> np.ndarray:
        matrix, log_odds = features.select(self.feature_names).to_numpy(), []
        for activations in np.split(matrix, range(_BATCH_SIZE, len(matrix), _BATCH_SIZE)):
            for layer in self.layers[:-1]:
                activations = np.maximum(activations @ layer[:-1] + layer[-1], 0)
            log_odds.append(activations @ self.layers[-1][:-1, 0] + self.layers[-1][-1, 0])
        return np.concatenate(log_odds)
