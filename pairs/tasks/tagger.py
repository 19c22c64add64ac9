"""Sequence tagging: one tag per input token."""

from collections.abc import Iterable, Sequence
from itertools import batched
from pathlib import Path

import numpy as np

from pairs.errors import PairsError
from pairs.model.graphs import OnnxGraphLoader
from pairs.model.model import Model
from pairs.tasks.metadata import Label, read_task_metadata
from pairs.tasks.sentences import SentenceBatch
from pairs.tasks.tag_decoding import decode_tags
from pairs.tasks.token_features import TokenFeaturizer
from pairs.training import import_trainer

_BATCH_SIZE = 512  # sentences per batch


class Tagger:
    def __init__(self, directory: Path, threads: int | None = None) -> None:
        self.task = task = read_task_metadata(directory)
        assert task.tagging is not None
        self._transitions = np.array(task.tagging.transitions, np.float32)
        self._model = model = Model(directory, threads) if task.front_end else None
        self._featurizer = TokenFeaturizer(task.tagging.characters, task.tagging.words, model)
        self._graphs, self._backbone = OnnxGraphLoader(directory, threads), None
        if task.backbone:
            self._backbone = import_trainer("tasks.backbone_tagger").BackboneTagger.load(directory, task, model)

    def predict(self, sentences: Iterable[Sequence[str]]) -> list[list[Label]]:
        """One tag per token. Each of `sentences` is a list of tokens, tokenized like the training rows."""
        tags = []
        for batch in map(SentenceBatch, batched(map(_validate_sentence, sentences), _BATCH_SIZE, strict=False)):
            scores = self._backbone.predict(batch) if self._backbone else self._compute_bilstm_scores(batch)
            tag_ids = decode_tags(scores, batch.line_index, self._transitions)
            tags += batch.split_by_row([self.task.labels[tag_id] for tag_id in tag_ids])
        return tags

    def _compute_bilstm_scores(self, batch: SentenceBatch) -> np.ndarray:
        scores, vectors = np.zeros((len(batch.tokens), len(self.task.labels)), np.float32), self._embed_tokens(batch)
        for indices, *features in self._featurizer.iter_batches(batch.tokens, batch.line_index):
            scores[indices[indices >= 0]] = self._graphs("tagger")(vectors[indices], *features)[0][indices >= 0]
        return scores

    def _embed_tokens(self, batch: SentenceBatch) -> np.ndarray:
        """[token, dimension] the sum of each token's word vectors; one column of zeros without a front end."""
        if self._model is None:
            return np.zeros((len(batch.tokens), 1), np.float32)
        encoded = self._model.encoder.encode_texts(batch.texts)
        vectors = np.zeros((len(batch.tokens), encoded.vectors.shape[1]), np.float32)
        token_of_word = batch.find_token_indices(encoded.tokens.line_index, encoded.tokens.start)
        token_indices, first_word_indices = np.unique(token_of_word, return_index=True)
        vectors[token_indices] = np.add.reduceat(self._model.encoder.modulate_vectors(encoded), first_word_indices)
        return vectors


def _validate_sentence(sentence: Sequence[str]) -> list[str]:
    if isinstance(sentence, str) or not isinstance(sentence, Iterable):
        raise PairsError(f"A tagger takes a list of tokens for each sentence, not {sentence!r:.40}.")
    if invalid_tokens := [token for token in sentence if not isinstance(token, str)]:
        raise PairsError(f"Tokens must be strings, not {invalid_tokens[0]!r:.40}.")
    return list(sentence)
