"""The log odds that an edit is correct: the noisy channel's log odds, plus the residual of an MLP trained on the logs.

The log odds assume an error in half of all clauses, as in training. `estimate_error_priors` estimates the actual rate.
"""

from typing import NamedTuple, Self

import numpy as np

from pairs.spelling.characters import features as layout

TRAINING_BATCH_SIZE = 256  # clauses; training needs more than one batch


class RankerParameters(NamedTuple):  # chosen by hand
    segmentation_weight: float = 0.3
    log_error_rate: float = -3.0  # per character
    logit_bias: float = 0.4  # offsets the real errors in the clauses that training treats as clean
    hidden_size: int = 64
    epoch_count: int = 8
    learning_rate: float = 0.01
    shrinkage_count: int = 2000  # the number of training clauses at which the residual has half its weight


_PARAMETERS = RankerParameters()


def compute_channel_log_odds(features: np.ndarray) -> np.ndarray:
    ngram_gain, segmentation_gain = features[:, layout.NGRAM_COLUMN], features[:, layout.SEGMENTATION_COLUMN]
    gain = layout.NGRAM_WEIGHT * ngram_gain + _PARAMETERS.segmentation_weight * segmentation_gain
    return gain + features[:, layout.CHANNEL_COLUMN] + _PARAMETERS.log_error_rate


class TrainingExamples(NamedTuple):  # the edits of shuffled clauses
    clause_index: np.ndarray  # [edit] ascending
    features: np.ndarray  # [edit, FEATURE_COUNT]
    labels: np.ndarray  # [edit] whether the edit reverts an injected error


class CharacterRanker(NamedTuple):  # the field names are stored as tensor keys
    hidden: np.ndarray  # [FEATURE_COUNT, hidden_size]
    bias: np.ndarray  # [hidden_size]
    output: np.ndarray  # [hidden_size]

    def compute_log_odds(self, features: np.ndarray) -> np.ndarray:
        residual = np.maximum(features @ self.hidden + self.bias, 0) @ self.output
        return compute_channel_log_odds(features) + residual + _PARAMETERS.logit_bias

    @classmethod
    def create_untrained(cls) -> Self:
        return cls(np.zeros((layout.FEATURE_COUNT, 1), np.float32), np.zeros(1, np.float32), np.zeros(1, np.float32))

    @classmethod
    def fit(cls, examples: TrainingExamples, rng: np.random.Generator) -> Self:
        """Trains with Adam. A clause's edits compete in one softmax with the unedited clause."""
        _, offsets, clause = np.unique(examples.clause_index, return_index=True, return_inverse=True)
        if (clause_count := len(offsets)) <= TRAINING_BATCH_SIZE:
            return cls.create_untrained()
        features, size = examples.features, _PARAMETERS.hidden_size
        mean, scale, channel = features.mean(axis=0), features.std(axis=0) + 0.1, compute_channel_log_odds(features)
        hidden = rng.normal(0, layout.FEATURE_COUNT**-0.5, (layout.FEATURE_COUNT, size)).astype(np.float32)
        weights = [hidden, np.zeros(size, np.float32), np.zeros(size, np.float32)]
        moments = [np.zeros((2, *weight.shape), np.float32) for weight in weights]
        step_count = _PARAMETERS.epoch_count * clause_count // TRAINING_BATCH_SIZE
        for step, start in enumerate(rng.integers(clause_count - TRAINING_BATCH_SIZE, size=step_count), 1):
            rows = slice(offsets[start], offsets[start + TRAINING_BATCH_SIZE])
            batch = TrainingExamples(clause[rows] - start, (features[rows] - mean) / scale, examples.labels[rows])
            gradients = _compute_gradients(weights, batch, channel[rows])
            learning_rate = _PARAMETERS.learning_rate * (1 - step / step_count)
            for weight, gradient, (momentum, variance) in zip(weights, gradients, moments, strict=True):
                momentum += 0.1 * (gradient - momentum)
                variance += 0.01 * (gradient**2 - variance)
                weight -= learning_rate * momentum / (np.sqrt(variance / (1 - 0.99**step)) + 1e-6)
        hidden, bias, output = weights
        shrinkage = clause_count / (clause_count + _PARAMETERS.shrinkage_count)
        return cls(hidden / scale[:, None], bias - (mean / scale) @ hidden, shrinkage * output)


def _compute_gradients(weights: list[np.ndarray], batch: TrainingExamples, channel: np.ndarray) -> list[np.ndarray]:
    def sum_by_clause(values: np.ndarray) -> np.ndarray:
        return np.bincount(batch.clause_index, values)[batch.clause_index]

    hidden, bias, output = weights
    activations = np.maximum(batch.features @ hidden + bias, 0)
    odds = np.exp((channel + activations @ output).clip(-40, 40))
    target = odds * batch.labels / sum_by_clause(odds * batch.labels).clip(min=1e-30)
    logit_gradient = ((odds / (1 + sum_by_clause(odds)) - target) / TRAINING_BATCH_SIZE).astype(np.float32)
    hidden_gradient = np.outer(logit_gradient, output) * (activations > 0)
    return [batch.features.T @ hidden_gradient, hidden_gradient.sum(axis=0), logit_gradient @ activations]
