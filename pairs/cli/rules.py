"""The commands that review, export and check correction rules."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

import pairs
from pairs.api.arguments import open_workdir
from pairs.cli.messages import print_message, print_next_command
from pairs.cli.options import WORKDIR_PATH, EncodingOption, WorkdirOption
from pairs.config import DEFAULT_ENCODING, override_config
from pairs.config.rules import ExportFormat, ReviewConfig, RuleLimits, RulesConfig
from pairs.errors import PairsError
from pairs.io.outputs import write_atomically

if TYPE_CHECKING:
    import polars as pl

    from pairs.rules.review import ReviewQueue
    from pairs.scoring.decisions import Decision

commands = Typer()

VariantsOption = Annotated[bool, Option("--variants", help="Include two-way synonyms, such as colour, color.")]
OverwriteOption = Annotated[bool, Option("--overwrite", help="Replace a file that this workdir did not write.")]
JsonOption = Annotated[bool, Option("--json", help="One JSON object per line, instead of CSV.")]
MinConfOption = Annotated[float, Option(help="The minimum confidence of a new rule.")]
CatalogOption = Annotated[Path | None, Option(help="The text being searched, if not the one given to `mine`.")]
REVIEW_DEFAULTS, RULES_DEFAULTS = ReviewConfig(), RulesConfig()
_PROMPT = "[a]ccept, [r]eject, re[t]arget, [s]kip or [q]uit? "


@commands.command()
def review(
    accept: Annotated[list[str] | None, Option(metavar="WORD", help="Accept this word's pair. Repeatable.")] = None,
    reject: Annotated[list[str] | None, Option(metavar="WORD", help="Never correct this word.")] = None,
    retarget: Annotated[list[str] | None, Option(metavar="WORD=NEW", help="Correct WORD to NEW instead.")] = None,
    undo: Annotated[list[str] | None, Option(metavar="WORD", help="Revert the decision on this word.")] = None,
    out: Annotated[Path | None, Option(help="Write the pairs to a new CSV file, to be filled in.")] = None,
    apply: Annotated[Path | None, Option(help="Record the decisions from a completed CSV file.")] = None,
    top: Annotated[int, Option(help="Number of pairs, by traffic times risk.")] = REVIEW_DEFAULTS.top,
    sample: Annotated[int | None, Option(help="Sample this many rules instead, to estimate precision.")] = None,
    min_conf: MinConfOption = RULES_DEFAULTS.min_conf,
    catalog: CatalogOption = None,
    encoding: EncodingOption = DEFAULT_ENCODING,
    workdir: WorkdirOption = WORKDIR_PATH,
) -> None:
    """Accept, reject or retarget pairs. Decide interactively, with options, or through a CSV file."""
    if accept or reject or retarget or undo or apply:
        words_by_kind = {"accept": accept or (), "reject": reject or (), "undo": undo or ()}
        corrections = dict(map(_parse_retarget, retarget or ()))
        print_message(pairs.decide(workdir, **words_by_kind, retarget=corrections, sheet=apply, encoding=encoding))
        return print_next_command("export FORMAT", workdir)
    if out and out.is_file() and out.stat().st_size:
        raise PairsError(f"{out} exists, and may contain decisions. Record them with --apply, or choose another --out.")
    queue = pairs.review(workdir, top=top, sample=sample, min_conf=min_conf, catalog=catalog)
    if not out and sys.stdin.isatty() and sys.stdout.isatty():
        from pairs.rules.review_decisions import rescore_pairs

        print_message(rescore_pairs(list(_review_interactively(queue, workdir)), open_workdir(workdir)))
        return print_next_command("export FORMAT", workdir)
    if out:
        with write_atomically(out, private=True) as file:
            file.write(queue.to_csv().encode())
    else:
        sys.stdout.write(queue.to_csv())
    print_message(f"Listed {len(queue.rows):,} pairs. Set `decision` to accept, reject or skip, or fill in `new_fix`.")
    return print_next_command(f"review --apply {shlex.quote(str(out or 'FILE'))}", workdir)


@commands.command()
def export(
    format: Annotated[ExportFormat, Argument(help="The tool that will read the file.")],
    out: Annotated[Path | None, Option(help="The output file or directory; stdout if omitted or -.")] = None,
    overwrite: OverwriteOption = False,
    keep: Annotated[Path | None, Option(help="An earlier export, whose rules get a lower threshold.")] = None,
    min_conf: MinConfOption = RULES_DEFAULTS.min_conf,
    variants: VariantsOption = RULES_DEFAULTS.variants,
    catalog: CatalogOption = None,
    encoding: EncodingOption = DEFAULT_ENCODING,
    workdir: WorkdirOption = WORKDIR_PATH,
) -> None:
    """Write rules, a dataset or vectors for another tool."""
    out = None if out == Path("-") else out
    result = pairs.export(**locals())  # each option is a parameter of `pairs.export`
    if not out:
        sys.stdout.write(result.text)
    print_message(result)
    print_next_command("replay" if len(result.rules) else "report", workdir)


@commands.command()
def replay(
    logs: Annotated[list[Path] | None, Argument(help="Held-out logs; the mined logs if omitted.")] = None,
    catalog: CatalogOption = None,
    gaps: Annotated[bool, Option("--gaps", help="List the corrections without hits instead.")] = False,
    max_broken: Annotated[float | None, Option(help="Fail if a larger fraction of the traffic breaks.")] = None,
    min_conf: MinConfOption = RULES_DEFAULTS.min_conf,
    field: Annotated[str | None, Option(help="The text's field, if it differs from the mined logs'.")] = None,
    encoding: Annotated[str | None, Option(help="The input files' encoding, such as cp1252.")] = None,
    as_json: JsonOption = False,
    workdir: WorkdirOption = WORKDIR_PATH,
) -> None:
    """List the queries that the rules rescue, change and break."""
    limits = override_config(RuleLimits(), max_broken=max_broken)
    result = pairs.replay(logs or (), workdir, catalog=catalog, min_conf=min_conf, field=field, encoding=encoding)
    _print_rows(result.require_gaps() if gaps else result.queries, as_json)
    print_message(result)
    result.check_limits(limits)
    print_next_command("review", workdir)


@commands.command()
def diff(
    old: Annotated[Path, Argument(help="An earlier export, in any format but symspell.")],
    max_churn: Annotated[float | None, Option(help="Maximum fraction of retargeted or dropped rules.")] = None,
    min_conf: MinConfOption = RULES_DEFAULTS.min_conf,
    variants: VariantsOption = RULES_DEFAULTS.variants,
    catalog: CatalogOption = None,
    encoding: EncodingOption = DEFAULT_ENCODING,
    as_json: JsonOption = False,
    workdir: WorkdirOption = WORKDIR_PATH,
) -> None:
    """List what has changed since an earlier export, and why."""
    limits = override_config(RuleLimits(), max_churn=max_churn)
    rule_diff = pairs.diff(old, workdir, min_conf=min_conf, variants=variants, catalog=catalog, encoding=encoding)
    _print_rows(rule_diff.changes, as_json)
    print_message(rule_diff)
    rule_diff.check_limits(limits)
    keep_option = f" --keep {shlex.quote(str(old))}" if rule_diff.needs_keep else ""
    print_next_command(f"export {rule_diff.format}{keep_option}", workdir)


@commands.command()
def report(
    overwrite: OverwriteOption = False,
    min_conf: MinConfOption = RULES_DEFAULTS.min_conf,
    catalog: CatalogOption = None,
    encoding: EncodingOption = DEFAULT_ENCODING,
    workdir: WorkdirOption = WORKDIR_PATH,
) -> None:
    """Write report.html. It is an offline page about the pairs, the rules and the model."""
    path = pairs.report(workdir, overwrite=overwrite, min_conf=min_conf, catalog=catalog, encoding=encoding)
    print_message(f"Wrote {path}.")
    print_next_command("review", workdir)


def _print_rows(rows: "pl.DataFrame", as_json: bool) -> None:
    from pairs.rules.safe_csv import format_csv

    sys.stdout.write(rows.write_ndjson() if as_json else format_csv(rows))


def _parse_retarget(argument: str) -> tuple[str, str]:
    word, _, correction = argument.partition("=")
    if not correction.strip():
        raise PairsError(f"--retarget takes a word and its correction, as in blendr=blender, not {argument!r}.")
    return word, correction


def _review_interactively(queue: "ReviewQueue", workdir: Path) -> Iterator["Decision"]:
    """Records each decision before the next prompt, so an interrupted review loses none."""
    from pairs.rules.review_decisions import record_decisions

    with suppress(EOFError, KeyboardInterrupt):
        for row_number, row in enumerate(queue.rows.iter_rows(named=True), 1):
            print(f"\n[{row_number}/{len(queue.rows)}] {row['misspelled']} => {row['correct']}")
            print(f"  typed {row['count']:,} times, confidence {row['confidence']:.2f}, {row['status']}")
            print(*(f"  > {example}\n" for example in row["examples"]), sep="", end="")
            while True:
                try:
                    yield from record_decisions(_prompt_decision(row, queue.is_sample), open_workdir(workdir))
                    break
                except PairsError as error:
                    print(error)


def _prompt_decision(row: dict[str, Any], is_sample: bool) -> list["Decision"]:
    """One decision, or none if the user skips `row` or enters no correction. Raises `EOFError` if the user quits."""
    from pairs.rules.review_decisions import DECISION_BY_ANSWER
    from pairs.scoring.decisions import Decision

    while (answer := input(_PROMPT).strip().lower()) not in DECISION_BY_ANSWER:
        if answer in ("q", "quit"):
            raise EOFError
    correction = input("Correction? ").strip() if (kind := DECISION_BY_ANSWER[answer]) == "retarget" else row["correct"]
    if not kind or not correction:
        return []
    return [Decision(decision=kind, misspelled=row["misspelled"], correct=correction, sampled=is_sample)]
