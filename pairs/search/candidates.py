"""Candidates for the tokens of a query, from the catalog's words and characters and from the network."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from heapq import nlargest

import numpy as np
from rapidfuzz.distance import OSA

from pairs.config.spelling import CHANNEL
from pairs.languages.characters import CharacterLanguage
from pairs.languages.lexicon import ZIPF_SCALE
from pairs.model.word_encoder import WordEncoder
from pairs.search.interpretations import add_priors, rank_interpretations
from pairs.search.vocabulary import CatalogVocabulary
from pairs.spelling.generators import Candidate, CandidateGenerator
from pairs.spelling.generators.lookup import PrefixGenerator, SingleEditGenerator
from pairs.spelling.generators.spacing import SpacingGenerator
from pairs.text.letters import MAX_WORD_LENGTH
from pairs.text.scripts import has_han
from pairs.text.segmentation import Words

# Chosen by hand.
_NEURAL_CANDIDATE_COUNT, _MAX_TWO_WORD_SPLIT_COUNT, _MAX_PARSE_COUNT = 16, 4, 4  # limits per token
_MAX_PLAUSIBLE_DISTANCE = 2  # edits; query words have fewer edits than the misspellings in the training data
_EXCESS_EDIT_PENALTY = 1.5  # nats per edit beyond `_MAX_PLAUSIBLE_DISTANCE`
_MIN_VALID_PART_LENGTH, _MIN_MISSPELLED_PART_LENGTH = 3, 4  # letters in the two parts of a concatenated token
_MAX_HAN_COUNT = 24  # candidates per typed character or syllable


class CatalogGenerator(CandidateGenerator):
    """Proposes only words of the catalog."""

    def __init__(self, vocabulary: CatalogVocabulary) -> None:
        self._vocabulary = vocabulary
        self._edits = SingleEditGenerator(vocabulary.word_counts.keys(), vocabulary.language.alphabet)
        self._prefixes = PrefixGenerator(vocabulary.words, vocabulary.word_counts)
        log_priors = (vocabulary.compute_zipfs(vocabulary.words) - 9) * math.log(10) + CHANNEL.deleted_space
        word_scores = dict(zip(vocabulary.words, log_priors.tolist(), strict=True))
        self.spacing = SpacingGenerator(word_scores, _MAX_TWO_WORD_SPLIT_COUNT)

    def generate_candidates(self, tokens: Sequence[str]) -> Iterator[Candidate]:
        vocabulary = self._vocabulary
        yield from self._edits.generate_candidates(tokens)
        yield from self._prefixes.generate_candidates([token * (token not in vocabulary) for token in tokens])
        for split in self.spacing.generate_splits(tokens):
            # Any token may be split into a bigram of the catalog (tshirt), and a rare token into any words.
            is_attested = len(split.words) == 2 and len(split.words[1]) > 1 and vocabulary.has_bigram(*split.words)
            if is_attested or (vocabulary.is_rare(tokens[split.start]) and min(map(len, split.words)) > 1):
                yield split
        for index, token in enumerate(tokens):
            for words in self._split_misspelled(token) if vocabulary.is_rare(token) else ():
                if vocabulary.has_bigram(*words):
                    yield Candidate(index, index + 1, words, CHANNEL.deleted_space + CHANNEL.single_edit)

    def _split_misspelled(self, token: str) -> Iterator[tuple[str, str]]:
        """Splits `token` into two catalog words, of which one needs a single edit: promaxx to pro max."""
        for length in range(_MIN_VALID_PART_LENGTH, len(token) - _MIN_MISSPELLED_PART_LENGTH + 1):
            if token[:length] in self._vocabulary.word_counts:
                yield from ((token[:length], word) for word in self._edits.find_neighbors(token[length:]))
            if token[-length:] in self._vocabulary.word_counts:
                yield from ((word, token[-length:]) for word in self._edits.find_neighbors(token[:-length]))


def rank_neural_candidates(
    tokens: Sequence[str], encoder: WordEncoder, vocabulary: CatalogVocabulary
) -> Iterator[Candidate]:
    """The network's candidates for each non-empty token, and the token itself. The weights include the prior.

    The network's probabilities are relative. They are scaled to sum to the token's best noisy-channel probability.
    """
    if not (indexes := [index for index, token in enumerate(tokens) if token]):
        return
    words = [tokens[index] for index in indexes]
    features = encoder.language.lexical_features.get_features(words)
    scores = encoder.score_candidates(words, _NEURAL_CANDIDATE_COUNT, features)
    all_logits = np.column_stack([scores.logits[:, :-2], np.logaddexp(*scores.logits[:, -2:].T)])  # last: as typed
    zipfs = features[:, 0] * ZIPF_SCALE  # 0 for a word without a general frequency
    for index, word_ids, logits, zipf in zip(indexes, scores.word_ids, all_logits, zipfs, strict=True):
        token, options = tokens[index], [word.replace("'", "") for word in encoder.lexicon.words[word_ids]]
        distances = np.array([OSA.distance(token, option) for option in options])
        logits[:-1] -= _EXCESS_EDIT_PENALTY * (distances - _MAX_PLAUSIBLE_DISTANCE).clip(min=0)
        best = logits[:-1].argmax()
        channel = CHANNEL.single_edit + CHANNEL.additional_edit * (distances[best] - 1) if distances[best] else 0
        name_score = CHANNEL.unknown_word + CHANNEL.unknown_word_letter * len(token)
        word_score = (zipf - 10) * math.log(10) if zipf else name_score  # a tenth of its general frequency
        log_total = max(vocabulary.score_word(options[best]) + channel, name_score, word_score)
        log_weights = logits - np.logaddexp.reduce(logits) + log_total
        for word, log_weight in zip([*options, token], log_weights.tolist(), strict=True):
            yield Candidate(index, index + 1, (word,), log_weight)


class CharacterGenerator(CandidateGenerator):
    def __init__(self, vocabulary: CatalogVocabulary, language: CharacterLanguage) -> None:
        self._vocabulary, self._language = vocabulary, language
        self._get_confusions, self._get_homophones = cache(self._find_confusions), cache(self._find_homophones)

    def generate_candidates(self, tokens: Sequence[str]) -> Iterator[Candidate]:
        for index, token in enumerate(tokens):
            if has_han(token):
                for character, log_weight in self._get_confusions(token):
                    yield Candidate(index, index + 1, (character,), log_weight)
            elif 0 < len(token) <= 2 * MAX_WORD_LENGTH and self._vocabulary.is_rare(token):
                parses = self._language.parse_syllables(token, len(token))
                convertible = [parse for parse in parses if all(map(self._get_homophones, parse))]
                for syllables in convertible[:_MAX_PARSE_COUNT]:
                    for words in self._convert_syllables(syllables):
                        yield Candidate(index, index + 1, words, CHANNEL.romanization)

    def _convert_syllables(self, syllables: Words) -> Iterator[Words]:
        """The likeliest characters, and alternatives for the first and last syllable, which context may favor."""
        model = self._vocabulary.language_model
        options = [
            Candidate(index, index + 1, (character,), 0)
            for index, syllable in enumerate(syllables)
            for character in self._get_homophones(syllable)
        ]
        ranked = rank_interpretations(list(syllables), add_priors(options, model), model)
        best = tuple(interpretations[0].words[0] for interpretations in ranked)
        yield from ((character, *best[1:]) for character in self._get_homophones(syllables[0]))
        yield from ((*best[:-1], character) for character in self._get_homophones(syllables[-1]))

    def _find_homophones(self, syllable: str) -> list[str]:
        characters = self._vocabulary.word_counts.keys() & self._language.get_syllable_characters(syllable)
        return nlargest(_MAX_HAN_COUNT, sorted(characters), key=self._vocabulary.score_word)

    def _find_confusions(self, typed: str) -> list[tuple[str, float]]:
        confusions = self._language.find_confusable_characters(typed).items()
        in_catalog = [confusion for confusion in confusions if confusion[0] in self._vocabulary.word_counts]
        return nlargest(_MAX_HAN_COUNT, in_catalog, key=lambda item: self._vocabulary.score_word(item[0]) + item[1])
