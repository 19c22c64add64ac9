"""The `pairs` command. Data goes to stdout; progress and summaries go to stderr."""

import gc
import io
import logging
import sys
from typing import Annotated

import typer

import pairs
from pairs.cli import inference, mining, rules, training

app = typer.Typer(
    help=pairs.__doc__,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,
)
for module in (mining, rules, training, inference):
    app.add_typer(module.commands)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"pairs {pairs.__version__}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # UTF-8 in every locale, as for stdin. Line buffering detects a closed pipe before interpreter shutdown.
        sys.stdout.reconfigure(encoding="utf-8", line_buffering=True)
    logger = logging.getLogger("pairs")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    try:
        app()
    except pairs.PairsError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
    finally:
        gc.freeze()  # collecting garbage at exit takes a quarter of a second once Numba is loaded
