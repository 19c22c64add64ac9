"""`Workdir` checks whether stage outputs are current and commits new outputs. `find_log_files` skips them."""

import errno
import hashlib
import os
import shlex
import shutil
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from pairs.config import DEFAULT_WORKDIR, Config
from pairs.errors import PairsError
from pairs.io.digests import hash_file
from pairs.io.outputs import PRIVATE_DIRECTORY_MODE, delete_on_sigterm, restrict_to_owner
from pairs.version import __version__
from pairs.workdir import manifests, stages
from pairs.workdir.commits import StagingDirectory, apply_commit, check_untracked_files, commit_stage
from pairs.workdir.manifests import Manifest, find_changed_source
from pairs.workdir.stages import COUNTS_DIRECTORY, MINE, STAGING_DIRECTORY, TRAIN, Stage

_EMPTY_CONFIG = Config()


class Workdir:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self._delete_unmasked_files()

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    def format_command(self, stage: Stage) -> str:
        option = "" if self.path == Path(DEFAULT_WORKDIR) else f" --workdir {shlex.quote(str(self.path))}"
        return f"pairs {stage.name}{stage.arguments}{option}"

    def get_manifest(self, stage: Stage) -> Manifest | None:
        """Returns None unless the manifest and all outputs of `stage` exist."""
        self.recover_commit()
        path = self / stage.manifest_name
        if not path.exists() or not all((self / name).exists() for name in stage.outputs):
            return None
        try:
            return manifests.read_manifest(path)
        except msgspec.DecodeError as error:
            raise PairsError(f"{path} is corrupt ({error}). Run `{self.format_command(stage)}`.") from error

    def require_manifest(self, stage: Stage) -> Manifest:
        if (manifest := self.get_manifest(stage)) is None:
            raise PairsError(f"{self / stage.outputs[0]} does not exist. Run `{self.format_command(stage)}` first.")
        return manifest

    def recover_commit(self) -> None:
        """Completes the commit of a killed process."""
        if (self / stages.COMMITTED_DIRECTORY).exists():
            with self._acquire_lock():
                apply_commit(self.path)

    def is_managed_path(self, path: Path) -> bool:
        """Whether `path` is reserved for a file that pairs writes in this workdir."""
        if self.path.resolve() not in path.resolve().parents:
            return False
        name, *subpath = path.resolve().relative_to(self.path.resolve()).parts
        is_task_file = name.startswith("task-") and bool(subpath)
        return name in stages.RESERVED_NAMES or name.endswith(".manifest.json") or is_task_file

    def find_latest_task(self) -> str | None:  # None if no task has been fine-tuned
        paths = sorted(self.path.glob("finetune-*.manifest.json"), key=lambda path: path.stat().st_mtime_ns)
        return paths[-1].name.removeprefix("finetune-").removesuffix(".manifest.json") if paths else None

    def has_started(self, stage: Stage) -> bool:
        """Whether `stage` or any of its transitive dependencies has run."""
        return self.get_manifest(stage) is not None or any(map(self.has_started, stage.dependencies))

    def require_stage(self, stage: Stage, check_sources: bool = True) -> Manifest:
        """Returns the manifest if `stage` is current. Otherwise raises an error that names the command to run."""
        check_sources = check_sources and stage is not TRAIN  # a trained model stays usable after an input file changes
        self.require_inputs(stage, check_sources)
        manifest, hint = self.require_manifest(stage), f"Run `{self.format_command(stage)}` first."
        if manifest.inputs != self.hash_inputs(stage):
            raise PairsError(f"{self / stage.outputs[0]} is older than its inputs. {hint}")
        if check_sources and (changed_path := find_changed_source(stage, manifest, self.path)):
            raise PairsError(f"{changed_path} has changed since `pairs {stage.name}` read it. {hint}")
        return manifest

    def require_inputs(self, stage: Stage, check_sources: bool = True) -> None:
        """Calls `require_stage` on each started dependency of `stage`, or on the first dependency if none started."""
        for dependency in list(filter(self.has_started, stage.dependencies)) or stage.dependencies[:1]:
            self.require_stage(dependency, check_sources)

    def is_current(self, stage: Stage, config: Config = _EMPTY_CONFIG, sources: Iterable[Path] = ()) -> bool:
        """Whether running `stage` with `config` on `sources` would change nothing."""
        manifest, paths = self.get_manifest(stage), _collect_sources(config, sources)
        expected = (__version__, config.to_dict(), self.hash_inputs(stage), paths.keys())
        if not manifest or (manifest.version, manifest.config, manifest.inputs, manifest.sources.keys()) != expected:
            return False
        return all(manifests.is_unchanged(path, manifest.sources[name]) for name, path in paths.items())

    def hash_inputs(self, stage: Stage) -> dict[str, str]:  # keyed as in `Manifest.inputs`
        digests = {name: hash_file(self / name) for name in stage.optional_inputs if (self / name).exists()}
        completed = filter(self.get_manifest, stage.dependencies)
        return digests | {dependency.name: self._hash_outputs(dependency) for dependency in completed}

    @contextmanager
    def write_stage(
        self, stage: Stage, config: Config = _EMPTY_CONFIG, sources: Iterable[Path] = ()
    ) -> Iterator[StagingDirectory]:
        """Yields a directory for the outputs of `stage`, and commits them atomically if the block succeeds."""
        self.require_inputs(stage)
        paths = _collect_sources(config, sources)
        fingerprints = {name: manifests.compute_fingerprint(path) for name, path in paths.items()}
        with self._acquire_lock():
            apply_commit(self.path)
            self.require_inputs(stage)  # another process may have committed before the lock was acquired
            check_untracked_files(self.path, stage)
            inputs = self.hash_inputs(stage)  # before the stage runs, because `review` may append decisions meanwhile
            manifest = Manifest.create(config.to_dict(), inputs, fingerprints)
            staging = StagingDirectory(self / STAGING_DIRECTORY)
            shutil.rmtree(staging.path, ignore_errors=True)
            staging.path.mkdir(PRIVATE_DIRECTORY_MODE)
            if stage is MINE:
                (self / COUNTS_DIRECTORY).mkdir(PRIVATE_DIRECTORY_MODE, exist_ok=True)
                restrict_to_owner(self / COUNTS_DIRECTORY)
            try:
                with delete_on_sigterm(staging.path) if stage is MINE else nullcontext():
                    yield staging
                commit_stage(self.path, stage, staging, manifest)
            except Exception as error:  # for a full disk, libraries raise different types, all with the strerror text
                for cause in map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)):
                    if cause in str(error):
                        raise PairsError(f"{cause} in {self.path}. Free some space, and rerun.") from error
                raise
            finally:
                shutil.rmtree(staging.path, ignore_errors=True)
                restrict_to_owner(self / COUNTS_DIRECTORY)
            apply_commit(self.path)

    def _delete_unmasked_files(self) -> None:
        """Deletes version 1 count caches and staging directories, because they contain unmasked log text."""
        paths = list(self.path.glob(f"{COUNTS_DIRECTORY}/v1-*"))
        if any(self.path.glob(f"{STAGING_DIRECTORY}/pipe-*")) or any(self.path.glob(f"{STAGING_DIRECTORY}/v1-*")):
            paths.append(self / STAGING_DIRECTORY)
        for path in paths:
            shutil.rmtree(path, ignore_errors=True)  # the workdir may be read-only
        if paths:
            names = *stages.PRIVATE_OUTPUTS, COUNTS_DIRECTORY, stages.CHECKPOINTS_DIRECTORY, stages.REPORT_FILE
            restrict_to_owner(*(self / name for name in names))

    def _hash_outputs(self, stage: Stage) -> str:
        tracked_files = getattr(manifests.read_stage_manifest(self.path, stage), "files", None)
        files = stage.list_output_files(self.path)
        digests = [hash_file(path) for name, path in files.items() if tracked_files is None or name in tracked_files]
        return hashlib.sha256("".join(digests).encode()).hexdigest()

    def _acquire_lock(self) -> AbstractContextManager:
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            return FileLock(self / ".lock").acquire(timeout=1)
        except Timeout as error:
            raise PairsError(f"Another command is writing to {self.path}. Wait, or use another --workdir.") from error


def _collect_sources(config: Config, sources: Iterable[Path]) -> dict[str, Path]:
    """`sources` and the files that `config` names, keyed as in `Manifest.sources`."""
    return {str(path.resolve()): path for path in (*sources, *config.get_source_paths())}


def find_log_files(directory: Path, workdir: Workdir) -> list[Path]:
    """Lists `directory` recursively, without workdir files, READMEs, hidden files and markers such as `_SUCCESS`."""
    if not (paths := sorted(path for path in _iter_files(directory) if not workdir.is_managed_path(path))):
        raise PairsError(f"There is no log in the directory {directory}.")
    return paths


def _iter_files(directory: Path) -> Iterator[Path]:
    for path in directory.iterdir():
        if path.name.lower().startswith((".", "_", "readme")):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink():
            is_workdir = (path / ".lock").exists() and any(path.glob("*.manifest.json"))
            yield from () if is_workdir else _iter_files(path)
