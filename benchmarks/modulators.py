"""Training and evaluating new modulators for one trained model, whose other modules are frozen."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import torch
from msgspec.structs import replace
from torch import nn

import pairs
from pairs.config import TrainConfig
from pairs.config.experts import ExpertsConfig
from pairs.model.model import Model
from pairs.model.tokenization import tokenize_texts
from pairs.spelling.noise import MisspellingSampler, encode_padded
from pairs.text import letters
from pairs.workdir import Workdir
from pairs_trainers.data import corpus
from pairs_trainers.data.noisy_text import NoisyCorpus, select_word_corrections
from pairs_trainers.export import export_network
from pairs_trainers.modules.context import FeedForward, Modulator
from pairs_trainers.modules.network import PairsNetwork
from pairs_trainers.modules.teacher import TeacherEncoder
from pairs_trainers.phases.context import ContextPhase
from pairs_trainers.phases.loop import TrainingSchedule, get_device, train_phase

_TEACHER_LINE_COUNT, _HELD_OUT_LINE_COUNT = 30_000, 3000
_SYNTHETIC_ERROR_COUNT = 40_000
_TYPO_RATE = 0.2  # the probability that a word of the held-out lines is misspelled


class ModulatorTrainer:
    """Shares the training corpus and the teacher's embeddings between runs."""

    def __init__(self, workdir: Path, teacher: TeacherEncoder) -> None:
        self.model, lines = pairs.load(workdir), corpus.read_log_sentences(Workdir(workdir))
        encoder = self.model.encoder.word_encoder
        corrections = select_word_corrections(self.model.pairs, encoder.lexicon)
        self.targets = teacher(corpus.correct_lines(lines.head(_TEACHER_LINE_COUNT), corrections))
        train_lines, sampler = lines.head(3 * _TEACHER_LINE_COUNT), _create_error_sampler(self.model)
        self.noisy_corpus = NoisyCorpus(train_lines, corrections, encoder, sampler, _SYNTHETIC_ERROR_COUNT, seed=0)

    def train_modulator(
        self, layer: ExpertsConfig | int, seconds: float, output_directory: Path, seed: int = 0
    ) -> tuple[Modulator, int]:
        """Saves a model, and returns (modulator, step count). An int `layer` is the hidden size of a dense layer."""
        torch.manual_seed(seed)
        network, lexicon = PairsNetwork.load(self.model).requires_grad_(False), self.noisy_corpus.lexicon
        network.config = replace(network.config, experts=None if isinstance(layer, int) else layer)
        network.modulator = Modulator(network.config)
        if isinstance(layer, int):
            network.modulator.feed_forward = FeedForward(network.config.dimensions, layer)
        table = network.to_tensor(lexicon.semantic.dequantize_rows(np.arange(len(lexicon.words))))
        embedding = nn.Embedding.from_pretrained(table)
        phase = ContextPhase(network.to(get_device()), embedding, self.noisy_corpus, self.targets)
        progress = train_phase(phase, TrainingSchedule(1, TrainConfig().learning_rate, seed, seconds))
        shutil.copytree(self.model.directory, output_directory, dirs_exist_ok=True)
        network.save(output_directory)
        export_network(network, ("modulator",), output_directory)
        replace(self.model.metadata, network=network.config).save(output_directory)
        return network.modulator.cpu(), progress.step


class ModulatorEvaluator:
    """Evaluates on held-out lines with synthetic misspellings."""

    def __init__(self, workdir: Path, teacher: TeacherEncoder, seed: int = 1) -> None:
        model, rng = pairs.load(workdir), np.random.default_rng(seed)
        lexicon = model.encoder.word_encoder.lexicon
        lines = corpus.read_log_sentences(Workdir(workdir)).tail(_HELD_OUT_LINE_COUNT)
        clean_lines = corpus.correct_lines(lines, select_word_corrections(model.pairs, lexicon))
        words, sampler = tokenize_texts(clean_lines).to_frame(), _create_error_sampler(model)
        misspellings = pl.Series(letters.from_code_points(sampler(encode_padded(words["word"]), rng)))
        is_usable = misspellings.str.contains("^[a-z]{2,}$") & (misspellings != words["word"])
        word_ids = lexicon.get_ids(words["word"])
        self._is_misspelled = is_usable.to_numpy() & (word_ids >= 0) & (rng.random(len(word_ids)) < _TYPO_RATE)
        self._intended_vectors = lexicon.semantic.dequantize_rows(word_ids[self._is_misspelled])
        typed = words.with_columns(token=misspellings.zip_with(pl.Series(self._is_misspelled), words["token"]))
        self.lines = typed.group_by("line", maintain_order=True).agg(pl.col("token").str.join(" "))["token"].to_list()
        teacher_vectors = teacher(clean_lines).cpu().numpy()[words["line"].unique(maintain_order=True)]
        self._teacher_similarities = _compute_pairwise_similarities(teacher_vectors)

    def evaluate_model(self, model: Model) -> dict[str, object]:
        """The reduction in the misspelled words' squared error, and the correlation with the teacher's similarities."""
        encoded = model.encoder.encode_texts(self.lines)
        error_before, error_after = (
            np.square(vectors[self._is_misspelled] - self._intended_vectors).sum()
            for vectors in (encoded.vectors, model.encoder.modulate_vectors(encoded))
        )
        similarities = _compute_pairwise_similarities(model.embed(self.lines))
        correlation = np.corrcoef(similarities, self._teacher_similarities)[0, 1]
        return {"error reduction": f"{1 - error_after / error_before:.1%}", "teacher correlation": f"{correlation:.4f}"}


def _create_error_sampler(model: Model) -> MisspellingSampler:
    encoder = model.encoder.word_encoder
    return MisspellingSampler.from_pairs(model.pairs, encoder.lexicon.words.tolist(), encoder.vocabulary.transcriber)


def _compute_pairwise_similarities(vectors: np.ndarray) -> np.ndarray:
    return (vectors @ vectors.T)[np.triu_indices(len(vectors), 1)]
