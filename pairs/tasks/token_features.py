"""The BiLSTM tagger's character, syllable and word id inputs, in training and at inference."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pairs.model import layout
from pairs.model.model import Model
from pairs.spelling.characters import symbols
from pairs.text import letters

PADDING_ID, UNKNOWN_ID = 0, 1
_AFFIX_LENGTH = 10  # characters kept at each end of a long token; chosen by hand


class TaggerBatch(NamedTuple):
    """N sentences of up to L tokens, and V types of up to M characters. The last four fields are network inputs."""

    token_indices: np.ndarray  # [N, L] padded with -1
    type_indices: np.ndarray  # [N, L] indexes of types (distinct tokens), padded with -1
    character_ids: np.ndarray  # [V, M]
    syllable_ids: np.ndarray  # [V, M] 0 for non-Han characters
    word_ids: np.ndarray  # [V]


class TokenFeaturizer:
    def __init__(self, characters: str, words: list[str], model: Model | None) -> None:
        """The vocabulary `characters` must be sorted, and the vocabulary `words` must be lowercase."""
        self.characters, self.words, self.syllable_ids = characters, words, get_syllable_ids(model)
        self._alphabet = np.array([0, *map(ord, characters)], np.uint32)  # code points, with 0 for padding
        self._word_ids = {word: word_id for word_id, word in enumerate(words, UNKNOWN_ID + 1)}

    def iter_batches(self, tokens: list[str], line_index: np.ndarray) -> Iterator[TaggerBatch]:
        types = {token: index for index, token in enumerate(dict.fromkeys(tokens))}
        type_of_token = np.fromiter(map(types.__getitem__, tokens), np.int64, len(tokens))
        truncated = [token[:_AFFIX_LENGTH] + token[_AFFIX_LENGTH:][-_AFFIX_LENGTH:] for token in types]
        code_points = letters.to_code_points(truncated)
        syllable_ids = self.syllable_ids[symbols.encode_words(truncated)]
        ranks = self._alphabet.searchsorted(code_points).clip(max=len(self._alphabet) - 1)
        is_known = self._alphabet[ranks] == code_points
        character_ids = np.where(code_points == 0, PADDING_ID, UNKNOWN_ID + ranks * is_known)
        word_ids = np.array([self._word_ids.get(token.lower(), UNKNOWN_ID) for token in types], np.int64)
        for _, token_indices in layout.bucket_lines(line_index):
            batch_types, inverse = np.unique(type_of_token[token_indices], return_inverse=True)
            width = max(1, letters.get_lengths(character_ids[batch_types]).max())
            type_features = character_ids[batch_types, :width], syllable_ids[batch_types, :width], word_ids[batch_types]
            yield TaggerBatch(token_indices, np.where(token_indices >= 0, inverse, -1), *type_features)


def get_syllable_ids(model: Model | None) -> np.ndarray:
    """[symbol] the syllable id of each symbol; all zeros unless `model` has a Han character encoder."""
    encoder = model and model.encoder.word_encoder.hanzi_encoder
    return encoder.vocabulary.ids[:, 1].astype(np.int64) if encoder else np.zeros(symbols.SYMBOL_COUNT, np.int64)
