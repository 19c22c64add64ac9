"""A tagger without a backbone: a BiLSTM-CRF over each token's vector and a CNN of its characters as typed."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, normalize

from pairs.model.tokenization import tokenize_texts
from pairs.tasks.metadata import TaggerMetadata
from pairs.tasks.sentences import SentenceBatch
from pairs.tasks.token_features import PADDING_ID, UNKNOWN_ID, TokenFeaturizer
from pairs_trainers.export import export_onnx
from pairs_trainers.modules.characters import SequenceConv
from pairs_trainers.phases.loop import TrainingPhase, get_device
from pairs_trainers.tasks.crf import Crf
from pairs_trainers.tasks.datasets import TaggedDataset
from pairs_trainers.tasks.front_end import FrontEnd
from pairs_trainers.tasks.task_corpus import TaskCorpus

# The following hyperparameters were chosen by hand.
_LETTER_EMBEDDING_SIZE, _HAN_EMBEDDING_SIZE = 32, 64
_HIDDEN_SIZE = 128  # the output size of the word embedding, the character CNN and each LSTM
_DROPOUT = 0.35
_UNKNOWN_RATE = 0.05  # the probability that training replaces a character or word id with `UNKNOWN_ID`
_MIN_OCCURRENCE_COUNT = 2  # characters and words with fewer occurrences are out of vocabulary
_MEAN_TOKENS_PER_BATCH = 700
_BUCKET_COUNT = 8  # each step sorts its sampled sentences into this many length buckets, and trains on one bucket


class BiLstm(nn.Module):
    def __init__(self, dimensions: int, featurizer: TokenFeaturizer, tag_count: int) -> None:
        """If `featurizer` has a word vocabulary, an embedding table replaces the front end's vectors, as a baseline."""
        super().__init__()
        self.word_embedding = nn.Embedding(len(featurizer.words) + 2, _HIDDEN_SIZE) if featurizer.words else None
        if self.word_embedding:
            nn.init.normal_(self.word_embedding.weight, std=0.1)
        # Case, digits, punctuation and suffixes such as -ine indicate the type of an unknown entity.
        size = _HAN_EMBEDDING_SIZE if featurizer.syllable_ids.any() else _LETTER_EMBEDDING_SIZE
        self.character_embedding = nn.Embedding(len(featurizer.characters) + 2, size, padding_idx=PADDING_ID)
        self.syllable_embedding = nn.Embedding(int(featurizer.syllable_ids.max()) + 1, size, padding_idx=0)
        self.convolution = SequenceConv(size, _HIDDEN_SIZE, 5)
        input_size = (_HIDDEN_SIZE if self.word_embedding else dimensions) + _HIDDEN_SIZE
        self.forward_lstm, self.backward_lstm = (nn.LSTM(input_size, _HIDDEN_SIZE, batch_first=True) for _ in range(2))
        self.output = nn.Linear(2 * _HIDDEN_SIZE, tag_count)

    def forward(
        self, vectors_NLD: Tensor, types_NL: Tensor, characters_VM: Tensor, syllables_VM: Tensor, words_V: Tensor
    ) -> Tensor:
        """[N, L, tag] emission scores. The arguments after `vectors_NLD` are fields of `TaggerBatch`."""
        lengths_N1, types_NL = (types_NL >= 0).sum(1, keepdim=True), types_NL.clamp(min=0)  # type -1 is padding
        embedded_VMC = self.character_embedding(self._drop_ids(characters_VM)) + self.syllable_embedding(syllables_VM)
        features_VMC = self.convolution(embedded_VMC).relu() * (characters_VM != PADDING_ID)[..., None]
        if self.word_embedding:
            vectors_NLD = self.word_embedding(self._drop_ids(words_V[types_NL]))
        x_NLC = torch.cat([8 * normalize(vectors_NLD, dim=-1), features_VMC.amax(1)[types_NL]], -1)
        x_NLC = dropout(x_NLC, _DROPOUT, self.training)
        # Each sentence is reversed within its length, so that padding comes last in both directions.
        positions_L = torch.arange(types_NL.shape[1], device=types_NL.device)
        reversal_NL1 = torch.where(positions_L < lengths_N1, lengths_N1 - 1 - positions_L, positions_L)[..., None]
        reversed_NLH = self.backward_lstm(x_NLC.gather(1, reversal_NL1.expand(-1, -1, x_NLC.shape[2])))[0]
        reversal_NLH = reversal_NL1.expand(-1, -1, _HIDDEN_SIZE)
        states_NLH = torch.cat([self.forward_lstm(x_NLC)[0], reversed_NLH.gather(1, reversal_NLH)], -1)
        return self.output(dropout(states_NLH, _DROPOUT, self.training)).float()

    def _drop_ids(self, ids: Tensor) -> Tensor:
        if not self.training:
            return ids
        is_dropped = torch.rand(ids.shape, device=ids.device) < _UNKNOWN_RATE
        return ids.masked_fill(is_dropped & (ids != PADDING_ID), UNKNOWN_ID)


