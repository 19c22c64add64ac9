"""The options that several commands share. Typer does not resolve aliases made by the `type` statement."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pairs.config import DEFAULT_WORKDIR

WorkdirOption = Annotated[Path, Option(help="The directory with each stage's files.")]
ProtectOption = Annotated[Path | None, Option(help="Words that are never corrected, one per line.")]
LexiconOption = Annotated[Path | None, Option(help="Words to rank instead of the model's lexicon, one per line.")]
InputArgument = Annotated[Path | None, Argument(help="A text file; stdin if omitted.")]
RecipeOption = Annotated[str, Option(help="A built-in recipe's name, or a TOML file.")]
MinutesOption = Annotated[float | None, Option(help="Fit the training schedule to this time budget.")]
EncodingOption = Annotated[str, Option(help="The encoding of the input files, such as cp1252 or utf-16.")]
WORKDIR_PATH = Path(DEFAULT_WORKDIR)
