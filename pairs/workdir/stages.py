"""The pipeline stages, with their outputs and dependencies."""

from dataclasses import dataclass
from pathlib import Path

COUNTS_DIRECTORY = ".counts"  # the count cache of `mine`
CHARACTER_MODEL = "chinese"  # stored name of the character speller's directory, in a workdir and in a model
ARCHIVE_DIRECTORY = "earlier"  # holds replaced models and tasks
DECISIONS_FILE = "decisions.jsonl"  # append-only; written by `review`
EXPORTS_FILE = "exports.json"  # the export history
REPORT_FILE = "report.html"
CHANGES_FILE = "changes.csv"  # the rule changes of the last nightly run
STAGING_DIRECTORY = ".draft"  # the uncommitted outputs of the running stage
COMMITTED_DIRECTORY = ".committed"  # holds committed outputs until they are moved to their final paths
CHECKPOINTS_DIRECTORY = ".checkpoints"
PRIVATE_OUTPUTS = ("sentences.parquet", CHARACTER_MODEL)  # owner-only, because these outputs contain log text


@dataclass(frozen=True)
class Stage:
    name: str
    outputs: tuple[str, ...]
    dependencies: tuple[Stage, ...] = ()
    arguments: str = ""  # appended to the command in error messages
    suffix: str = ""  # appended to `name` in `manifest_name`, so that each task has a separate manifest
    archive_on_replace: bool = False  # if the inputs changed, keep the previous `outputs[0]` in `ARCHIVE_DIRECTORY`
    optional_inputs: tuple[str, ...] = ()  # files in the workdir that the stage reads if they exist

    @property
    def manifest_name(self) -> str:
        return f"{self.name}{self.suffix}.manifest.json"

    def list_output_files(self, root: Path) -> dict[str, Path]:
        """The existing files at or below `outputs`, keyed by their paths relative to `root`."""
        paths = [path for name in self.outputs for path in (root / name, *sorted((root / name).rglob("*")))]
        return {path.relative_to(root).as_posix(): path for path in paths if path.is_file()}


MINE = Stage("mine", ("candidates.parquet", "words.parquet", "sentences.parquet", CHARACTER_MODEL), arguments=" LOG...")
SCORE = Stage("score", ("pairs.parquet", "scores.parquet"), (MINE,), optional_inputs=(DECISIONS_FILE,))
IMPORT = Stage("import", ("imported.parquet",), arguments=" FILE...")
NEGATIVES = Stage("negatives", ("shards",), (SCORE, IMPORT), optional_inputs=(DECISIONS_FILE,))
TRAIN = Stage("train", ("model",), (NEGATIVES,), archive_on_replace=True)
EVAL = Stage("eval", ("metrics.json",), (TRAIN,))
NIGHTLY = Stage("nightly", (), (SCORE, IMPORT))  # always runs, because it writes outside the workdir

_OUTPUTS = [name for stage in (MINE, SCORE, IMPORT, NEGATIVES, TRAIN, EVAL) for name in stage.outputs]
RESERVED_NAMES = (*_OUTPUTS, "index", ARCHIVE_DIRECTORY, DECISIONS_FILE, EXPORTS_FILE, REPORT_FILE, CHANGES_FILE)


def create_task_stage(name: str) -> Stage:
    return Stage("finetune", (f"task-{name}",), (TRAIN,), f" FILE --name {name}", f"-{name}", archive_on_replace=True)
