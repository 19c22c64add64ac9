"""The working directory: stage manifests, staleness checks and atomic commits."""

# ruff: noqa: F401 (these imports are the package's interface)
from pairs.workdir.commits import StagingDirectory
from pairs.workdir.directory import Workdir
from pairs.workdir.stages import (
    CHARACTER_MODEL,
    COUNTS_DIRECTORY,
    DECISIONS_FILE,
    EVAL,
    EXPORTS_FILE,
    IMPORT,
    MINE,
    NEGATIVES,
    SCORE,
    TRAIN,
    Stage,
    create_task_stage,
)
