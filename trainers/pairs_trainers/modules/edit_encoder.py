"""The edit encoder, which scores each candidate by a learned alignment with the typed word."""

from functools import reduce

import torch
from torch import Tensor, nn
from torch._higher_order_ops import scan
from torch.nn import functional

from pairs.config import NetworkConfig
from pairs.languages.lexicon import LEXICAL_FEATURE_COUNT
from pairs.model.word_encoder import DISTANCE_FEATURE_COUNT, LETTER_ENCODING_SIZE, WORD_ENCODING_SIZE
from pairs.text.edits import EditOp
from pairs_trainers.modules.characters import LETTER_SIZE, LetterEmbedding, SequenceConv, create_mlp

_HIDDEN_SIZE = 64
_ZIPF_CENTER = 4.0
_MAX_MATCH_SCORE = 15.0  # exp(15) ** 32 still fits in float64
# The scorer is trained without the retrieval scores, which overfit the training pairs, so the scorer and the
# retriever make different errors. These ensemble weights were chosen on held-out pairs.
_SCORER_WEIGHT, _RETRIEVAL_WEIGHT, _ZIPF_WEIGHT = 0.5, 0.75, -0.15
_DISTANCE_WEIGHTS = (0.5, 0, 0, -0.35, 0.5)  # in the order of `compute_distance_features`


