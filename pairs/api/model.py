"""Training, evaluating and loading models, tasks and indexes."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from pairs.api.arguments import PathLike, PathPatterns, Summary, expand_paths, open_workdir, resolve_log_paths
from pairs.config import DEFAULT_WORKDIR, FinetuneConfig, override_config
from pairs.config.experts import DEFAULT_TOP_NGRAMS
from pairs.config.search import IndexConfig
from pairs.errors import PairsError

if TYPE_CHECKING:
    from pairs.model.expert_usage import ExpertUsage
    from pairs.model.model import Model
    from pairs.search.index import Index
    from pairs.tasks.classifier import Classifier
    from pairs.tasks.tagger import Tagger


def train(
    workdir: PathLike = DEFAULT_WORKDIR,
    *,
    recipe: PathLike = "default",
    minutes: float | None = None,
    teacher: PathLike | None = None,
) -> Summary:
    """Train `model/`. An interrupted run resumes from its last checkpoint."""
    from pairs.config.recipes import read_recipe
    from pairs.training import train_model

    config = override_config(read_recipe(recipe).train, minutes=minutes, teacher=teacher)
    return train_model(config, open_workdir(workdir))


def evaluate(
    files: PathPatterns = (),
    workdir: PathLike = DEFAULT_WORKDIR,
    *,
    lexicon: PathLike | None = None,
    recipe: PathLike = "default",
    encoding: str | None = None,
) -> Summary:
    """Compare the model with baselines on the test shards and `files`. Raises if a recipe threshold is not met."""
    from pairs.api.evaluation import check_thresholds, evaluate_model
    from pairs.config.recipes import read_recipe

    config = read_recipe(recipe).eval
    paths = [*config.files, *map(str, expand_paths(files))]
    config = override_config(config, files=paths, lexicon=lexicon, encoding=encoding)
    summary = evaluate_model(config, open_workdir(workdir))
    check_thresholds(summary, config)
    return summary


def run(
    recipe: PathLike,
    logs: PathPatterns = (),
    workdir: PathLike = DEFAULT_WORKDIR,
    *,
    labels: PathLike | None = None,
    on_stage: Callable[[str, Summary | None], None] = lambda name, summary: None,
) -> dict[str, Summary | None]:
    """Run a recipe's stages. Returns the summaries by stage name, with None for a stage that was up to date."""
    from pairs.api.runner import run_recipe
    from pairs.config.recipes import read_recipe

    config, summaries = read_recipe(recipe), {}
    config = override_config(config, finetune=override_config(config.finetune, file=labels))
    for stage, summary in run_recipe(config, resolve_log_paths(logs, workdir), open_workdir(workdir)):
        summaries[stage.name] = summary
        on_stage(stage.name, summary)
    return summaries


def load(folder: PathLike = DEFAULT_WORKDIR, *, threads: int | None = None) -> "Model":
    """Load the model from a model directory, from a workdir, or from the Hugging Face cache as `owner/name`."""
    from pairs.model.model import load_model

    return load_model(folder, threads)


def experts(
    workdir: PathLike = DEFAULT_WORKDIR,
    *,
    texts: Iterable[str] | None = None,
    top: int = DEFAULT_TOP_NGRAMS,
    plot: PathLike | None = None,
) -> list["ExpertUsage"]:
    """Each expert's load and its `top` routed n-grams, on `texts` or on the mined sentences."""
    import polars as pl

    from pairs.model.expert_usage import check_plot_path, measure_expert_usage, write_expert_plot

    model, sentences_path = load(workdir), Path(workdir) / "sentences.parquet"
    if plot:
        check_plot_path(Path(plot))
    if texts is None and not sentences_path.exists():
        raise PairsError(f"{workdir} has no mined sentences. Name a text file with --text.")
    usage = measure_expert_usage(model, pl.read_parquet(sentences_path)["text"] if texts is None else texts, top)
    if plot:
        write_expert_plot(usage, Path(plot))
    return usage


def finetune(
    file: PathLike,
    workdir: PathLike = DEFAULT_WORKDIR,
    *,
    backbone: PathLike | None = None,
    name: str | None = None,
    false_alarm: float | None = None,
    harmless: str | int | bool | None = None,
    minutes: float | None = None,
    recipe: PathLike = "default",
    encoding: str | None = None,
) -> Summary:
    """Train a classifier on rows with `text` and `label`, or a tagger on `tokens` and `tags` or a CoNLL file.

    With `false_alarm`, the classifier is a moderator with at most about that false positive rate.
    """
    from pairs.config.recipes import read_recipe
    from pairs.training import finetune_model

    config = override_config(read_recipe(recipe).finetune, file=file, backbone=backbone, name=name, minutes=minutes)
    config = override_config(config, false_alarm=false_alarm, harmless=harmless, encoding=encoding)
    return finetune_model(config, open_workdir(workdir))


def load_task(
    workdir: PathLike = DEFAULT_WORKDIR, *, name: str | None = None, threads: int | None = None
) -> "Classifier | Tagger":
    """Load the task `name`, by default the latest. `workdir` may also be a task directory."""
    from pairs.tasks.classifier import Classifier
    from pairs.tasks.metadata import TASK_FILE, read_task_metadata
    from pairs.tasks.tagger import Tagger
    from pairs.workdir import create_task_stage

    if not ((path := Path(workdir)) / TASK_FILE).exists():
        directory = open_workdir(workdir)
        stage = create_task_stage(name or directory.find_latest_task() or FinetuneConfig().name)
        directory.require_manifest(stage)
        path = directory / stage.outputs[0]
    return Tagger(path, threads) if read_task_metadata(path).tagging else Classifier(path, threads)


def index(
    catalog: PathLike,
    workdir: PathLike = DEFAULT_WORKDIR,
    *,
    encoding: str | None = None,
    exact_up_to: int | None = None,
) -> Summary:
    """Write `index/` for a table with `id` and `text`, using the workdir's model."""
    from pairs.search.builder import build_index

    if not Path(catalog).exists():
        raise PairsError(f"There is no file {str(catalog)!r}.")
    config = override_config(IndexConfig(str(catalog)), encoding=encoding, exact_up_to=exact_up_to)
    return build_index(config, load(workdir), open_workdir(workdir))


def load_index(workdir: PathLike = DEFAULT_WORKDIR, *, exact: bool = False, threads: int | None = None) -> "Index":
    """Load `index/` and the `model/` that it was built with. `workdir` may also be the path of `index/`."""
    from pairs.search import INDEX, INDEX_DIRECTORY
    from pairs.search.index import Index
    from pairs.search.storage import METADATA_FILE

    directory = open_workdir(Path(workdir).resolve().parent if (Path(workdir) / METADATA_FILE).exists() else workdir)
    directory.recover_commit()
    if not (path := directory / INDEX_DIRECTORY).is_dir():
        raise PairsError(f"{path} does not exist. Run `{directory.format_command(INDEX)}` first.")
    return Index(path, load(directory.path, threads=threads), exact)
