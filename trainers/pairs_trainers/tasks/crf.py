"""A linear-chain conditional random field (CRF)."""

import numpy as np
import torch
from torch import Tensor, nn

from pairs.model import layout
from pairs.model.word_encoder import MASKED_LOGIT
from pairs.tasks.sentences import SentenceBatch
from pairs.tasks.tag_decoding import INNER_PREFIXES, compute_entity_f1, decode_tags, parse_tag
from pairs_trainers.tasks.datasets import TaggedDataset


class Crf(nn.Module):
    def __init__(self, dataset: TaggedDataset) -> None:
        """Forbids transitions from another entity type or the boundary to an inner tag, unless `dataset` has them."""
        super().__init__()
        self._labels, boundary_id = dataset.labels, len(dataset.labels)
        prefixes, entity_types = np.array([*map(parse_tag, dataset.labels), ("", "\0")]).T
        has_prefix = np.array([str(label) for label in (*dataset.labels, "")]) != entity_types
        is_forbidden = np.isin(prefixes, INNER_PREFIXES) & has_prefix & (entity_types[:, None] != entity_types)
        observed = np.concatenate([[boundary_id], *(np.append(tag_ids, boundary_id) for tag_ids in dataset.targets)])
        is_forbidden[observed[:-1], observed[1:]] = False
        self.is_forbidden = nn.Buffer(torch.tensor(is_forbidden), persistent=False)
        self.scores = nn.Parameter(torch.zeros(boundary_id + 1, boundary_id + 1))

    @property
    def transitions(self) -> Tensor:
        """[previous tag, tag] scores. The last row and column are the sentence boundary."""
        return self.scores.masked_fill(self.is_forbidden, MASKED_LOGIT)

    def forward(self, scores_TC: Tensor, line_index: np.ndarray, tag_ids: np.ndarray) -> Tensor:
        """The negative log-likelihood of `tag_ids`, divided by the token count. Tag index -1 is the boundary."""
        is_first, is_last = np.diff(line_index, prepend=-1) != 0, np.diff(line_index, append=-1) != 0
        transitions, previous_ids = self.transitions, np.where(is_first, -1, np.roll(tag_ids, 1))
        path_score = scores_TC[np.arange(len(tag_ids)), tag_ids].sum() + transitions[previous_ids, tag_ids].sum()
        path_score = path_score + transitions[tag_ids[is_last], -1].sum()
        buckets = layout.bucket_lines(line_index)
        log_partition = sum(_compute_log_partition(scores_TC, indices, transitions) for _, indices in buckets)
        return (log_partition - path_score) / len(tag_ids)

    def compute_f1(self, scores: np.ndarray, batch: SentenceBatch, expected_ids: np.ndarray) -> float:
        predicted_ids = decode_tags(scores, batch.line_index, self.transitions.detach().cpu().numpy())
        predicted, expected = ([self._labels[tag_id] for tag_id in ids] for ids in (predicted_ids, expected_ids))
        return compute_entity_f1(batch.split_by_row(predicted), batch.split_by_row(expected))


def _compute_log_partition(scores_TC: Tensor, token_indices: np.ndarray, transitions: Tensor) -> Tensor:
    """The sum of the sentences' log partition functions. `token_indices` is [N, L], padded with -1."""
    first_scores_NC, *later_scores = scores_TC[token_indices.T].unbind()
    alphas, inner_transitions = [first_scores_NC + transitions[-1, :-1]], transitions[:-1, :-1]
    for scores_NC in later_scores:
        alphas.append((alphas[-1][:, :, None] + inner_transitions).logsumexp(1) + scores_NC)
    final_alphas_NC = torch.stack(alphas)[(token_indices >= 0).sum(axis=1) - 1, np.arange(len(token_indices))]
    return (final_alphas_NC + transitions[:-1, -1]).logsumexp(1).sum()
