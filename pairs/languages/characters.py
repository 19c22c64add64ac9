"""The base class of languages that are written with Han characters."""

from pathlib import Path

import numpy as np
import polars as pl

from pairs.config.spelling import CHANNEL
from pairs.languages.base import Language
from pairs.spelling.characters import symbols
from pairs.spelling.characters.resources import CharacterResources


class CharacterLanguage(Language, CharacterResources):
    error_type_names: dict[str, str]  # the report's label for each `source` of a pair

    def select_texts(self, texts: pl.Series) -> pl.Series:
        return texts.to_frame("text").filter(self.is_used_in(pl.col("text")))["text"]

    def find_confusable_characters(self, character: str) -> dict[str, float]:
        """ln P(`character` | intended) by intended character, including `CHANNEL.character_substitution`."""
        typed, groups = symbols.encode_characters([character])[0], self.get_contrast_groups()
        confusions = self.load_confusions()
        start, end = confusions["typed"].to_numpy().searchsorted([typed, typed + 1])
        intended, probabilities = (confusions[name][start:end].to_numpy() for name in ("intended", "probability"))
        is_allowed = (groups[intended] != groups[typed]) | (groups[typed] == 0)
        scores = CHANNEL.character_substitution + np.log(probabilities[is_allowed], dtype=float)
        return dict(zip(symbols.decode_rows(intended[is_allowed, None]), scores.tolist(), strict=True))


def has_character_model(directory: Path) -> bool:
    return (directory / "judge.safetensors").exists()  # the ranker's weights
