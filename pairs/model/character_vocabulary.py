"""Encodes words as the network's input: a character id and a phoneme id for each position."""

import shutil
from pathlib import Path
from string import digits
from typing import Self

import numpy as np

from pairs.languages.alphabetic import AlphabeticLanguage
from pairs.spelling.phonetics import PhonemeRules
from pairs.text import letters

PADDING_ID, UNKNOWN_ID = 0, 1
_PHONEME_RULES_FILE = "letter_sounds.parquet"
_MIN_CHARACTER_COUNT = 5  # occurrences that suffice to train a character's embedding; chosen by hand


class CharacterVocabulary:
    def __init__(self, characters: str, transcriber: PhonemeRules) -> None:
        self.characters, self.transcriber = characters, transcriber
        self._ids = np.full(ord(max(characters)) + 2, UNKNOWN_ID, np.int32)  # the last entry is for higher code points
        self._ids[[0, *map(ord, characters)]] = [PADDING_ID, *range(UNKNOWN_ID + 1, len(self))]

    @classmethod
    def from_words(cls, words: letters.Strings, transcriber: PhonemeRules) -> Self:
        """Includes the alphabet, the digits, and any other character that is frequent in `words`."""
        code_points, counts = np.unique(letters.to_code_points(words), return_counts=True)
        characters = {*map(chr, code_points[counts >= _MIN_CHARACTER_COUNT]), *transcriber.alphabet.symbols, *digits}
        return cls("".join(sorted(characters - {"\0"})), transcriber)

    @classmethod
    def load(cls, model_directory: Path, characters: str, language: AlphabeticLanguage) -> Self:
        return cls(characters, PhonemeRules(language.alphabet, model_directory / _PHONEME_RULES_FILE))

    def save(self, model_directory: Path) -> None:
        shutil.copyfile(self.transcriber.path, model_directory / _PHONEME_RULES_FILE)

    def __len__(self) -> int:
        return UNKNOWN_ID + 1 + len(self.characters)

    def encode_code_points(self, code_points: np.ndarray) -> np.ndarray:
        """[word, position, 2] the character id and the phoneme id for [word, position] `code_points`."""
        return np.stack([self._ids.take(code_points, mode="clip"), self.transcriber.predict_ids(code_points)], axis=-1)

    def decode_phonemes(self, ids: np.ndarray) -> list[str]:
        """The predicted phonemes of each word in `ids`, which come from `encode_code_points`."""
        return ["".join([self.transcriber.outputs[phoneme] for phoneme in word]) for word in ids[..., 1].tolist()]