class BiLstmTaggerPhase(TrainingPhase):
    name, metric_name = "tagger", "entity F1"

    def __init__(self, front_end: FrontEnd | None, corpus: TaskCorpus[TaggedDataset]) -> None:
        self._dataset = dataset = corpus.dataset
        self._front_end, self._corpus, self._dimensions = front_end, corpus, front_end.dimensions if front_end else 1
        self._lengths = np.array([len(tag_ids) for tag_ids in dataset.targets])
        self.batch_size = max(2, round(_MEAN_TOKENS_PER_BATCH / self._lengths.mean()))
        tokens = dataset.get_sentences(dataset.train_rows).tokens
        word_vocabulary = [] if front_end else _build_vocabulary(map(str.lower, tokens))
        characters = "".join(_build_vocabulary("".join(tokens).replace("\0", "")))
        self._featurizer = TokenFeaturizer(characters, word_vocabulary, front_end.model if front_end else None)
        self._bilstm, self._crf = BiLstm(self._dimensions, self._featurizer, len(dataset.labels)), Crf(dataset)
        self._tagger = nn.ModuleList([self._bilstm, self._crf]).to(get_device())
        self.trainable = nn.ModuleList([self._tagger, front_end.trainable] if front_end else [self._tagger])
        # `_token_positions[row][i]` is the position in sentence `row` of the token that contains word `i`.
        sentences, words = SentenceBatch(dataset.tokens), tokenize_texts(dataset.texts.to_list())
        token_indices = sentences.find_token_indices(words.line_index, words.start)
        positions = token_indices - sentences.line_index.searchsorted(words.line_index)
        self._token_positions = np.split(positions, words.line_index.searchsorted(np.arange(1, len(dataset.tokens))))

    def get_parameter_groups(self, learning_rate: float) -> list[dict[str, Any]]:
        tagger_group = {"params": self._tagger.parameters(), "lr": learning_rate}
        return [tagger_group, *(self._front_end.get_parameter_groups(learning_rate) if self._front_end else [])]

    def compute_loss(self, rng: np.random.Generator) -> Tensor:
        sample = rng.choice(self._dataset.train_rows, _BUCKET_COUNT * self.batch_size)
        rows = rng.choice(sample[self._lengths[sample].argsort(kind="stable")].reshape(_BUCKET_COUNT, -1))
        scores, sentences, front_end_loss = self._score_rows(rows, rng)
        return self._crf(scores, sentences.line_index, self._dataset.get_tags(rows)) + front_end_loss

    def compute_validation_score(self) -> float:
        """The mean F1 on the clean and the noisy validation rows."""
        rows, tag_ids = self._dataset.validation_rows, self._dataset.get_tags(self._dataset.validation_rows)
        runs = (self._score_rows(rows, rng) for rng in (None, np.random.default_rng(0)))
        return float(np.mean([self._crf.compute_f1(scores.cpu().numpy(), batch, tag_ids) for scores, batch, _ in runs]))

    def save(self, directory: Path) -> TaggerMetadata:
        inputs = {  # the stored names of the arguments of `BiLstm.forward`
            "vectors": (torch.float32, ("N", "L", self._dimensions)),
            "form": (torch.int64, ("N", "L")),
            "letters": (torch.int64, ("V", "M")),
            "syllables": (torch.int64, ("V", "M")),
            "words": (torch.int64, ("V",)),
        }
        export_onnx(self._bilstm, inputs, directory / "tagger.onnx")
        return TaggerMetadata(self._crf.transitions.tolist(), self._featurizer.characters, self._featurizer.words)

    def _score_rows(self, rows: np.ndarray, rng: np.random.Generator | None) -> tuple[Tensor, SentenceBatch, Tensor]:
        """The [token, tag] scores, the sentences and the front end's loss. Errors are injected unless `rng` is None."""
        sentences, batch, device = self._dataset.get_sentences(rows), self._corpus.sample_batch(rows, rng), get_device()
        typed = [token for row in sentences.apply_spans(self._corpus.find_error_spans(rows, batch)) for token in row]
        vectors, loss = torch.zeros(len(typed), self._dimensions, device=device), torch.zeros((), device=device)
        if self._front_end:
            output = self._front_end.encoder.encode_batch(batch)
            positions = np.concatenate([self._token_positions[row] for row in rows])
            token_of_word = torch.tensor(positions + sentences.line_index.searchsorted(batch.line_index), device=device)
            vectors = vectors.index_add(0, token_of_word, output.vectors.float())
            loss = self._front_end.compute_loss(output, batch, rng) if rng else loss
        scores = vectors.new_zeros(len(typed), len(self._dataset.labels))
        for indices, *features in self._featurizer.iter_batches(typed, sentences.line_index):
            padded_scores = self._bilstm(vectors[indices], *(torch.tensor(ids, device=device) for ids in features))
            scores[indices[indices >= 0]] = padded_scores[torch.tensor(indices >= 0)]
        return scores, sentences, loss


def _build_vocabulary(items: Iterable[str]) -> list[str]:
    return sorted(item for item, count in Counter(items).items() if count >= _MIN_OCCURRENCE_COUNT)
