"""The `train` stage: stage 1 on the shards, stage 2 on the logs' sentences, and the export of the model."""

import hashlib
import logging
import shutil
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import polars as pl
import torch

from pairs import __version__
from pairs.config import TrainConfig
from pairs.errors import PairsError
from pairs.languages import CHARACTER_LANGUAGE, WORD_LANGUAGE
from pairs.model.graphs import OnnxGraphLoader
from pairs.model.lexicon import Lexicon
from pairs.model.metadata import FORMAT_VERSION, ModelMetadata
from pairs.model.word_encoder import WordEncoder
from pairs.sharing.cards import render_model_card
from pairs.workdir import CHARACTER_MODEL, NEGATIVES, TRAIN, Workdir
from pairs_trainers import distributed
from pairs_trainers.data import corpus
from pairs_trainers.data.noisy_text import NoisyCorpus, select_word_corrections
from pairs_trainers.data.training_data import TrainingData
from pairs_trainers.export import LINE_GRAPHS, WORD_GRAPHS, export_network
from pairs_trainers.modules.characters import train_skip_gram
from pairs_trainers.modules.network import PairsNetwork
from pairs_trainers.modules.teacher import TeacherEncoder
from pairs_trainers.modules.training_encoder import compute_embedding_table
from pairs_trainers.phases.context import ContextPhase, SemanticEmbedding
from pairs_trainers.phases.edits import EditPhase
from pairs_trainers.phases.hanzi import create_hanzi_phase
from pairs_trainers.phases.loop import TrainingPhase, TrainingSchedule, get_device, train_phase
from pairs_trainers.phases.spelling import EmbeddedLexicon, SpellingPhase

log = logging.getLogger("pairs")

_STAGE_2_SETTINGS = ("teacher", "multilingual_teacher", "teacher_lines", "context_steps")
_EXPORT_SECONDS = 20  # the part of a time budget that is reserved for the export
_MIN_LINE_COUNT = 50  # with fewer lines, stage 2 is skipped
_LINES_PER_MINUTE = 8000  # the number of lines that the teacher encodes per minute of a time budget


@distributed.join_process_group()
def train_model(config: TrainConfig, workdir: Workdir) -> dict[str, Any]:
    workdir.require_stage(NEGATIVES)
    lines = corpus.read_log_sentences(workdir)
    if config.teacher and len(lines) < _MIN_LINE_COUNT:
        log.info(f"Skipping stage 2: it needs {_MIN_LINE_COUNT} distinct lines of mined logs, and has {len(lines)}.")
    is_multilingual = config.teacher == TrainConfig().teacher and corpus.has_character_speller(workdir)
    teacher_name = config.multilingual_teacher if is_multilingual else config.teacher
    try:
        teacher = TeacherEncoder(teacher_name) if teacher_name and len(lines) >= _MIN_LINE_COUNT else None
    except PairsError as error:
        if workdir.get_manifest(TRAIN):
            raise PairsError(f"{error} The model in {workdir / 'model'} is unchanged.") from error
        log.warning(f"{error} Training stage 1 alone.")
        _Trainer(msgspec.structs.replace(config, teacher=""), workdir).run_stages(None, lines, keep_checkpoints=True)
        raise PairsError(f"{error} Stage 1's model is ready in {workdir / 'model'}.") from error
    return _Trainer(config, workdir).run_stages(teacher, lines, keep_checkpoints=False)


