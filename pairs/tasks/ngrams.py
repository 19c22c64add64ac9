"""A linear classifier for Han text, on character and syllable unigrams and bigrams and on the sentence embedding.

With a few thousand training rows it is more accurate than the neural head, and their errors differ.
"""

from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from safetensors.numpy import load_file, save

from pairs.model.model import Model
from pairs.spelling.characters import symbols
from pairs.tasks.token_features import get_syllable_ids
from pairs.text import letters
from pairs.text.lookups import find_sorted_keys

_FILE_NAME = "ngrams.safetensors"
_TENSOR_KEYS = ("keys", "rarity", "by_gram", "by_meaning", "bias")  # in the order of `NgramClassifier`'s fields
_CODE_POINT_BITS = 21
_SYLLABLE_OFFSET = 0x110000  # added to syllable ids, so that they do not collide with code points
_HEAD_WEIGHT, _MARGIN_WEIGHT = 0.35, 3.5  # the coefficients in `combine_logits`; chosen by hand


def extract_ngram_keys(texts: list[str], model: Model) -> tuple[np.ndarray, np.ndarray]:
    """The text index and key of each n-gram. A key's lowest bit is its channel: 0 for characters, 1 for syllables."""
    lowercase = [text.lower() for text in texts]
    joined, text_index = ["".join(lowercase) + " "], np.arange(len(texts)).repeat([len(text) for text in lowercase])
    code_points = letters.to_code_points(joined)[0, :-1].astype(np.int64)
    syllables = get_syllable_ids(model)[symbols.encode_words(joined)[0, :-1]]
    is_same_text, keys = text_index[:-1] == text_index[1:], []
    for channel, ids in enumerate((code_points, np.where(syllables > 0, _SYLLABLE_OFFSET + syllables, code_points))):
        keys += [2 * ids + channel, 2 * (ids[:-1] << _CODE_POINT_BITS | ids[1:])[is_same_text] + channel]
    return np.tile(np.append(text_index, text_index[1:][is_same_text]), 2), np.concatenate(keys)


def compute_tf_idf(texts: list[str], model: Model, keys: np.ndarray, idf: np.ndarray) -> tuple[np.ndarray, ...]:
    """The rows, columns and values of a sparse [text, key] matrix, L2-normalized per text and channel."""
    rows, text_keys = extract_ngram_keys(texts, model)
    columns, is_known = find_sorted_keys(keys, text_keys)
    flat_indices, term_counts = np.unique((rows * len(keys) + columns)[is_known], return_counts=True)
    rows, columns = np.divmod(flat_indices, len(keys))
    values, groups = (1 + np.log(term_counts)) * idf[columns], 2 * rows + keys[columns] % 2
    return rows, columns, values / np.sqrt(np.bincount(groups, values**2))[groups]


class NgramClassifier(NamedTuple):
    keys: np.ndarray  # [n-gram] sorted
    idf: np.ndarray  # [n-gram]
    ngram_weights: np.ndarray  # [n-gram, label]
    embedding_weights: np.ndarray  # [embedding dimension, label]
    bias: np.ndarray  # [label]

    @classmethod
    def load(cls, directory: Path) -> Self | None:
        path = directory / _FILE_NAME
        return cls(*map(load_file(path).__getitem__, _TENSOR_KEYS)) if path.exists() else None

    def save(self, directory: Path) -> None:
        tensors = {key: np.ascontiguousarray(array) for key, array in zip(_TENSOR_KEYS, self, strict=True)}
        (directory / _FILE_NAME).write_bytes(save(tensors))

    def combine_logits(self, head_logits: np.ndarray, texts: list[str], model: Model) -> np.ndarray:
        """[text, label] the weighted sum of `head_logits` and this classifier's margins."""
        rows, columns, values = compute_tf_idf(texts, model, self.keys, self.idf)
        margins = model.embed(texts) @ self.embedding_weights + self.bias
        nonempty_rows, starts = np.unique(rows, return_index=True)
        margins[nonempty_rows] += np.add.reduceat(values[:, None] * self.ngram_weights[columns], starts)
        return _HEAD_WEIGHT * head_logits + _MARGIN_WEIGHT * margins
