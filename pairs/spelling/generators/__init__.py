"""Candidate generators: each proposes replacements for spans of tokens."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from pairs.text.segmentation import Words


class Candidate(NamedTuple):
    """Replaces `tokens[start:end]` with `words`."""

    start: int
    end: int
    words: Words
    log_weight: float  # ln P(typed | words) from a generator, and then the score that a ranker assigns


class CandidateGenerator(Protocol):
    def generate_candidates(self, tokens: Sequence[str]) -> Iterable[Candidate]:
        """An empty string in `tokens` stands for a token that must not change."""


def deduplicate_candidates(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Keeps the highest `log_weight` of each span and replacement."""
    ascending = sorted(candidates, key=lambda candidate: candidate.log_weight)
    return list({candidate[:3]: candidate for candidate in ascending}.values())
