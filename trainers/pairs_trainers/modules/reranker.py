"""Reranks a token's candidates, and the token as typed, by their context."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pairs.model.context_features import CANDIDATE_FEATURE_COUNT, TOKEN_FEATURE_COUNT
from pairs.model.word_encoder import MASKED_LOGIT
from pairs.text.edits import EditOp
from pairs_trainers.modules.characters import create_mlp

_HIDDEN_SIZE = 64
# These three constants were chosen by hand.
_TOPIC_SCALE = 8.0  # converts a cosine similarity to a logit
_MAX_LOGIT = 12.0
_MAX_CONTEXT_SCORE = 4.0  # caps the detector's context logit, which is overconfident on logs of a narrow domain


class ContextReranker(nn.Module):
    """At initialization, the reranker combines the `EditScorer` logits and the general bigram model."""

    def __init__(self) -> None:
        super().__init__()
        self.feature_weights = nn.Parameter(torch.tensor([0.6, 0.6, 0, 0, 0.5, 0.0]))
        self.margin_weight = nn.Parameter(torch.tensor(0.4))  # the weight of the best candidate's margin
        input_size = 2 * (CANDIDATE_FEATURE_COUNT + 2) + len(EditOp) + TOKEN_FEATURE_COUNT + 3
        self.adjustment_mlp = create_mlp(input_size, _HIDDEN_SIZE, 1, zero_output=True)

    def forward(
        self,
        logits_NJ: Tensor,
        edits_NKE: Tensor,
        features_NOF: Tensor,
        semantic_NOD: Tensor,
        token_NF: Tensor,
        error_logit_N: Tensor,
        predicted_ND: Tensor,
        topic_ND: Tensor,
    ) -> Tensor:
        """`logits_NJ` adjusted for the context. Axis O has the K candidates, then the token as typed.

        `topic_ND` is the sum of the vectors of the line's other tokens.
        """
        is_typed_NK, logits_NK = features_NOF[:, :-1, -1] > 0, logits_NJ[:, :-2]
        features_NOF = torch.cat([features_NOF, _score_context(semantic_NOD, predicted_ND, topic_ND)], -1)
        candidates_NKF, typed_N1F = features_NOF[:, :-1], features_NOF[:, -1:]
        log_probability_NK = (logits_NK + 3 * MASKED_LOGIT * is_typed_NK).log_softmax(-1)
        margin_NK = _compute_margins(logits_NK, is_typed_NK) * token_NF[:, 1:2]  # column 1 is 1 for a lexicon word

        token_N1F = torch.cat([typed_N1F / 2, token_NF[:, None], error_logit_N[:, None, None] / 4], -1)
        scores_NK2 = torch.stack([log_probability_NK, margin_NK], -1).clamp(-_MAX_LOGIT, _MAX_LOGIT) / 4
        inputs = [candidates_NKF / 2, edits_NKE, scores_NK2, token_N1F.expand(-1, logits_NK.shape[1], -1)]
        adjustment_NK = self.adjustment_mlp(torch.cat(inputs, -1))[..., 0]
        gain_NK = ((candidates_NKF - typed_N1F) * self.feature_weights).sum(-1) + 2 * adjustment_NK.float()
        gain_NK = gain_NK + self.margin_weight * margin_NK.masked_fill(is_typed_NK, -_MAX_LOGIT).amax(1, keepdim=True)

        is_masked_NK = (logits_NK.amax(1, keepdim=True) == MASKED_LOGIT) | is_typed_NK  # all masked: not scored
        reranked_NK = (log_probability_NK + gain_NK + error_logit_N[:, None]).masked_fill(is_masked_NK, MASKED_LOGIT)
        return functional.pad(functional.pad(reranked_NK, (0, 1)), (0, 1), value=MASKED_LOGIT)  # as typed; gibberish


def _score_context(semantic_NOD: Tensor, predicted_ND: Tensor, topic_ND: Tensor) -> Tensor:
    """[N, O, 2] each embedding's similarity to the detector's prediction, and to the line's topic."""
    unit_NOD = functional.normalize(semantic_NOD, dim=-1)
    local_NO1 = _MAX_CONTEXT_SCORE * ((unit_NOD @ predicted_ND[..., None]).float() / _MAX_CONTEXT_SCORE).tanh()
    topic_NO1 = _TOPIC_SCALE * (unit_NOD @ functional.normalize(topic_ND, dim=-1, eps=0.1)[..., None]).float()
    return torch.cat([local_NO1, topic_NO1], -1)


def _compute_margins(logits_NK: Tensor, is_typed_NK: Tensor) -> Tensor:
    """[N, K] each logit minus the typed word's (or the row's minimum, if it is no candidate), within ±`_MAX_LOGIT`."""
    typed_logit_N1 = torch.where(is_typed_NK, logits_NK, logits_NK.amin(1, keepdim=True)).amax(1, keepdim=True)
    return (logits_NK - typed_logit_N1).clamp(-_MAX_LOGIT, _MAX_LOGIT)
