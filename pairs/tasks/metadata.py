"""The schema of `task.json`. Each `rename` table maps attribute names to stored keys."""

from pathlib import Path

import msgspec

from pairs.model.metadata import FORMAT_VERSION, read_metadata

TASK_FILE = "task.json"

type Label = str | int | bool


class ModerationThreshold(msgspec.Struct, frozen=True, rename={"harmless_index": "harmless"}):
    harmless_index: int  # the index of the harmless label in `TaskMetadata.labels`
    threshold: float  # a text is flagged if the total probability of the harmful labels exceeds this value


class TaggerMetadata(msgspec.Struct, frozen=True):
    transitions: list[list[float]]  # [previous tag, tag] scores; the last row and column are the sentence boundary
    characters: str = ""  # the BiLSTM's character vocabulary
    words: list[str] = []  # the BiLSTM's word vocabulary; empty if the task has a front end


class TaskMetadata(msgspec.Struct, frozen=True, rename={"moderation": "alarm"}):
    labels: list[Label]
    backbone: str | None  # the name of a pretrained transformer
    front_end: bool  # whether the task's directory contains a fine-tuned copy of the pairs model
    moderation: ModerationThreshold | None = None
    tagging: TaggerMetadata | None = None
    format: int = FORMAT_VERSION

    def save(self, directory: Path) -> None:
        (directory / TASK_FILE).write_bytes(msgspec.json.encode(self))


def read_task_metadata(directory: Path) -> TaskMetadata:
    return read_metadata(directory / TASK_FILE, TaskMetadata)
