"""Atomically replaces a stage's outputs, without overwriting the user's files."""

import logging
import os
import re
import shutil
from collections.abc import Collection
from copy import replace
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from pairs.errors import PairsError
from pairs.io.digests import hash_file
from pairs.io.outputs import restrict_to_owner
from pairs.io.records import write_record
from pairs.workdir.manifests import Manifest, read_stage_manifest
from pairs.workdir.stages import ARCHIVE_DIRECTORY, COMMITTED_DIRECTORY, PRIVATE_OUTPUTS, Stage

_SHARD_NAME = re.compile(r"shards/\w+/\d{5}\.parquet")
_BACKUP_NAME = ".replaced"  # holds the previous output directories until the commit is complete


@dataclass
class StagingDirectory:
    """A stage's uncommitted results. The commit deletes any entry of `path` that is not in `Stage.outputs`."""

    path: Path
    summary: dict[str, Any] = field(default_factory=dict)


def commit_stage(workdir: Path, stage: Stage, staging: StagingDirectory, manifest: Manifest) -> None:
    """Writes `manifest` with the summary and file digests, and renames `staging.path` to `COMMITTED_DIRECTORY`."""
    for temp_path in [path for path in staging.path.iterdir() if path.name not in stage.outputs]:
        shutil.rmtree(temp_path) if temp_path.is_dir() else temp_path.unlink()
    restrict_to_owner(*(staging.path / name for name in PRIVATE_OUTPUTS))
    file_digests = {name: hash_file(path) for name, path in stage.list_output_files(staging.path).items()}
    write_record(staging.path / stage.manifest_name, replace(manifest, summary=staging.summary, files=file_digests))
    for name in check_untracked_files(workdir, stage, file_digests):  # preserves the user's files in output directories
        (staging.path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(workdir / name, staging.path / name, follow_symlinks=False)
    previous_manifest = read_stage_manifest(workdir, stage)
    has_new_inputs = previous_manifest is not None and previous_manifest.inputs != manifest.inputs
    if stage.archive_on_replace and has_new_inputs and (output := workdir / stage.outputs[0]).exists():
        archive_paths = (workdir / ARCHIVE_DIRECTORY / f"{output.name}-{number}" for number in count(1))
        archive_path = next(path for path in archive_paths if not path.exists())
        shutil.copytree(output, staging.path / ARCHIVE_DIRECTORY / archive_path.name, symlinks=True)
        logging.getLogger("pairs").info(f"{output} was trained on other data. It is archived as {archive_path}.")
    # The commit point: if the process is killed after this rename, the next command calls `apply_commit`.
    staging.path.rename(workdir / COMMITTED_DIRECTORY)


def check_untracked_files(workdir: Path, stage: Stage, new_names: Collection[str] = ()) -> list[str]:
    """Lists the user's files under `stage.outputs`. Raises `PairsError` if `stage` would overwrite any of them."""
    previous, existing = read_stage_manifest(workdir, stage), stage.list_output_files(workdir)
    if previous is None:
        untracked, new_names = [name for name in stage.outputs if os.path.lexists(workdir / name)], stage.outputs
    elif previous.files is None:
        # The manifest has no file list, so assume that pairs wrote `new_names` and every file named like a shard.
        tracked = {*new_names, *stage.outputs}
        untracked = [name for name in existing if name not in tracked and not _SHARD_NAME.fullmatch(name)]
    else:
        digests = previous.files
        untracked = [name for name, path in existing.items() if name not in digests or hash_file(path) != digests[name]]
        new_names = {*new_names, *digests}
    if conflicts := [workdir / name for name in untracked if name in new_names]:
        hint = "Move it, or use another --workdir."
        raise PairsError(f"{conflicts[0]} was not written by pairs, or has been changed. {hint}")
    return untracked


def apply_commit(workdir: Path) -> None:
    """Moves committed outputs to their final paths, by rename and the manifest last. Idempotent."""
    if not (committed_directory := workdir / COMMITTED_DIRECTORY).exists():
        return
    for archived_path in list((committed_directory / ARCHIVE_DIRECTORY).glob("*")):
        (workdir / ARCHIVE_DIRECTORY).mkdir(exist_ok=True)
        archived_path.rename(workdir / ARCHIVE_DIRECTORY / archived_path.name)
    outputs = [path for path in committed_directory.iterdir() if path.name not in (ARCHIVE_DIRECTORY, _BACKUP_NAME)]
    for output in sorted(outputs, key=lambda path: path.name.endswith(".manifest.json")):
        if output.is_dir() and os.path.lexists(workdir / output.name):
            (committed_directory / _BACKUP_NAME).mkdir(exist_ok=True)
            (workdir / output.name).rename(committed_directory / _BACKUP_NAME / output.name)
        output.replace(workdir / output.name)
    shutil.rmtree(committed_directory)
