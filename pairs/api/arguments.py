"""Resolves the path arguments of the public functions."""

import glob
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pairs.errors import PairsError

if TYPE_CHECKING:
    from pairs.workdir import Workdir

type PathLike = str | Path
type PathPatterns = PathLike | Iterable[PathLike]  # paths or glob patterns
type Summary = dict[str, Any]  # a stage's counts (including dropped rows), metrics and output paths


def open_workdir(path: PathLike) -> "Workdir":
    from pairs.workdir import Workdir

    return Workdir(path)


def resolve_log_paths(logs: PathPatterns, workdir: PathLike) -> list[Path]:
    from pairs.io.lines import STDIN
    from pairs.workdir.directory import find_log_files

    names = [logs] if isinstance(logs, str | Path) else logs
    paths = [path for name in names for path in ([STDIN] if Path(name) == STDIN else expand_paths(name))]
    return [log for path in paths for log in (find_log_files(path, open_workdir(workdir)) if path.is_dir() else [path])]


def expand_paths(files: PathPatterns) -> list[Path]:
    paths: list[Path] = []
    for name in [files] if isinstance(files, str | Path) else files:
        matches = [name] if Path(name).exists() else sorted(glob.glob(str(name), recursive=True))  # noqa: PTH207
        if not matches:
            raise PairsError(f"There is no file {str(name)!r}.")
        paths += map(Path, matches)
    return paths
