"""The losses and validation metrics of classifiers, for the head and the backbone. Constants were chosen by hand."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from pairs.model.word_encoder import MASKED_LOGIT
from pairs_trainers.phases.loop import get_device
from pairs_trainers.tasks.datasets import LabeledDataset

_INVERSE_TEMPERATURE = 3.0  # makes soft accuracy track accuracy; at 1, it would mostly reward confident checkpoints
_CATEGORY_LOSS_WEIGHT = 0.2  # multiplies a moderator's cross-entropy among the harmful labels
_MAX_FALSE_ALARM_RATE = 0.05


class ClassificationObjective:
    metric_name = "soft accuracy"  # the target's mean probability, from scaled logits; less noisy than accuracy
    dropout = 0.3  # the dropout rate of `ClassifierHead`

    def __init__(self, dataset: LabeledDataset) -> None:
        self._targets, self._harmless_index = torch.tensor(dataset.targets, device=get_device()), dataset.harmless_index

    def compute_loss(self, logits_NC: Tensor, rows: np.ndarray) -> Tensor:
        return cross_entropy(logits_NC, self._targets[rows], label_smoothing=0.1)

    def compute_metric(self, logits_NC: Tensor, rows: np.ndarray) -> float:
        return (_INVERSE_TEMPERATURE * logits_NC).softmax(1).gather(1, self._targets[rows, None]).mean().item()


class ModerationObjective(ClassificationObjective):
    """Binary plus category loss. No label smoothing, as a low false-alarm rate depends on ranking the top scores."""

    metric_name = f"mean recall up to {_MAX_FALSE_ALARM_RATE:.0%} false alarms"
    dropout = 0.5

    def compute_loss(self, logits_NC: Tensor, rows: np.ndarray) -> Tensor:
        harm_logits_NC, log_odds_N, is_harmful_N = self._split_logits(logits_NC, rows)
        category_loss_N = cross_entropy(harm_logits_NC, self._targets[rows], reduction="none") * is_harmful_N
        binary_loss = binary_cross_entropy_with_logits(log_odds_N, is_harmful_N.float())
        return binary_loss + _CATEGORY_LOSS_WEIGHT * category_loss_N.mean()

    def compute_metric(self, logits_NC: Tensor, rows: np.ndarray) -> float:
        _, log_odds_N, is_harmful_N = self._split_logits(logits_NC, rows)
        threshold_count = 1 + int(_MAX_FALSE_ALARM_RATE * (~is_harmful_N).sum())
        thresholds = log_odds_N[~is_harmful_N].sort(descending=True).values[:threshold_count]
        return (log_odds_N[is_harmful_N, None] > thresholds).float().mean().nan_to_num().item()

    def _split_logits(self, logits_NC: Tensor, rows: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
        """`logits_NC` with the harmless label masked, the log-odds of harm, and the mask of harmful `rows`."""
        assert self._harmless_index is not None
        harm_logits_NC = logits_NC.clone()
        harm_logits_NC[:, self._harmless_index] = MASKED_LOGIT
        log_odds_N = harm_logits_NC.logsumexp(1) - logits_NC[:, self._harmless_index]
        return harm_logits_NC, log_odds_N, self._targets[rows] != self._harmless_index


def create_objective(dataset: LabeledDataset) -> ClassificationObjective:
    return ClassificationObjective(dataset) if dataset.harmless_index is None else ModerationObjective(dataset)
