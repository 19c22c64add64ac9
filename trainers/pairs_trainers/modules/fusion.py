"""Gated fusion: a typed word's vector, from its orthographic embedding and its candidates' semantic embeddings."""

import torch
from torch import Tensor, nn

from pairs.config import NetworkConfig
from pairs.text.edits import EditOp


class GatedFusion(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        size = config.dimensions
        self.to_semantic = nn.Linear(size, size, bias=False)  # maps an orthographic embedding to a semantic one
        self.from_edits = nn.Linear(len(EditOp), size, bias=False)
        self.gate = nn.Linear(size + len(EditOp) + 1, size)
        nn.init.eye_(self.to_semantic.weight)
        nn.init.zeros_(self.from_edits.weight)
        nn.init.constant_(self.gate.bias, 2)

    def forward(
        self, orthographic_ND: Tensor, logits_NJ: Tensor, edits_NKE: Tensor, candidates_NKD: Tensor, semantic_ND: Tensor
    ) -> Tensor:
        """Vectors [N, D], from the outputs of `SpellingEncoder` and `EditScorer`.

        `semantic_ND` is the typed word's semantic embedding, or zero if the word is not in the lexicon.
        """
        weights_N1K = logits_NJ[:, None, :-2].softmax(-1)  # without the classes "valid as typed" and "gibberish"
        p_error_N1 = logits_NJ.softmax(-1)[:, :-2].sum(-1, keepdim=True)
        mean_edits_NE = (weights_N1K @ edits_NKE)[:, 0]
        corrected_ND = (weights_N1K @ candidates_NKD)[:, 0] + self.from_edits(mean_edits_NE)
        # A valid word keeps its uncorrected vector for any gate output, so names stay distinct.
        gate_ND = p_error_N1 * self.gate(torch.cat([orthographic_ND, mean_edits_NE, p_error_N1], -1)).sigmoid()
        is_known_N1 = semantic_ND.abs().amax(-1, keepdim=True) > 0
        uncorrected_ND = torch.where(is_known_N1, semantic_ND, self.to_semantic(orthographic_ND))
        return gate_ND * corrected_ND + (1 - gate_ND) * uncorrected_ND
