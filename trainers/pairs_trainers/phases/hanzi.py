"""The Hanzi encoder's training phase, and the functions that create it for a workdir's logs or a task's texts."""

from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
import torch
from numpy.random import Generator
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from pairs.config import TrainConfig
from pairs.languages import CHARACTER_LANGUAGE, WORD_LANGUAGE
from pairs.model.hanzi import FIRST_HAN_ID
from pairs.model.lexicon import Lexicon, QuantizedVectors
from pairs.model.model import Model
from pairs.shards.reader import ShardReader
from pairs.spelling.characters import symbols
from pairs.text.lookups import expand_ranges
from pairs.text.scripts import HAN
from pairs.workdir import CHARACTER_MODEL, Workdir
from pairs_trainers.data.hanzi import HanziErrorSampler, build_hanzi_vocabulary, select_han_words
from pairs_trainers.data.training_data import MAX_SAMPLE_PAIRS
from pairs_trainers.export import export_onnx
from pairs_trainers.modules.hanzi import HanziNetwork
from pairs_trainers.phases.loop import TrainingPhase, get_device
from pairs_trainers.stored_weights import from_stored_keys, save_float16

HANZI_WEIGHTS_FILE = "hanzi.safetensors"
_MAX_WORD_COUNT = 20_000
_SEGMENT_PATTERN = ".{1,24}"  # splits a task's long texts into training lines
_NO_PAIRS = pl.DataFrame(schema={"misspelled": pl.String, "correct": pl.String, "negatives": pl.List(pl.String)})
_MAX_VALIDATION_LINES = 2000
_EXTRA_LINE_COUNT = 200  # the number of dictionary words added as lines, so that any log has a validation split

# The composition of a batch, chosen by hand
_BATCH_LINE_COUNT = 128
_MAX_LINE_LENGTH = 64  # in symbols
_BATCH_WORD_COUNT = 256
_WORDS_PER_LINE = 4
_PAIR_COUNT = 16
_NEGATIVE_COUNT = 16
_ERROR_RATES = (0.02, 0.1, 0.25)  # error probabilities per character; each line samples one rate


