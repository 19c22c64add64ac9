"""Text classification. A moderator is a classifier with a threshold on the total probability of the harmful labels."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pairs.errors import PairsError
from pairs.model import layout
from pairs.model.model import Model, Texts, batch_texts
from pairs.model.word_encoder import softmax
from pairs.tasks.metadata import Label, read_task_metadata
from pairs.tasks.ngrams import NgramClassifier
from pairs.text.deobfuscation import Deobfuscator
from pairs.training import import_trainer

UNSURE_LABEL = "unsure"
_HEAD_WEIGHT = 0.3  # the head's weight when its logits are averaged with a backbone's; chosen by hand
_EMPTY_TEXT_LOGIT = 30.0  # the logit of a moderator's harmless label for a text without words
_EMBEDDED_NUMBER = re.compile(r"(?<=[A-Za-z]{4})(\d{2,})([A-Za-z]{3,32})?\b")  # matches the end of iphone14promax
_DOUBLED_LETTER = re.compile(r"(.)\1")


class TextPreprocessor:
    def __init__(self, model: Model, is_moderator: bool) -> None:
        lexicon = model.encoder.word_encoder.lexicon
        zipf_by_word = dict(zip(lexicon.words.tolist(), lexicon.zipf.tolist(), strict=True))
        self._deobfuscator = Deobfuscator(zipf_by_word, is_moderator)

    def __call__(self, texts: list[str]) -> list[str]:
        return [_EMBEDDED_NUMBER.sub(self._insert_spaces, text) for text in self._deobfuscator.deobfuscate_texts(texts)]

    def _insert_spaces(self, match: re.Match[str]) -> str:
        """Surrounds the matched number with spaces, and segments the letters after it into words."""
        suffix, segment = (match[2] or "").lower(), self._deobfuscator.segment_letters
        return f" {match[1]} " + (segment(suffix) or segment(_DOUBLED_LETTER.sub(r"\1", suffix)) or suffix)


class Prediction(NamedTuple):
    label: Label
    score: float  # the probability of `label`; from a moderator, the total probability of the harmful labels


class Classifier:
    def __init__(self, directory: Path, threads: int | None = None) -> None:
        self.task = task = read_task_metadata(directory)
        self._model = model = Model(directory, threads) if task.front_end else None
        self._preprocess = TextPreprocessor(model, task.moderation is not None) if model else list[str]
        self._ngram_classifier, self._backbone = NgramClassifier.load(directory), None
        if task.backbone:
            self._backbone = import_trainer("tasks.backbone_classifier").BackboneClassifier.load(directory, task, model)

    def predict(self, texts: Texts, unsure_below: float = 0) -> list[Prediction]:
        """One prediction per text. Its label is `UNSURE_LABEL` if its score is below `unsure_below`."""
        if not 0 <= unsure_below <= 1:
            raise PairsError(f"unsure_below must be from 0 to 1, not {unsure_below}.")
        if self.task.moderation and unsure_below:
            raise PairsError("unsure_below does not apply to a moderator, which has a calibrated threshold. Omit it.")
        probabilities = self.predict_probabilities(texts)
        label_ids, scores = probabilities.argmax(axis=1), probabilities.max(axis=1)
        if moderation := self.task.moderation:
            scores = compute_harm_scores(probabilities, moderation.harmless_index)
            probabilities[:, moderation.harmless_index] = -1  # so that the argmax is a harmful label
            label_ids = np.where(scores > moderation.threshold, probabilities.argmax(axis=1), moderation.harmless_index)
        return [
            Prediction(self.task.labels[label_id] if score >= unsure_below else UNSURE_LABEL, score)
            for label_id, score in zip(label_ids.tolist(), scores.tolist(), strict=True)
        ]

    def predict_probabilities(self, texts: Texts) -> np.ndarray:
        """[text, label] probabilities, with columns in the order of `task.labels`."""
        logits = [self._compute_logits(self._preprocess(batch)) for batch in batch_texts(texts)]
        return softmax(np.concatenate([np.empty((0, len(self.task.labels))), *logits]))

    def _compute_logits(self, texts: list[str]) -> np.ndarray:
        if not self._backbone:
            return self._compute_head_logits(texts)
        logits = self._backbone.predict(texts)
        return logits + _HEAD_WEIGHT * (self._compute_head_logits(texts) - logits) if self._model else logits

    def _compute_head_logits(self, texts: list[str]) -> np.ndarray:
        assert self._model is not None
        encoder = self._model.encoder
        encoded, logits = encoder.encode_texts(texts), np.zeros((len(texts), len(self.task.labels)), np.float32)
        if self.task.moderation:
            logits[:, self.task.moderation.harmless_index] = _EMPTY_TEXT_LOGIT
        vectors = np.pad(encoder.modulate_vectors(encoded), ((0, 1), (0, 0)))  # row -1 is padding
        for text_indices, word_indices in layout.bucket_lines(encoded.tokens.line_index):
            logits[text_indices] = encoder.word_encoder.graphs("head")(vectors[word_indices])[0]
        return self._ngram_classifier.combine_logits(logits, texts, self._model) if self._ngram_classifier else logits


def compute_harm_scores(probabilities: np.ndarray, harmless_index: int) -> np.ndarray:
    """[text] the total probability of all labels but `harmless_index`."""
    return np.delete(probabilities, harmless_index, axis=1).sum(axis=1)
