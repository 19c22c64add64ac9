"""A manifest records the configuration, inputs and outputs of a stage, so that later changes are detected."""

import logging
import time
from functools import cache
from pathlib import Path
from stat import S_ISREG
from typing import Any, Self

import msgspec

from pairs.io.digests import hash_file
from pairs.io.lines import STDIN
from pairs.io.records import decode_record
from pairs.version import __version__
from pairs.workdir.stages import IMPORT, MINE, Stage

MANIFEST_FORMAT_VERSION = 1
_WORD_LIST_COLUMNS = {"protect": "protected", "lexicon": "given"}  # setting -> boolean column of words.parquet
_warn_once = cache(logging.getLogger("pairs").warning)


class Manifest(msgspec.Struct, frozen=True):
    format: int
    version: str  # the version of pairs that ran the stage
    config: dict[str, Any]
    inputs: dict[str, str]  # name of a dependency or an optional input -> digest
    sources: dict[str, str]  # path of a user's file -> fingerprint (a digest; size and mtime in old manifests)
    summary: dict[str, Any]
    files: dict[str, str] | None = None  # output file -> digest; None if it is malformed or has no file list
    start_directory: str = msgspec.field(default=".", name="started_in")  # the base of relative paths in `config`

    @classmethod
    def create(cls, config: dict[str, Any], inputs: dict[str, str], sources: dict[str, str]) -> Self:
        """The manifest of a stage that starts now, without `summary` and `files`."""
        return cls(MANIFEST_FORMAT_VERSION, __version__, config, inputs, sources, {}, start_directory=str(Path.cwd()))


def read_manifest(path: Path) -> Manifest:
    return decode_record(path.read_bytes(), Manifest, MANIFEST_FORMAT_VERSION, path)


def read_stage_manifest(workdir: Path, stage: Stage) -> Manifest | None:
    """Returns None if the manifest file is missing, and an empty manifest if it is malformed. Ignores outputs."""
    try:
        return read_manifest(workdir / stage.manifest_name)
    except FileNotFoundError:
        return None
    except msgspec.DecodeError:
        return Manifest.create(config={}, inputs={}, sources={})


def compute_fingerprint(path: Path) -> str:
    """Returns the digest of a regular file, or the current time for a pipe, so that a pipe is never up to date."""
    return f"read at {time.time_ns()}" if path == STDIN or not S_ISREG(path.stat().st_mode) else hash_file(path)


def is_unchanged(path: Path, fingerprint: str) -> bool | None:
    """Whether `path` matches `fingerprint`. None if `fingerprint` has no digest and only the mtime differs."""
    size, separator, mtime = fingerprint.partition(" bytes at ")
    if not separator:
        return fingerprint == compute_fingerprint(path)
    status = path.stat()
    return int(size) == status.st_size and (int(mtime) == status.st_mtime_ns or None)


def is_relocated(manifest: Manifest, workdir: Path) -> bool:
    """Whether `workdir` is outside the directory in which the stage was started."""
    return not workdir.resolve().is_relative_to(manifest.start_directory)


def resolve_source(manifest: Manifest, setting: str, workdir: Path) -> Path:
    """Resolves `config[setting]` against `start_directory`, or the current directory if `workdir` was moved there."""
    path = Path(manifest.config[setting])
    is_moved_to_cwd = is_relocated(manifest, workdir) and workdir.resolve().is_relative_to(Path.cwd())
    return path if is_moved_to_cwd and path.is_file() else manifest.start_directory / path


def find_changed_source(stage: Stage, manifest: Manifest, workdir: Path) -> Path | None:
    """Returns a changed input file that invalidates `stage`, or None. Ignores logs, because they grow and rotate."""
    if stage is IMPORT:
        existing = {Path(name): fingerprint for name, fingerprint in manifest.sources.items() if Path(name).is_file()}
        return next((path for path, fingerprint in existing.items() if is_unchanged(path, fingerprint) is False), None)
    for setting in ("catalog", *_WORD_LIST_COLUMNS) if stage is MINE else ():
        if not manifest.config.get(setting) or not (path := resolve_source(manifest, setting, workdir)).is_file():
            continue
        fingerprint = manifest.sources.get(str(Path(manifest.start_directory, manifest.config[setting]).resolve()))
        is_match = is_unchanged(path, fingerprint) if fingerprint else None  # None: unknown
        if setting == "catalog":  # only a warning, because exported rules are checked against the current catalog
            if is_match is False:
                _warn_once(f"{path} has changed since `pairs mine`. Mine again to update the pairs.")
        elif is_match is False or (is_match is None and _has_new_words(path, setting, manifest, workdir)):
            return path
    return None


def _has_new_words(path: Path, setting: str, manifest: Manifest, workdir: Path) -> bool:
    """Whether the word list at `path` has a word that words.parquet does not flag for `setting`."""
    import polars as pl

    from pairs.io.tables import read_words
    from pairs.text import tokens

    entries = read_words(path, manifest.config["encoding"])
    known_words = pl.read_parquet(workdir / "words.parquet").filter(_WORD_LIST_COLUMNS[setting])["word"].implode()
    # An entry in Han characters is recorded whole, and any other entry as separate words.
    return not tokens.count_words(entries.filter(~entries.is_in(known_words)))["word"].is_in(known_words).all()