class PackedTexts(NamedTuple):
    symbols: np.ndarray  # the concatenated symbols of all texts
    offsets: np.ndarray  # each text's start index in `symbols`, then the total length

    @classmethod
    def from_texts(cls, texts: pl.Series) -> Self:
        """As in tokenization, a non-Han word or number is one symbol, and punctuation is dropped. Truncates texts."""
        texts = texts.str.replace_all(rf"[[\p{{L}}\p{{N}}]--{HAN}]+", "a").str.replace_all(f"[^a{HAN}]", "")
        texts = texts.str.head(_MAX_LINE_LENGTH)
        return cls(symbols.encode_words(["a" + "".join(texts)])[0, 1:], np.append(0, texts.str.len_chars().cum_sum()))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def take_rows(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The symbols of the texts at `rows`, and each symbol's index into `rows`."""
        text_index, positions = expand_ranges(self.offsets[rows], self.offsets[rows + 1] - self.offsets[rows])
        return self.symbols[positions], text_index


class HanziPhase(TrainingPhase):
    name = "characters"
    metric_name = "net correction rate"

    def __init__(
        self, network: HanziNetwork, sampler: HanziErrorSampler, lines: pl.Series, pairs: pl.DataFrame
    ) -> None:
        """`pairs` has the shards' columns `misspelled`, `correct` and `negatives`."""
        self.trainable = self._network = network
        vocabulary, words = sampler.vocabulary, CHARACTER_LANGUAGE.load_common_words()
        lines = pl.concat([lines, words["word"].head(_EXTRA_LINE_COUNT)])
        self.vocabulary, self._sampler, self._lines = vocabulary, sampler, PackedTexts.from_texts(lines)
        self._validation_size = min(_MAX_VALIDATION_LINES, len(lines) // 10)
        self._words = PackedTexts.from_texts(words["word"])
        self._cumulative_weights = np.cumsum(10 ** (0.7 * words["zipf"].to_numpy()), dtype=float)
        has_equal_lengths = pl.col("misspelled").str.len_chars() == pl.col("correct").str.len_chars()
        is_valid = pl.all_horizontal(CHARACTER_LANGUAGE.is_valid_entry(pl.col("misspelled", "correct")))
        pairs = pairs.filter(is_valid, has_equal_lengths)
        self._typed, self._intended = map(PackedTexts.from_texts, (pairs["misspelled"], pairs["correct"]))
        self._negatives = PackedTexts.from_texts(pairs["negatives"].explode(empty_as_null=False).drop_nulls())
        self._known_ids = _to_id_tensor(vocabulary.ids[vocabulary.known_symbols])

    def get_parameter_groups(self, learning_rate: float) -> list[dict[str, Any]]:
        embedding_group = {"params": list(self._network.key_embedding.parameters()), "lr": 4 * learning_rate}
        others = [parameter for name, parameter in self._network.named_parameters() if "key_embedding" not in name]
        return [embedding_group, {"params": others, "lr": 1.5 * learning_rate}]

    def compute_loss(self, rng: Generator) -> Tensor:
        lines = self._lines.take_rows(rng.integers(self._validation_size, len(self._lines), _BATCH_LINE_COUNT))
        word_rows = self._cumulative_weights.searchsorted(rng.random(_BATCH_WORD_COUNT) * self._cumulative_weights[-1])
        words, word_index = self._words.take_rows(word_rows)
        groups = [self._inject_errors(*lines, rng)]
        groups.append(self._inject_errors(words, word_index // _WORDS_PER_LINE, rng))
        if len(self._typed):
            rows = rng.integers(len(self._typed), size=_PAIR_COUNT)
            groups.append((self._typed.take_rows(rows)[0], *self._intended.take_rows(rows)))
        if len(self._negatives):  # valid words that resemble a pair's words, and must stay unchanged
            negatives, line_index = self._negatives.take_rows(rng.integers(len(self._negatives), size=_NEGATIVE_COUNT))
            groups.append((negatives, negatives, line_index))
        typed, intended, line_indices = zip(*groups, strict=True)
        offsets = np.cumsum([0, *(indices[-1] + 1 for indices in line_indices[:-1])])
        shifted = [offset + indices for offset, indices in zip(offsets, line_indices, strict=True)]
        batch = map(np.concatenate, (typed, intended, shifted))
        error_logit_T, is_error_T, logits_EV, labels_E = self._score_lines(*batch)
        detection_loss = functional.binary_cross_entropy_with_logits(error_logit_T, is_error_T.float(), reduction="sum")
        return (detection_loss + functional.cross_entropy(logits_EV, labels_E, reduction="sum")) / max(len(labels_E), 1)

    def compute_validation_score(self) -> float:
        """(Corrected errors - false positives) / injected errors."""
        batch = self._inject_errors(*self._lines.take_rows(np.arange(self._validation_size)), np.random.default_rng(0))
        error_logit_T, is_error_T, logits_EV, labels_E = self._score_lines(*batch)
        is_detected_T = error_logit_T > 0
        corrected_count = (is_detected_T[is_error_T] & (logits_EV.argmax(1) == labels_E)).sum()
        return (corrected_count - (is_detected_T & ~is_error_T).sum()).item() / max(len(labels_E), 1)

    def save(self, directory: Path) -> None:
        self.vocabulary.save(directory)
        save_float16(self._network, directory / HANZI_WEIGHTS_FILE)
        input_specs = {"ids": (torch.int32, ("V", self.vocabulary.ids.shape[1]))}
        export_onnx(self._network, input_specs, directory / "hanzi.onnx")

    def _inject_errors(self, intended: np.ndarray, line_index: np.ndarray, rng: Generator) -> tuple[np.ndarray, ...]:
        error_mask = rng.random(len(line_index)) < rng.choice(_ERROR_RATES, line_index[-1] + 1)[line_index]
        return self._sampler(intended, error_mask, rng), intended, line_index  # (typed, intended, line index)

    def _score_lines(self, typed: np.ndarray, intended: np.ndarray, line_index: np.ndarray) -> tuple[Tensor, ...]:
        """Error logits and an error mask for the T symbols; logits over V characters and labels for the E errors."""
        ids, positions = map(_to_id_tensor, self.vocabulary.pack_lines(typed, line_index))
        typed_T, labels_T = (_to_id_tensor(self.vocabulary.ids[side, 0] - FIRST_HAN_ID) for side in (typed, intended))
        is_error_T, ids_TF = (typed_T != labels_T) & (labels_T >= 0), _pad_rows(ids, 128)  # < 0: not in vocabulary
        error_logit_T, queries_TC = self._network.encode_context(ids_TF, self._network.key_embedding(ids_TF))
        logits_EV = _pad_rows(queries_TC[positions[is_error_T]], 64) @ self._network.key_embedding(self._known_ids).T
        logits_EV = logits_EV[: int(is_error_T.sum())].float()
        is_typed_EV = typed_T[is_error_T, None] == torch.arange(logits_EV.shape[1], device=ids.device)
        return error_logit_T[positions], is_error_T, logits_EV.masked_fill(is_typed_EV, -1e4), labels_T[is_error_T]


def _to_id_tensor(array: np.ndarray) -> Tensor:
    return torch.tensor(array, dtype=torch.int64, device=get_device())


def _pad_rows(matrix: Tensor, multiple: int) -> Tensor:
    """Pads the row count to a multiple of `multiple`, because a CPU compiles a bfloat16 kernel for each new shape."""
    return functional.pad(matrix, (0, 0, 0, -len(matrix) % multiple))


def create_hanzi_phase(workdir: Workdir, lines: pl.Series, config: TrainConfig) -> tuple[HanziPhase, Lexicon]:
    """The phase, and the lexicon entries of its characters and words."""
    language, word_counts = CHARACTER_LANGUAGE, pl.read_parquet(workdir / CHARACTER_MODEL / "words.parquet")
    words = select_han_words(language, word_counts, min(_MAX_WORD_COUNT, config.lexicon_size))
    vocabulary = build_hanzi_vocabulary(language, words["word"])
    pairs = ShardReader(workdir / "shards", "train", language.code).read_sample(MAX_SAMPLE_PAIRS)
    torch.manual_seed(config.seed)
    network = HanziNetwork(vocabulary, config.network).to(get_device())
    sampler = HanziErrorSampler(vocabulary, language.load_confusions(), config.seed)  # `pairs` has the logs' errors
    return HanziPhase(network, sampler, language.select_texts(lines), pairs), _build_lexicon(words, config)


def create_adaptation_phase(model: Model, sampler: HanziErrorSampler, texts: pl.Series) -> HanziPhase:
    """A phase that fine-tunes the Hanzi network of `model` on `texts`. `sampler` must have the model's vocabulary."""
    network = HanziNetwork(sampler.vocabulary, model.metadata.network)
    network.load_state_dict(from_stored_keys(load_file(model.directory / HANZI_WEIGHTS_FILE), network))
    lines = texts.str.replace_all(f"({HAN}) ", "$1").str.extract_all(_SEGMENT_PATTERN).explode(empty_as_null=False)
    return HanziPhase(network.to(get_device()), sampler, lines, _NO_PAIRS)


def _build_lexicon(words: pl.DataFrame, config: TrainConfig) -> Lexicon:
    """Entries with zero orthographic embeddings, which no misspelling retrieves, and random semantic embeddings."""
    size = config.network.dimensions
    vectors = np.random.default_rng(config.seed).standard_normal((len(words), size), np.float32) / size**0.5
    orthographic, semantic = map(QuantizedVectors.from_floats, (np.zeros_like(vectors), vectors))
    phonemes = np.full(len(words), "", object)
    return Lexicon(WORD_LANGUAGE, words["word"].to_numpy(), phonemes, words["zipf"].to_numpy(), orthographic, semantic)
