"""Fits the ranker by distilling boosted trees and an ensemble of small networks into one network.

The teachers make different errors, so their mean is better than either, and the student runs quickly in NumPy.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import lightgbm
import numpy as np
import polars as pl
import torch
from torch import Tensor, nn
from torch.nn import functional

from pairs.languages import WORD_LANGUAGE
from pairs.scoring.ranker import MlpRanker, compute_ranker_features

# Chosen by hand.
_SYNTHETIC_WEIGHT = 0.025  # the trees' sample weight for an injected error; a labelled word has weight 1
_ENSEMBLE_SIZE = 4
_MASKED_LOGIT = -1e4


@dataclass(frozen=True)
class RankingDataset:
    """The candidates of each suspected misspelling, padded to the same candidate count."""

    features: Tensor  # [word, candidate, feature]
    mask: Tensor  # [word, candidate]
    is_correct: Tensor  # [word, candidate]
    group_ids: Tensor  # [word, candidate] one per log and error type, within which the injection rate is constant

    @classmethod
    def from_logs(cls, logs: Sequence[pl.DataFrame]) -> Self:
        """Each of `logs` has candidates joined with their labels."""
        rows = pl.concat(log.with_columns(log=pl.lit(index)) for index, log in enumerate(logs))
        columns = rows.select(
            word_index=pl.struct("log", "misspelled").rle_id(),
            candidate_index=pl.int_range(pl.len()).over("log", "misspelled"),
            is_correct=pl.col("corrections").list.contains(pl.col("correct")).fill_null(False),
            group_id=2 * pl.col("log") + (pl.col("source") == "joined"),
        )
        *indexes, is_correct, group_ids = (torch.tensor(column.cast(pl.Int64).to_numpy()) for column in columns)

        def pad_rows(values: Tensor) -> Tensor:
            shape = *(int(index.max()) + 1 for index in indexes), *values.shape[1:]
            return values.new_zeros(shape).index_put(tuple(indexes), values)

        matrix = np.concatenate([compute_ranker_features(log, WORD_LANGUAGE.morphology).to_numpy() for log in logs])
        mask = pad_rows(torch.ones_like(is_correct)) > 0
        return cls(pad_rows(torch.tensor(matrix)), mask, pad_rows(is_correct) > 0, pad_rows(group_ids))

    def __getitem__(self, indices: Tensor) -> Self:
        return type(self)(self.features[indices], self.mask[indices], self.is_correct[indices], self.group_ids[indices])

    def sample_batch(self, word_count: int) -> Self:
        return self[torch.randint(len(self.features), (word_count,))]

    def compute_logits(self, network: Callable[[Tensor], Tensor]) -> Tensor:
        """[word, candidate, output], with `_MASKED_LOGIT` for padding."""
        logits = network(self.features[self.mask])
        return logits.new_full((*self.mask.shape, logits.shape[1]), _MASKED_LOGIT).index_put((self.mask,), logits)


@dataclass(frozen=True)
class _Standardizer:
    mean: Tensor
    std: Tensor

    def __call__(self, features: Tensor, noise_std: float = 0) -> Tensor:
        return (features - self.mean) / self.std + noise_std * torch.randn_like(features)


def fit_ranker(labeled_logs: Sequence[pl.DataFrame], synthetic_logs: Sequence[pl.DataFrame]) -> MlpRanker:
    """In `synthetic_logs`, a null label marks a word of the original log, which may be valid or misspelled."""
    torch.manual_seed(0)
    labeled, synthetic = RankingDataset.from_logs(labeled_logs), RankingDataset.from_logs(synthetic_logs)
    features = synthetic.features[synthetic.mask]
    standardizer = _Standardizer(features.mean(0), features.std(0).clamp(min=0.4))
    logits = torch.stack([_fit_network_teacher(labeled, synthetic, standardizer) for _ in range(_ENSEMBLE_SIZE)])
    # The padded column 0 represents the word as typed.
    network_probabilities = functional.pad(logits.mean(0), (1, 0)).softmax(1)[:, 1:]
    probabilities = network_probabilities / 2 + _fit_tree_teacher(labeled, synthetic) / 2
    targets = functional.pad(probabilities, (1, 0))
    targets[:, 0] = (1 - probabilities.sum(1)).clamp(min=0)
    layers = _fit_student(synthetic, functional.normalize(targets, p=1), standardizer)
    return MlpRanker(compute_ranker_features(labeled_logs[0], WORD_LANGUAGE.morphology).columns, layers)


def _fit_tree_teacher(labeled: RankingDataset, synthetic: RankingDataset) -> Tensor:
    """Returns [word, candidate] probabilities for `synthetic`."""
    datasets = labeled, synthetic[synthetic.is_correct.any(1)]
    features = torch.cat([dataset.features[dataset.mask] for dataset in datasets]).numpy()
    labels = torch.cat([dataset.is_correct[dataset.mask] for dataset in datasets]).numpy()
    weights = np.repeat([1, _SYNTHETIC_WEIGHT], [int(dataset.mask.sum()) for dataset in datasets])
    settings = {"objective": "binary", "learning_rate": 0.05, "num_leaves": 20, "min_data_in_leaf": 30}
    settings |= {"feature_fraction": 0.3, "extra_trees": True, "deterministic": True, "verbose": -1}
    trees = lightgbm.train(settings, lightgbm.Dataset(features, labels, weight=weights), 500)
    predictions = synthetic.compute_logits(lambda rows: torch.tensor(trees.predict(rows.numpy()))[:, None].float())
    return predictions[..., 0].clamp(min=0)


def _fit_network_teacher(labeled: RankingDataset, synthetic: RankingDataset, standardizer: _Standardizer) -> Tensor:
    """Returns [word, candidate] logits for `synthetic`.

    The auxiliary task of separating injected errors from the log's original words has far more examples than the
    labels. The second output is the offset between the logits of injected and natural errors.
    """
    feature_count = labeled.features.shape[-1]
    mlp, skip = nn.Sequential(nn.Linear(feature_count, 32), nn.ReLU(), nn.Linear(32, 2)), nn.Linear(feature_count, 2)
    group_bias = nn.Parameter(torch.zeros(int(synthetic.group_ids.max()) + 1))

    def compute_outputs(batch: RankingDataset, noise_std: float = 0.1) -> Tensor:
        bias = torch.tensor([3, 0])
        return batch.compute_logits(lambda rows: mlp(inputs := standardizer(rows, noise_std)) + skip(inputs) - bias)

    def compute_loss() -> Tensor:
        batch = labeled.sample_batch(384)
        natural = compute_outputs(batch)[..., 0]
        label_loss = _compute_log_partition(natural) - _score_labels(natural, batch, default=0)
        batch = synthetic.sample_batch(512)
        natural, offset = compute_outputs(batch).unbind(-1)
        injected = natural + offset + 3 * group_bias[batch.group_ids]
        observed = _score_labels(injected, batch, default=_compute_log_partition(natural))
        auxiliary_loss = _compute_log_partition(torch.cat([natural, injected], 1)) - observed
        hidden_weight, output_weight = (layer.weight for layer in mlp if isinstance(layer, nn.Linear))
        l2_penalty = hidden_weight.square().sum() + output_weight.square().sum() + 0.3 * skip.weight.square().sum()
        offset_penalty = output_weight[1].square().sum() + skip.weight[1].square().sum()
        return label_loss.mean() + 2 * auxiliary_loss.mean() + 1e-3 * l2_penalty + 0.1 * offset_penalty

    _minimize_loss(compute_loss, [*mlp.parameters(), *skip.parameters(), group_bias], steps=600, learning_rate=0.02)
    return compute_outputs(synthetic, noise_std=0)[..., 0].detach()


def _fit_student(dataset: RankingDataset, targets: Tensor, standardizer: _Standardizer) -> list[np.ndarray]:
    """Returns `MlpRanker.layers`, with the standardization merged into the first layer."""
    feature_count = dataset.features.shape[-1]
    student = nn.Sequential(nn.Linear(feature_count, 96), nn.ReLU(), nn.Linear(96, 32), nn.ReLU(), nn.Linear(32, 1))

    def compute_loss() -> Tensor:
        word_indices = torch.randint(len(targets), (512,))
        logits = dataset[word_indices].compute_logits(lambda rows: student(standardizer(rows)))[..., 0]
        return functional.cross_entropy(functional.pad(logits, (1, 0)), targets[word_indices])

    _minimize_loss(compute_loss, student.parameters(), steps=3000, learning_rate=0.01)
    layers = [(layer.weight.data.T, layer.bias.data) for layer in student if isinstance(layer, nn.Linear)]
    weight, bias = layers[0]
    layers[0] = weight / standardizer.std[:, None], bias - (standardizer.mean / standardizer.std) @ weight
    return [torch.vstack(layer).numpy() for layer in layers]


def _minimize_loss(loss: Callable[[], Tensor], parameters: Iterable[Tensor], steps: int, learning_rate: float) -> None:
    optimizer = torch.optim.Adam(parameters, learning_rate)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    for _ in range(steps):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
        schedule.step()


def _compute_log_partition(logits: Tensor) -> Tensor:
    """[word] the log-sum-exp over the candidates and the word as typed, whose logit is 0."""
    return functional.softplus(logits.logsumexp(1))


def _score_labels(logits: Tensor, batch: RankingDataset, default: Tensor | float) -> Tensor:
    """[word] the log-sum-exp over the correct candidates, or `default` for a word that has none."""
    scores = logits.masked_fill(~batch.is_correct, _MASKED_LOGIT).logsumexp(1)
    return torch.where(batch.is_correct.any(1), scores, default)
