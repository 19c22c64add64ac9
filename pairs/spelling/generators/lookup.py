"""Generators that look variations of a token up in a word list, and need no index of their own."""

import heapq
from bisect import bisect_left
from collections.abc import Container, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass

from pairs.config.spelling import CHANNEL
from pairs.spelling.generators import Candidate, CandidateGenerator
from pairs.text.letters import Alphabet
from pairs.text.tokens import DIGIT_LETTERS


@dataclass(frozen=True)
class KnownPairGenerator(CandidateGenerator):
    corrections: Mapping[str, str]  # keyed by misspelling; a key or a value may have several words

    def generate_candidates(self, tokens: Sequence[str]) -> Iterator[Candidate]:
        """Matches misspellings of one or two tokens."""
        for start in range(len(tokens)):
            for end in range(start + 1, min(start + 2, len(tokens)) + 1):
                if correction := self.corrections.get(" ".join(tokens[start:end])):
                    yield Candidate(start, end, tuple(correction.split()), CHANNEL.known_pair)


@dataclass(frozen=True)
class SingleEditGenerator(CandidateGenerator):
    words: Set[str]
    alphabet: Alphabet

    def generate_candidates(self, tokens: Sequence[str]) -> Iterator[Candidate]:
        for index, token in enumerate(tokens):
            for word in self.find_neighbors(token) if token else ():
                yield Candidate(index, index + 1, (word,), CHANNEL.single_edit)

    def find_neighbors(self, token: str) -> list[str]:
        """The `words` at edit distance 1 from `token`."""
        splits, letters = [(token[:index], token[index:]) for index in range(len(token) + 1)], self.alphabet.letters
        variants = [head + letter + rest for head, tail in splits for rest in (tail, tail[1:]) for letter in letters]
        variants += [head + rest for head, tail in splits for rest in (tail[1:], tail[1::-1] + tail[2:])]
        return sorted((self.words & set(variants)) - {token})


@dataclass(frozen=True)
class PrefixGenerator(CandidateGenerator):
    """Completes a truncated word, such as `refrig`, with the most frequent words that start with it."""

    sorted_words: Sequence[str]
    counts: Mapping[str, int]
    min_prefix_length: int = 4
    max_completions: int = 3

    def generate_candidates(self, tokens: Sequence[str]) -> Iterator[Candidate]:
        for index, token in enumerate(tokens):
            if len(token) >= self.min_prefix_length:
                start, end = (bisect_left(self.sorted_words, token + suffix) for suffix in ("", "\U0010ffff"))
                for word in heapq.nlargest(self.max_completions, self.sorted_words[start:end], self.counts.__getitem__):
                    yield Candidate(index, index + 1, (word,), CHANNEL.truncation)


@dataclass(frozen=True)
class HomoglyphGenerator(CandidateGenerator):
    """Replaces digits and letters of other scripts with the letters that they resemble, as in `passw0rd`."""

    words: Container[str]
    alphabet: Alphabet
    min_letter_count: int = 4  # a token with fewer letters is more likely a code

    def generate_candidates(self, tokens: Sequence[str]) -> Iterator[Candidate]:
        digit_maps = ({digit: letters[choice] for digit, letters in DIGIT_LETTERS.items()} for choice in (0, -1))
        tables = [str.maketrans({**self.alphabet.homoglyphs, **digit_map}) for digit_map in digit_maps]
        for index, token in enumerate(tokens):
            for word in sorted({token.translate(table) for table in tables} - {token}):
                if word in self.words and sum(map(str.isalpha, token)) >= self.min_letter_count:
                    yield Candidate(index, index + 1, (word,), CHANNEL.homoglyph)