class _Trainer:
    def __init__(self, config: TrainConfig, workdir: Workdir) -> None:
        self._start_time = time.monotonic()
        self._config, self._workdir = config, workdir
        self._curves: dict[str, list[dict[str, float]]] = {}
        self._data = TrainingData(workdir / "shards", config)
        self._network = _create_network(self._data, config)

    def run_stages(self, teacher: TeacherEncoder | None, lines: pl.Series, keep_checkpoints: bool) -> dict[str, Any]:
        config, network, data = self._config, self._network, self._data
        trained_modules = torch.nn.ModuleList([network])
        self._step_counts = {"spelling": config.spelling_steps, "edits": config.edit_steps}
        if corpus.has_character_speller(self._workdir):
            self._step_counts["characters"] = config.character_steps
        if teacher:
            self._step_counts["context"] = config.context_steps
        with distributed.write_stage(self._workdir, TRAIN, config) as staging:
            (directory := staging.path / "model").mkdir()
            self._train_phase(SpellingPhase(network, data, config))
            self._train_phase(EditPhase(network, data, config))
            export_network(network, WORD_GRAPHS, directory)
            lexicon, hanzi_vocabulary = EmbeddedLexicon(network, data).lexicon, None
            if "characters" in self._step_counts:
                phase, hanzi_lexicon = create_hanzi_phase(self._workdir, lines, config)
                self._train_phase(phase)
                phase.save(directory)
                lexicon, hanzi_vocabulary = lexicon + hanzi_lexicon, phase.vocabulary
                trained_modules.append(phase.trainable)
            pairs = corpus.read_accepted_pairs(self._workdir, WORD_LANGUAGE.code)
            if teacher:
                encoder = WordEncoder(data.vocabulary, OnnxGraphLoader(directory), lexicon, hanzi_vocabulary)
                lexicon = self._distill_teacher(teacher, lines, pairs, encoder)
            export_network(network, LINE_GRAPHS, directory)
            for component in (lexicon, data.vocabulary, network):
                component.save(directory)
            pairs.write_parquet(directory / "pairs.parquet")
            corpus.read_protected_words(self._workdir).write_parquet(directory / "protected.parquet")
            corpus.save_character_speller(self._workdir, directory / CHARACTER_MODEL)
            parameter_count = sum(map(torch.numel, trained_modules.parameters()))  # after training, as experts grow
            characters, teacher_name = data.vocabulary.characters, teacher.name if teacher else None
            metadata = ModelMetadata(
                FORMAT_VERSION, characters, config.network, parameter_count, teacher_name, self._curves
            )
            metadata.save(directory)
            languages = [WORD_LANGUAGE.code, CHARACTER_LANGUAGE.code] if hanzi_vocabulary else [WORD_LANGUAGE.code]
            card = render_model_card(metadata, languages, len(lexicon.words))
            (directory / "README.md").write_text(card, encoding="utf-8")
            summary = {"stages": 2 if teacher else 1, "parameters": parameter_count, "words": len(lexicon.words)}
            staging.summary = summary | {"seconds": round(time.monotonic() - self._start_time)}
        if not keep_checkpoints and distributed.get_rank() == 0:
            shutil.rmtree(self._workdir / ".checkpoints")
        return staging.summary

    def _distill_teacher(
        self, teacher: TeacherEncoder, lines: pl.Series, pairs: pl.DataFrame, encoder: WordEncoder
    ) -> Lexicon:
        """Runs stage 2, and returns `encoder.lexicon` with its trained semantic embeddings."""
        config, network, lexicon = self._config, self._network, encoder.lexicon
        line_count = min(config.teacher_lines, int(_LINES_PER_MINUTE * (config.minutes or config.teacher_lines)))
        corrections = select_word_corrections(pairs, lexicon)
        log.info(f"context: encoding {len(lexicon.words):,} words and {min(line_count, len(lines)):,} lines")
        zipf = network.to_tensor(lexicon.zipf)
        embedding = SemanticEmbedding(teacher(lexicon.words.tolist()), zipf, config.network.dimensions)
        targets = teacher(corpus.correct_lines(lines.head(line_count), corrections))
        lines = lines.head(3 * line_count)  # the additional lines train only losses that need no teacher target
        noisy_corpus = NoisyCorpus(lines, corrections, encoder, self._data.error_sampler, line_count // 2, config.seed)
        self._train_phase(ContextPhase(network, embedding.to(get_device()), noisy_corpus, targets))
        return replace(lexicon, semantic=compute_embedding_table(embedding, len(lexicon.words)))

    def _train_phase(self, phase: TrainingPhase) -> None:
        config, seconds = self._config, None
        if config.minutes:  # the remaining time is divided among the remaining phases by their step counts
            remaining_seconds = 60 * config.minutes - (time.monotonic() - self._start_time) - _EXPORT_SECONDS
            remaining_step_count = sum(count for name, count in self._step_counts.items() if name not in self._curves)
            seconds = max(remaining_seconds * self._step_counts[phase.name] / remaining_step_count, 1)
        schedule = TrainingSchedule(self._step_counts[phase.name], config.learning_rate, config.seed, seconds)
        self._curves[phase.name] = train_phase(phase, schedule, self._get_checkpoint_path(phase)).curve

    def _get_checkpoint_path(self, phase: TrainingPhase) -> Path:
        """The file name hashes all inputs of `phase`, so a run resumes only from a matching checkpoint."""
        settings = msgspec.to_builtins(self._config)
        if phase.name != "context":
            settings = {name: value for name, value in settings.items() if name not in _STAGE_2_SETTINGS}
        inputs = msgspec.json.encode([__version__, settings, self._workdir.hash_inputs(TRAIN)])
        input_hash = hashlib.sha256(inputs).hexdigest()[:16]
        return self._workdir / ".checkpoints" / f"{phase.name}-{input_hash}.safetensors"


def _create_network(data: TrainingData, config: TrainConfig) -> PairsNetwork:
    torch.manual_seed(config.seed)
    network = PairsNetwork(data.vocabulary, config.network)
    embeddings = network.spelling_encoder.letters.characters, network.edit_encoder.letters.characters
    if config.network.ngram_init:
        vectors = train_skip_gram(data.vocabulary.encode_code_points(data.code_points)[..., 0], len(data.vocabulary))
        for embedding in embeddings:
            embedding.weight.data.copy_(vectors)
    for embedding in embeddings:
        embedding.requires_grad_(not config.network.freeze_characters)
    return network.to(get_device())
