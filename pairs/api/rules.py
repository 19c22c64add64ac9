"""Reviewing, exporting, replaying, comparing and reporting on correction rules."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from pairs.api.arguments import PathLike, PathPatterns, open_workdir, resolve_log_paths
from pairs.config import DEFAULT_ENCODING, DEFAULT_WORKDIR, override_config
from pairs.config.rules import ArtifactFormat, ExportFormat, ReviewConfig, RulesConfig
from pairs.errors import PairsError

if TYPE_CHECKING:
    from pairs.rules.diff import RuleDiff
    from pairs.rules.export import ExportResult
    from pairs.rules.replay import ReplayResult
    from pairs.rules.review import ReviewQueue
    from pairs.rules.review_decisions import DecisionSummary
    from pairs.workdir import Workdir


def review(
    workdir: PathLike = DEFAULT_WORKDIR,
    *,
    top: int | None = None,
    sample: int | None = None,
    min_conf: float | None = None,
    catalog: PathLike | None = None,
) -> "ReviewQueue":
    """The undecided pairs with the highest traffic times risk, or a random `sample` of the rules."""
    from pairs.rules.review import build_review_queue
    from pairs.rules.review_decisions import rescore_pairs
    from pairs.rules.selection import select_rules

    config, directory = override_config(ReviewConfig(), top=top, sample=sample), open_workdir(workdir)
    rescore_pairs((), directory)  # applies the decisions of an interrupted review
    selection = select_rules(override_config(RulesConfig(), min_conf=min_conf, catalog=catalog), directory)
    return build_review_queue(config, selection, directory)


def decide(
    workdir: PathLike = DEFAULT_WORKDIR,
    *,
    accept: str | Iterable[str] = (),
    reject: str | Iterable[str] = (),
    retarget: Mapping[str, str] | None = None,
    undo: str | Iterable[str] = (),
    sheet: PathLike | None = None,
    encoding: str = DEFAULT_ENCODING,
) -> "DecisionSummary":
    """Record decisions on misspelled words, and rescore. `sheet` is the path of a completed review CSV."""
    from pairs.rules.review_decisions import read_review_csv, record_decisions, rescore_pairs
    from pairs.scoring.decisions import Decision, DecisionKind

    directory = open_workdir(workdir)
    decisions = read_review_csv(Path(sheet), encoding, directory) if sheet else []
    words_by_kind: dict[DecisionKind, str | Iterable[str]] = {"accept": accept, "reject": reject, "undo": undo}
    for kind, words in words_by_kind.items():
        for word in [words] if isinstance(words, str) else words:
            decisions.append(Decision(decision=kind, misspelled=word))
    for word, correction in (retarget or {}).items():
        decisions.append(Decision(decision="retarget", misspelled=word, correct=correction))
    return rescore_pairs(record_decisions(decisions, directory), directory)


def export(
    format: ExportFormat,
    workdir: PathLike = DEFAULT_WORKDIR,
    *,
    out: PathLike | None = None,
    overwrite: bool = False,
    keep: PathLike | None = None,
    min_conf: float | None = None,
    variants: bool | None = None,
    catalog: PathLike | None = None,
    encoding: str | None = None,
) -> "ExportResult":
    """Format the rules, and write them to `out` if given. Rules in the earlier export `keep` get a lower threshold."""
    from pairs.rules.deployed import DeployedRules
    from pairs.rules.export import export_list
    from pairs.rules.export_history import check_replaceable
    from pairs.rules.selection import select_rules

    if format not in get_args(ExportFormat):
        raise PairsError(f"There is no format {format!r}. Choose from: {', '.join(get_args(ExportFormat))}.")
    config = override_config(RulesConfig(), min_conf=min_conf, variants=variants, catalog=catalog, encoding=encoding)
    directory, path = open_workdir(workdir), Path(out) if out else None
    if path and directory.is_managed_path(path):
        raise PairsError(f"{path} is one of the workdir's own files. Choose another --out.")
    if format == "dataset" or format == "triplets" or format == "vectors":
        return _export_artifact(format, directory, path)
    if path and not overwrite:
        check_replaceable(path, directory)
    deployed = DeployedRules.from_file(Path(keep)).rules if keep else None
    return export_list(format, select_rules(config, directory, deployed), directory, path)


def replay(
    logs: PathPatterns = (),
    workdir: PathLike = DEFAULT_WORKDIR,
    *,
    catalog: PathLike | None = None,
    min_conf: float | None = None,
    field: str | None = None,
    encoding: str | None = None,
) -> "ReplayResult":
    """Apply the rules to the mined queries, or to `logs`, which are read with the configuration of `mine`."""
    from pairs.rules.replay import replay_rules
    from pairs.rules.selection import select_rules

    directory, paths = open_workdir(workdir), resolve_log_paths(logs, workdir)
    config = override_config(RulesConfig(), min_conf=min_conf, catalog=catalog, encoding=encoding)
    selection = select_rules(config, directory)
    if not paths:
        return replay_rules(selection, directory)

    from pairs.rules.held_out_logs import HeldOutLogs, load_mine_config

    mine_config = override_config(load_mine_config(directory), field=field, encoding=encoding)
    return replay_rules(selection, directory, HeldOutLogs(paths, mine_config))


def diff(
    old: PathLike,
    workdir: PathLike = DEFAULT_WORKDIR,
    *,
    min_conf: float | None = None,
    variants: bool | None = None,
    catalog: PathLike | None = None,
    encoding: str = DEFAULT_ENCODING,
) -> "RuleDiff":
    """Compare the current rules with the earlier export `old`, and give the reason for each change."""
    from pairs.rules.deployed import DeployedRules
    from pairs.rules.diff import diff_rules, select_replacement_rules

    config = override_config(RulesConfig(), min_conf=min_conf, variants=variants, catalog=catalog, encoding=encoding)
    directory, deployed = open_workdir(workdir), DeployedRules.from_file(Path(old), encoding)
    return diff_rules(deployed, select_replacement_rules(deployed, config, directory), directory)


def report(
    workdir: PathLike = DEFAULT_WORKDIR,
    *,
    overwrite: bool = False,
    min_conf: float | None = None,
    catalog: PathLike | None = None,
    encoding: str | None = None,
) -> Path:
    """Write `report.html` in the workdir, and return its path."""
    from pairs.io.outputs import create_private_file
    from pairs.reporting.page import write_report
    from pairs.rules.export_history import check_replaceable
    from pairs.rules.selection import select_rules
    from pairs.workdir.stages import REPORT_FILE

    config = override_config(RulesConfig(), min_conf=min_conf, catalog=catalog, encoding=encoding)
    directory = open_workdir(workdir)
    if not overwrite:
        check_replaceable(directory / REPORT_FILE, directory)
    write_report(select_rules(config, directory), directory, create_private_file(directory / REPORT_FILE))
    return directory / REPORT_FILE


def _export_artifact(format: ArtifactFormat, workdir: "Workdir", out: Path | None) -> "ExportResult":
    from pairs.rules.export import ExportResult

    if out is None:
        raise PairsError(f"Name the {'file' if format == 'vectors' else 'directory'} for the {format} with --out.")
    if format == "vectors":
        from pairs.sharing.vectors import write_vectors

        return ExportResult(write_vectors(workdir, out), "vectors")

    from pairs.sharing.dataset import write_dataset, write_triplets

    write_rows, unit = (write_dataset, "pairs") if format == "dataset" else (write_triplets, "triplets")
    return ExportResult(write_rows(workdir, out), unit)
