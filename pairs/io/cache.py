"""A disk cache for tables that depend only on installed packages and on source code."""

import ast
import hashlib
import sys
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl
from platformdirs import user_cache_path

from pairs.io.outputs import write_atomically


def hash_source_files(paths: Iterable[Path]) -> str:  # `paths` must not be empty
    if not (contents := [path.read_bytes() for path in sorted(paths)]):
        raise ValueError("paths is empty: the cache key would not change with the code.")
    return hashlib.sha256(b"".join(contents)).hexdigest()[:16]


def find_source_files(module_name: str) -> set[Path]:
    """The files of `module_name` and its transitive module-level imports, excluding other top-level packages."""
    root = Path(sys.modules[module_name.partition(".")[0]].__path__[0]).parent
    files, pending_modules = set[Path](), [module_name]
    while pending_modules:
        module_path = root.joinpath(*pending_modules.pop().split("."))
        for path in {module_path.with_suffix(".py"), module_path / "__init__.py"} - files:
            if path.is_file():
                files.add(path)
                pending_modules += _list_imports(path, path.parent.relative_to(root).parts)
    return files


@cache
def _list_imports(path: Path, package: tuple[str, ...]) -> list[str]:
    """The dotted names that the file at `path` imports from the top-level package `package[0]`."""
    names = []
    for node in ast.parse(path.read_bytes()).body:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module_name = resolve_name("." * node.level + (node.module or ""), ".".join(package))
            names += [module_name, *(f"{module_name}.{alias.name}" for alias in node.names)]
    return [name for name in names if name.partition(".")[0] == package[0]]


class TableCache:
    def __init__(self, prefix: str, packages: Iterable[str], source_files: Iterable[Path]) -> None:
        """Entries are invalidated when one of `packages` is reinstalled or one of `source_files` changes."""
        self._prefix, self._packages, self._source_files = prefix, packages, sorted(source_files)

    def __call__(self, name: str, build: Callable[[], pl.DataFrame]) -> pl.DataFrame:
        return pl.read_ipc(self._ensure_file(name, "arrow", lambda file: build().write_ipc(file)))

    def load_array(self, name: str, build: Callable[[], np.ndarray]) -> np.ndarray:
        """The array is mapped copy-on-write, so only accessed pages are read and the cache file never changes."""
        return np.asarray(np.load(self._ensure_file(name, "npy", lambda file: np.save(file, build())), mmap_mode="c"))

    def _ensure_file(self, name: str, suffix: str, write: Callable[[BinaryIO], object]) -> Path:
        path = user_cache_path("pairs", ensure_exists=True) / f"{self._prefix}-{name}-{self._digest}.{suffix}"
        if not path.exists():
            with write_atomically(path) as file:
                write(file)
        return path

    @cached_property
    def _digest(self) -> str:
        package_files = [Path(spec.origin) for name in self._packages if (spec := find_spec(name)) and spec.origin]
        mtimes = [str(file.stat().st_mtime_ns).encode() for file in package_files]
        return hashlib.sha256(b"".join([hash_source_files(self._source_files).encode(), *mtimes])).hexdigest()[:16]
