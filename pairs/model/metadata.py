"""Reads and writes the JSON metadata of models, tasks and indexes."""

from pathlib import Path

import msgspec

from pairs.config import NetworkConfig
from pairs.errors import PairsError
from pairs.io.records import decode_record, write_record

FORMAT_VERSION = 1


class ModelMetadata(msgspec.Struct, frozen=True):
    format: int
    characters: str  # `CharacterVocabulary.characters`
    network: NetworkConfig
    parameters: int  # the network's parameter count
    teacher: str | None  # None if only stage 1 was trained
    curves: dict[str, list[dict[str, float]]]  # the metrics over time, keyed by training phase

    def save(self, model_directory: Path) -> None:
        write_record(model_directory / "model.json", self)


def read_model_metadata(directory: Path) -> ModelMetadata:
    if not (directory / "model.json").exists():
        raise PairsError(f"{directory} contains no model. Run `pairs train`, or pass a workdir's `model` directory.")
    return read_metadata(directory / "model.json", ModelMetadata)


def read_metadata[T](path: Path, record_type: type[T]) -> T:
    try:
        return decode_record(path.read_bytes(), record_type, FORMAT_VERSION, path)
    except msgspec.DecodeError as error:
        raise PairsError(f"{path} is corrupt: {error}.") from error
