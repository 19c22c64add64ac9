"""The commands from logs to training shards."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import pairs
from pairs.cli.messages import print_summary
from pairs.cli.options import WORKDIR_PATH, EncodingOption, ProtectOption, WorkdirOption
from pairs.config import DEFAULT_ENCODING, MineConfig, ScoreConfig, ScorerName

commands = Typer()

FieldOption = Annotated[str | None, Option(help="The field's name. Detected if omitted; '' for none.")]
MINE_DEFAULTS, SCORE_DEFAULTS = MineConfig(), ScoreConfig()


@commands.command()
def mine(
    logs: Annotated[list[Path] | None, Argument(help="Files, directories or globs; stdin if omitted or -.")] = None,
    field: Annotated[str | None, Option(help="The text's field, such as request.query, or a URL's parameter.")] = None,
    user_field: FieldOption = None,
    session_field: FieldOption = None,
    time_field: FieldOption = None,
    count_field: FieldOption = None,
    catalog: Annotated[Path | None, Option(help="The text being searched: a table with a `text` column.")] = None,
    lexicon: Annotated[Path | None, Option(help="Additional valid words, one per line.")] = None,
    protect: ProtectOption = None,
    lang: Annotated[str, Option(help="Find pairs only in the language with this ISO 639-1 code.")] = MINE_DEFAULTS.lang,
    encoding: EncodingOption = DEFAULT_ENCODING,
    max_lost: Annotated[float, Option(help="Maximum fraction of malformed rows.")] = MINE_DEFAULTS.max_lost,
    memory: Annotated[str | None, Option(help="A memory limit, such as 2GB. Larger counts spill to disk.")] = None,
    workers: Annotated[int | None, Option(help="Blocks counted in parallel; one per core if omitted.")] = None,
    scheduler: Annotated[str | None, Option(help="Count on the Dask cluster at this address.")] = None,
    workdir: WorkdirOption = WORKDIR_PATH,
) -> None:
    """Find candidate pairs in logs. They may be JSONL, JSON, CSV, Parquet, access logs or text, also compressed."""
    if not logs and sys.stdin.isatty():
        raise pairs.PairsError("Specify the logs, as in `pairs mine logs/`, or pipe a log to stdin.")
    logs = logs or [Path("-")]
    print_summary("mine", pairs.mine(**locals()), "score", workdir)  # each option is a parameter of `pairs.mine`


@commands.command()
def score(
    min_conf: Annotated[float, Option(help="The minimum confidence of a pair.")] = SCORE_DEFAULTS.min_conf,
    scorer: Annotated[ScorerName, Option(help="A probability, or a weighted sum of scores.")] = SCORE_DEFAULTS.scorer,
    workdir: WorkdirOption = WORKDIR_PATH,
) -> None:
    """Write the confident candidates to pairs.parquet."""
    print_summary("score", pairs.score(workdir, min_conf=min_conf, scorer=scorer), "negatives", workdir)


@commands.command()
def explain(word: Annotated[str, Argument(help="The word as typed.")], workdir: WorkdirOption = WORKDIR_PATH) -> None:
    """Show why a word became a pair, or did not."""
    print(pairs.explain(word, workdir))


@commands.command("import")
def import_pairs(
    files: Annotated[list[Path], Argument(help="Tables with the columns `misspelled` and `correct`.")],
    encoding: EncodingOption = DEFAULT_ENCODING,
    workdir: WorkdirOption = WORKDIR_PATH,
) -> None:
    """Import known pairs from tables."""
    print_summary("import", pairs.import_pairs(files, workdir, encoding=encoding), "negatives", workdir)


@commands.command()
def negatives(workdir: WorkdirOption = WORKDIR_PATH) -> None:
    """Write the pairs with hard negatives, as training shards."""
    print_summary("negatives", pairs.negatives(workdir), "train", workdir)
