"""Configuration of the network, `train`, `finetune` and `eval`."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta

from pairs.config.base import DEFAULT_ENCODING, Config, PositiveFloat, PositiveInt, UnitInterval
from pairs.config.experts import ExpertsConfig


class NetworkConfig(Config, frozen=True):
    dimensions: PositiveInt = 128
    channels: PositiveInt = 192  # of the character CNN
    layers: PositiveInt = 3
    edit_channels: PositiveInt = 96
    ngram_init: bool = False  # initialise the character embeddings with skip-gram instead of randomly
    freeze_characters: bool = False
    bypass_below: Annotated[float, Meta(ge=0)] = 0.3  # a word with a lower `p_error` skips the modulator
    pinyin: bool = True  # encode the pronunciation of Han characters
    glyphs: bool = True  # encode the shape of Han characters
    experts: ExpertsConfig | None = None  # replaces the modulator's dense feed-forward layer


class TrainConfig(Config, frozen=True):
    network: NetworkConfig = NetworkConfig()
    lexicon_size: PositiveInt = 70_000  # in words; exceeded if more words than this are required
    spelling_steps: PositiveInt = 2400
    edit_steps: PositiveInt = 1100
    learning_rate: PositiveFloat = 3e-3
    hard_negatives: bool = True
    edit_loss_weight: float = 0.8
    teacher: str = "sentence-transformers/all-MiniLM-L6-v2"  # a Hub name or a directory; empty skips stage 2
    # Replaces the default `teacher`, which is monolingual, if the logs contain a character language.
    multilingual_teacher: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    teacher_lines: PositiveInt = 80_000
    context_steps: PositiveInt = 2400
    character_steps: PositiveInt = 3000  # used only if the logs contain a character language
    minutes: PositiveFloat | None = None  # a time budget, divided among the phases in proportion to their step counts
    seed: Annotated[int, Meta(ge=0)] = 0


class EvalConfig(Config, frozen=True):
    files: tuple[str, ...] = ()  # tables of labelled pairs
    lexicon: str | None = None  # a word list to rank instead of the model's lexicon
    min_hit1: UnitInterval = 0  # `eval` and `run` fail if hit@1 is lower on any test set; 0 disables the check
    min_hit10: UnitInterval = 0  # the same threshold for hit@10
    encoding: str = DEFAULT_ENCODING

    def get_source_paths(self) -> list[Path]:
        return [Path(name) for name in (*self.files, self.lexicon) if name]


class FinetuneConfig(Config, frozen=True):
    file: str = ""  # a table with `text` and `label`, or `tokens` and `tags`; if empty, `run` skips `finetune`
    encoding: str = DEFAULT_ENCODING
    name: Annotated[str, Meta(pattern=r"^\w[\w.-]*$")] = "default"
    backbone: str | None = None  # a Hub name or a directory
    false_alarm: Annotated[float, Meta(gt=0, lt=1)] | None = None  # maximum false positive rate; enables moderation
    harmless: str | int | bool | None = None  # the label of harmless texts; None detects it by name
    epochs: PositiveFloat = 20
    moderation_epochs: PositiveFloat = 4  # replaces `epochs` if `false_alarm` is set
    tagging_epochs: PositiveFloat = 8
    learning_rate: PositiveFloat = 4e-3
    backbone_epochs: PositiveFloat = 4
    backbone_learning_rate: PositiveFloat = 1e-4
    validation: Annotated[float, Meta(ge=0, lt=0.5)] = 0.05  # fraction of the rows held out
    noise: bool = True  # train on misspelled copies too
    front_end: bool = True  # False trains a baseline: the backbone alone, or a tagger on an embedding table
    minutes: PositiveFloat | None = None  # a time budget; None is unlimited
    seed: Annotated[int, Meta(ge=0)] = 0

    def get_source_paths(self) -> list[Path]:
        return [Path(self.file)] if self.file else []
