"""JSON records with a format version, such as manifests and model metadata."""

from pathlib import Path

import msgspec

from pairs.errors import PairsError


class _VersionHeader(msgspec.Struct):
    format: int = 1


def decode_record[T](data: bytes | str, record_type: type[T], max_version: int, source: Path | str) -> T:
    """Raises `msgspec.DecodeError` if `data` is malformed, so that the caller can add a hint."""
    # The version is decoded separately, because a newer record may have any schema.
    if (version := msgspec.json.decode(data, type=_VersionHeader).format) > max_version:
        raise PairsError(f"{source} has format {version}, and this version reads {max_version}. Upgrade pairs.")
    return msgspec.json.decode(data, type=record_type)


def write_record(path: Path, record: object) -> None:
    path.write_bytes(msgspec.json.format(msgspec.json.encode(record)))
