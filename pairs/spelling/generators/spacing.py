"""Candidates for a deleted space (gardenhose), an inserted space (key board) and a shifted space (brownl eather)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pairs.config.spelling import CHANNEL
from pairs.spelling.generators import Candidate, CandidateGenerator
from pairs.text.segmentation import segment_words

_MIN_SPLIT_LENGTH = 4  # a token with fewer letters is not split


@dataclass(frozen=True)
class SpacingGenerator(CandidateGenerator):
    log_weights: Mapping[str, float]  # the words that a candidate may contain, each with its log prior
    max_two_word_splits: int = 2  # per token

    def generate_candidates(self, tokens: Sequence[str]) -> Iterator[Candidate]:
        yield from self.generate_splits(tokens)
        yield from self.generate_joins(tokens, tokens[1:])
        yield from self.generate_shifts(tokens, tokens[1:])

    def generate_splits(self, tokens: Sequence[str]) -> Iterator[Candidate]:
        """Yields the splits of each token in descending order of prior probability."""
        for index, token in enumerate(tokens):
            if len(token) >= _MIN_SPLIT_LENGTH and (splits := segment_words(token, self.log_weights)):
                for words in splits[: self.max_two_word_splits + (len(splits[0]) > 2)]:
                    yield Candidate(index, index + 1, words, CHANNEL.deleted_space * (len(words) - 1))

    def generate_joins(self, left_tokens: Sequence[str], right_tokens: Sequence[str]) -> Iterator[Candidate]:
        """Joins each `left_tokens[index]` with `right_tokens[index]`. A candidate's `start` is `index`."""
        for index, (left, right) in enumerate(zip(left_tokens, right_tokens, strict=False)):
            if left + right in self.log_weights and left and right:
                yield Candidate(index, index + 2, (left + right,), CHANNEL.inserted_space)

    def generate_shifts(self, left_tokens: Sequence[str], right_tokens: Sequence[str]) -> Iterator[Candidate]:
        """Shifts the space between `left_tokens[index]` and `right_tokens[index]` by one letter either way."""
        for index, (left, right) in enumerate(zip(left_tokens, right_tokens, strict=False)):
            for words in ((left[:-1], left[-1:] + right), (left + right[:1], right[1:])):
                if words[0] in self.log_weights and words[1] in self.log_weights and left and right:
                    yield Candidate(index, index + 2, words, CHANNEL.shifted_space)
