"""Runs each stage of a recipe that is not up to date."""

import logging
import shlex
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import msgspec

from pairs import training
from pairs.api.arguments import Summary
from pairs.api.evaluation import check_thresholds, evaluate_model
from pairs.config import Config, MineConfig, override_config
from pairs.config.recipes import Recipe
from pairs.config.rules import NightlyConfig, RulesConfig
from pairs.errors import PairsError
from pairs.io.logs.sources import select_recent_logs
from pairs.io.outputs import create_private_file
from pairs.mining.miner import mine_logs
from pairs.reporting.page import write_report
from pairs.rules.deployed import DeployedRules
from pairs.rules.diff import diff_rules, select_replacement_rules
from pairs.rules.export import export_list
from pairs.rules.export_history import check_replaceable, write_tracked_file
from pairs.rules.replay import replay_rules
from pairs.rules.safe_csv import format_csv
from pairs.scoring.scorer import score_candidates
from pairs.shards.writer import write_shards
from pairs.workdir import EVAL, IMPORT, MINE, NEGATIVES, SCORE, TRAIN, Stage, Workdir, create_task_stage
from pairs.workdir.manifests import resolve_source
from pairs.workdir.stages import CHANGES_FILE, NIGHTLY, REPORT_FILE

logger = logging.getLogger("pairs")

type StageResult = tuple[Stage, Summary | None]  # the summary is None if the stage was up to date


def run_recipe(recipe: Recipe, logs: Sequence[Path], workdir: Workdir) -> Iterator[StageResult]:
    """Without `logs`, `score` reuses its stored config, as do `negatives` and `train` if their inputs are unchanged."""

    def run_stage[C: Config](stage: Stage, config: C, execute: Callable[[C, Workdir], Summary]) -> StageResult:
        manifest = None if logs else workdir.get_manifest(stage)
        if manifest and (stage is SCORE or manifest.inputs == workdir.hash_inputs(stage)):
            config = msgspec.convert(manifest.config, type(config))
        return stage, None if workdir.is_current(stage, config) else execute(config, workdir)

    if logs and recipe.nightly:
        log_count, logs = len(logs), select_recent_logs(logs, recipe.nightly.days)
        logger.info(f"{len(logs):,} of {log_count:,} logs are from the latest {recipe.nightly.days} days.")
    if logs:
        mine_config = _inherit_word_lists(recipe.mine, workdir)
        is_current = workdir.is_current(MINE, mine_config, logs)
        yield MINE, None if is_current else mine_logs(logs, mine_config, recipe.resources, workdir)
    elif not workdir.has_started(NEGATIVES):
        raise PairsError(f"There is nothing to continue in {workdir.path}. Name the logs: `pairs run RECIPE LOG...`.")
    for stage in (MINE, IMPORT):
        if workdir.get_manifest(stage):
            workdir.require_stage(stage)  # fails if a word list or an imported table has changed
    if workdir.has_started(SCORE):
        yield run_stage(SCORE, recipe.score, score_candidates)
    if recipe.nightly:
        yield NIGHTLY, _update_deployed_rules(recipe.nightly, recipe.rules, workdir)
        return
    yield run_stage(NEGATIVES, recipe.negatives, write_shards)
    yield run_stage(TRAIN, recipe.train, training.train_model)
    yield EVAL, None if workdir.is_current(EVAL, recipe.eval) else evaluate_model(recipe.eval, workdir)
    check_thresholds(workdir.require_stage(EVAL).summary, recipe.eval)
    if recipe.finetune.file:
        is_current = workdir.is_current(stage := create_task_stage(recipe.finetune.name), recipe.finetune)
        yield stage, None if is_current else training.finetune_model(recipe.finetune, workdir)


def _update_deployed_rules(config: NightlyConfig, rules_config: RulesConfig, workdir: Workdir) -> Summary:
    """The last stage of a nightly run: replaces the deployed rules if the changes are within the limits."""
    out, changes_path, report_path = Path(config.out), workdir / CHANGES_FILE, workdir / REPORT_FILE
    for path in () if config.overwrite else (out, changes_path, report_path):
        check_replaceable(path, workdir)
    deployed = DeployedRules.from_file(out) if out.exists() else DeployedRules.create_empty()
    selection = select_replacement_rules(deployed, rules_config, workdir)
    diff = diff_rules(deployed._replace(format=config.format), selection, workdir)
    replay = replay_rules(selection, workdir) if selection.catalog and workdir.get_manifest(MINE) else None
    logger.info(f"{diff}\n{replay or 'Broken queries are not counted: that requires mined logs and a catalogue.'}")
    write_tracked_file(changes_path, format_csv(diff.changes), workdir)
    write_report(selection, workdir, create_private_file(report_path))
    try:
        diff.check_limits(config)
        if replay:
            replay.check_limits(config)
    except PairsError as error:
        command = shlex.join(["pairs", "export", config.format, "--out", str(out), "--workdir", str(workdir.path)])
        hint = f"See {changes_path} and {report_path}; then review, raise the limit, or run `{command}`."
        raise PairsError(f"{error} {out} is unchanged. {hint}") from error
    rule_count = export_list(config.format, selection, workdir, out).count
    broken = replay.count_queries("broken") if replay else None  # None: no mined logs or no catalogue
    return {"rules": rule_count, "churn": diff.churn, "broken": broken, "out": str(out), "report": str(report_path)}


def _inherit_word_lists(config: MineConfig, workdir: Workdir) -> MineConfig:
    """Takes unset word lists from the last `mine`. Otherwise a recipe would silently drop the protected words."""
    if (manifest := workdir.get_manifest(MINE)) is None:
        return config
    for name in ("catalog", "lexicon", "protect"):
        if getattr(config, name) is None and manifest.config[name]:
            is_same_directory = Path(manifest.start_directory) == Path.cwd()
            path = Path(manifest.config[name]) if is_same_directory else resolve_source(manifest, name, workdir.path)
            config = override_config(config, **{name: path})
            logger.info(f'Keeping --{name} {path} from the last `mine`. To drop it, set {name} = "" under [mine].')
    return config
