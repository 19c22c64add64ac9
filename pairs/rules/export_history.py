"""The record of a workdir's exports: the peak confidence of each pair, and the files that may be overwritten."""

from pathlib import Path
from typing import Self

import msgspec
import polars as pl
import xxhash

from pairs.errors import PairsError
from pairs.io.digests import hash_file
from pairs.io.outputs import write_atomically
from pairs.model.metadata import FORMAT_VERSION, read_metadata
from pairs.workdir import EXPORTS_FILE, Workdir

_MAX_STDOUT_DIGESTS = 1000


class ExportHistory(msgspec.Struct, rename={"file_digests": "files", "stdout_digests": "printed"}):
    format: int
    peaks: list[tuple[str, str, float]] | None = None  # (misspelled, correct, peak); None before the first export
    file_digests: dict[str, str] = {}  # keyed by absolute path
    stdout_digests: list[str] = []  # oldest first; the user may have redirected these exports to any path

    @classmethod
    def from_workdir(cls, workdir: Workdir) -> Self:
        return read_metadata(workdir / EXPORTS_FILE, cls) if (workdir / EXPORTS_FILE).exists() else cls(FORMAT_VERSION)

    def save(self, workdir: Workdir) -> None:
        with write_atomically(workdir / EXPORTS_FILE) as file:
            file.write(msgspec.json.encode(self))

    def get_peak_table(self) -> pl.DataFrame:
        return pl.DataFrame(self.peaks, {"misspelled": str, "correct": str, "peak": pl.Float32}, orient="row")


def check_replaceable(path: Path, workdir: Workdir) -> None:
    """Raises if `path` is a non-empty file whose digest matches no export from `workdir`."""
    history = ExportHistory.from_workdir(workdir)
    digests = (*history.file_digests.values(), *history.stdout_digests)
    if path.is_file() and path.stat().st_size and hash_file(path) not in digests:
        raise PairsError(
            f"{path} was not written from {workdir.path}, or has been changed. "
            "Choose another path, or replace it with --overwrite (`overwrite = true` in a recipe)."
        )


def write_tracked_file(path: Path, text: str, workdir: Workdir) -> None:
    if not path.parent.is_dir():
        raise PairsError(f"There is no directory {path.parent} for {path.name}.")
    with write_atomically(path) as file:
        file.write(text.encode())
    if path.is_file():
        history = ExportHistory.from_workdir(workdir)
        history.file_digests[str(path.resolve())] = hash_file(path)
        history.save(workdir)


def record_stdout_export(text: str, workdir: Workdir) -> None:
    """Records the digest of `text`, so that a later export may replace FILE after `pairs export solr > FILE`."""
    history, digest = ExportHistory.from_workdir(workdir), xxhash.xxh3_128_hexdigest(text.encode())
    other_digests = [other for other in history.stdout_digests if other != digest]
    history.stdout_digests = [*other_digests, digest][-_MAX_STDOUT_DIGESTS:]
    history.save(workdir)
