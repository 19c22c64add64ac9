"""The commands that train and evaluate models, and that train and apply tasks."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import pairs
from pairs.cli.messages import format_summary, print_next_command, print_summary
from pairs.cli.options import WORKDIR_PATH, EncodingOption, LexiconOption, MinutesOption, RecipeOption, WorkdirOption
from pairs.config import DEFAULT_ENCODING
from pairs.config.experts import DEFAULT_TOP_NGRAMS
from pairs.io.lines import iter_line_batches

commands = Typer()


@commands.command()
def train(
    recipe: RecipeOption = "default",
    minutes: MinutesOption = None,
    teacher: Annotated[str | None, Option(help="Stage 2's encoder: a directory or cached Hub name, or ''.")] = None,
    workdir: WorkdirOption = WORKDIR_PATH,
) -> None:
    """Train the model, or resume an interrupted run."""
    print_summary("train", pairs.train(workdir, recipe=recipe, minutes=minutes, teacher=teacher), "eval", workdir)


@commands.command("eval")
def evaluate(
    files: Annotated[list[Path] | None, Argument(help="Tables with the columns `misspelled` and `correct`.")] = None,
    lexicon: LexiconOption = None,
    recipe: RecipeOption = "default",
    encoding: Annotated[str | None, Option(help="The tables' encoding, such as cp1252 or utf-16.")] = None,
    workdir: WorkdirOption = WORKDIR_PATH,
) -> None:
    """Compare the model with baselines. Fails below the recipe's thresholds."""
    summary = pairs.evaluate(files or (), workdir, lexicon=lexicon, recipe=recipe, encoding=encoding)
    print(format_summary("eval", summary))
    print_next_command("suggest WORD", workdir)


@commands.command()
def run(
    recipe: Annotated[str, Argument(help="A built-in recipe's name, or a TOML file.")],
    logs: Annotated[list[Path] | None, Argument(help="If omitted, resume after the completed stages.")] = None,
    labels: Annotated[Path | None, Option(help="Rows with `text` and `label`, for stage 3.")] = None,
    workdir: WorkdirOption = WORKDIR_PATH,
) -> None:
    """Run all the stages that are not up to date."""
    summaries = pairs.run(recipe, logs or (), workdir, labels=labels, on_stage=print_summary)
    print_next_command("review" if "nightly" in summaries else "suggest WORD", workdir)


@commands.command()
def experts(
    text: Annotated[Path | None, Option(help="A text file to use instead of the mined sentences.")] = None,
    top: Annotated[int, Option(help="Number of n-grams per expert.")] = DEFAULT_TOP_NGRAMS,
    plot: Annotated[Path | None, Option(help="An .svg file to write.")] = None,
    encoding: EncodingOption = DEFAULT_ENCODING,
    workdir: WorkdirOption = WORKDIR_PATH,
) -> None:
    """Show each expert's load, and the n-grams routed to it."""
    from pairs.model.expert_usage import format_expert_table

    texts = (line for lines in iter_line_batches(text, encoding) for line in lines) if text else None
    print(format_expert_table(pairs.experts(workdir, texts=texts, top=top, plot=plot)))


@commands.command()
def finetune(
    file: Annotated[Path, Argument(help="A table with `text` and `label` or with `tokens` and `tags`, or CoNLL.")],
    backbone: Annotated[str | None, Option(help="A BERT-like encoder: a Hub name or a directory.")] = None,
    name: Annotated[str | None, Option(help="The name of this task.")] = None,
    false_alarm: Annotated[
        float | None, Option(metavar="RATE", help="Train a moderator with this false positive rate, such as 0.01.")
    ] = None,
    harmless: Annotated[str | None, Option(help="With --false-alarm, the label of the harmless texts.")] = None,
    minutes: MinutesOption = None,
    recipe: RecipeOption = "default",
    encoding: Annotated[str | None, Option(help="The table's encoding, such as cp1252 or utf-16.")] = None,
    workdir: WorkdirOption = WORKDIR_PATH,
) -> None:
    """Train a typo-tolerant classifier, moderator or tagger."""
    summary = pairs.finetune(**locals())  # each option is a parameter of `pairs.finetune`
    print_summary("finetune", summary, "predict FILE", workdir)


@commands.command()
def predict(
    file: Annotated[Path | None, Argument(help="Text, CoNLL, or a table with `text` or `tokens`; else stdin.")] = None,
    name: Annotated[str | None, Option(help="The task; the latest if omitted.")] = None,
    unsure_below: Annotated[float, Option(help='Answer "unsure" below this score.')] = 0,
    encoding: EncodingOption = DEFAULT_ENCODING,
    workdir: WorkdirOption = WORKDIR_PATH,
) -> None:
    """Label each text, or tag each token."""
    from pairs.tasks.predictions import predict_file

    for prediction in predict_file(pairs.load_task(workdir, name=name), file, encoding, unsure_below):
        print(json.dumps(prediction, ensure_ascii=False))