class EditEncoder(nn.Module):
    """Encodes typed words and candidates independently, so inference encodes each lexicon word only once."""

    def __init__(self, letters: LetterEmbedding, config: NetworkConfig) -> None:
        super().__init__()
        self.letters = letters
        self.window = SequenceConv(LETTER_SIZE, config.edit_channels, 5)
        self.lstm = nn.LSTM(config.edit_channels, WORD_ENCODING_SIZE, batch_first=True)
        self.initial_state = nn.Parameter(torch.randn(2, 1, 1, WORD_ENCODING_SIZE) * 0.1)
        self.typed_projection = nn.Linear(config.edit_channels + WORD_ENCODING_SIZE, LETTER_ENCODING_SIZE - 1)
        self.candidate_projection = nn.Linear(config.edit_channels + WORD_ENCODING_SIZE, LETTER_ENCODING_SIZE - 1)

    def forward(self, ids_NL2: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """[N, L, LETTER_ENCODING_SIZE] letter encodings as a typed word and as a candidate, and the LSTM's last state.

        A letter encoding is a constant 1, the cost of leaving the letter unmatched, and a match vector. Padding is 0.
        """
        letters_NLC, mask_NL1 = self.letters(ids_NL2)
        window_NLC = self.window(letters_NLC).relu()
        length_N1 = mask_NL1.sum(1).clamp(min=1)
        initial_state = self.initial_state * length_N1.float().rsqrt()
        states_NLC, _ = self.lstm(window_NLC, (initial_state[0], initial_state[1]))
        hidden_NLC = torch.cat([window_NLC, states_NLC], -1)
        typed_NLC, candidate_NLC = (
            functional.pad(projection(hidden_NLC).float(), (1, 0), value=1.0) * mask_NL1
            for projection in (self.typed_projection, self.candidate_projection)
        )
        last_N1C = (length_N1 - 1)[..., None].expand(-1, -1, WORD_ENCODING_SIZE)
        return typed_NLC, candidate_NLC, states_NLC.gather(1, last_N1C)[:, 0]


class EditScorer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        input_size = 3 * WORD_ENCODING_SIZE + 2 + DISTANCE_FEATURE_COUNT
        self.comparison_mlp = create_mlp(input_size, _HIDDEN_SIZE, len(EditOp) + 1)  # the edit counts and a logit
        self.no_candidate = create_mlp(WORD_ENCODING_SIZE + LEXICAL_FEATURE_COUNT, _HIDDEN_SIZE, 2)
        self.distance_weights = nn.Parameter(torch.tensor([0, 0, 0.5, -1, 0.5]))  # near the trained values
        self.zipf_weight = nn.Parameter(torch.tensor(1.5))

    def forward(
        self,
        typed_NLC: Tensor,
        typed_NC: Tensor,
        lexical_NF: Tensor,
        candidate_NKMC: Tensor,
        candidate_NKC: Tensor,
        distances_NKF: Tensor,
        zipf_NK: Tensor,
        retrieval_NK: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """Logits [N, K + 2] and edit counts [N, K, op]. The last two classes are "valid as typed" and "gibberish"."""
        alignment_NK = _score_alignments(typed_NLC, candidate_NKMC)
        typed_NKC = typed_NC[:, None].expand_as(candidate_NKC)
        length_difference_NK = typed_NLC[..., 0].sum(1, keepdim=True) - candidate_NKMC[..., 0].sum(2)
        extras_NK2 = torch.stack([alignment_NK / 10, length_difference_NK / 2], -1)
        features = [typed_NKC, typed_NKC - candidate_NKC, typed_NKC * candidate_NKC, extras_NK2, distances_NKF]
        output_NKC = self.comparison_mlp(torch.cat(features, -1))
        prior_NK = (distances_NKF * self.distance_weights).sum(-1) + self.zipf_weight * (zipf_NK - _ZIPF_CENTER)
        logits_NK = alignment_NK + output_NKC[..., -1] + prior_NK
        if not self.training:  # reranks the candidates, and preserves their total probability
            ensemble_NK = _SCORER_WEIGHT * logits_NK + _RETRIEVAL_WEIGHT * retrieval_NK + _ZIPF_WEIGHT * zipf_NK
            ensemble_NK = ensemble_NK + (distances_NKF * distances_NKF.new_tensor(_DISTANCE_WEIGHTS)).sum(-1)
            logits_NK = ensemble_NK.log_softmax(-1) + logits_NK.logsumexp(-1, keepdim=True)
        no_candidate_N2 = 4 * self.no_candidate(torch.cat([typed_NC, lexical_NF], -1))
        return torch.cat([logits_NK, no_candidate_N2], -1).float(), functional.softplus(output_NKC[..., :-1].float())


def _score_alignments(typed_NLC: Tensor, candidate_NKMC: Tensor) -> Tensor:  # a negated soft edit distance
    """[N, K] ln of the summed weight of all alignments, minus the cost of leaving all letters unmatched. Y is K * M."""
    candidate_NCY = candidate_NKMC.flatten(1, 2).transpose(1, 2)
    with torch.autocast(typed_NLC.device.type, enabled=False):
        match_NLY = functional.pad(typed_NLC[..., 2:], (2, 0)) @ candidate_NCY
    weight_NLY = match_NLY.clamp(max=_MAX_MATCH_SCORE).exp() * typed_NLC[..., :1] * candidate_NCY[:, :1]
    weight_LNKM = weight_NLY.transpose(0, 1).unflatten(2, candidate_NKMC.shape[1:3])
    unmatched_NK = typed_NLC[..., 1].sum(1, keepdim=True) + candidate_NKMC[..., 1].sum(2)
    return _sum_alignment_weights(weight_LNKM).log().float() - unmatched_NK


def _sum_alignment_weights(weight_LNKM: Tensor) -> Tensor:
    """[N, K] the sum, over all monotonic alignments, of the product of the matched letters' weights."""
    weight_LXM = functional.pad(weight_LNKM, (0, 1)).flatten(1, 2).double()
    position_M = torch.arange(weight_LXM.shape[-1], device=weight_LXM.device)
    is_later_MM = (position_M[:, None] < position_M).double()

    def add_letter(total_XM: Tensor, weight_XM: Tensor) -> Tensor:
        """Extends `total_XM`, the sums for each prefix of the X = N * K candidates, by one typed letter."""
        return total_XM + (total_XM * weight_XM) @ is_later_MM

    total_XM = torch.ones_like(weight_LXM[0])
    if torch.compiler.is_exporting():  # a Python loop would be exported at the example's length
        total_XM, _ = scan(lambda total, weight: (add_letter(total, weight), []), total_XM, weight_LXM)
    else:
        total_XM = reduce(add_letter, weight_LXM.unbind(), total_XM)
    return total_XM[:, -1].unflatten(0, weight_LNKM.shape[1:3])
