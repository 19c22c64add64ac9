"""The commands that apply the model: to words, to lines of text, and to catalogue search."""

import codecs
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

import pairs
from pairs.cli.messages import print_message, print_summary
from pairs.cli.options import WORKDIR_PATH, EncodingOption, InputArgument, LexiconOption, ProtectOption, WorkdirOption
from pairs.config import DEFAULT_ENCODING
from pairs.config.search import DEFAULT_TOP_HITS
from pairs.io.lines import iter_line_batches
from pairs.io.outputs import has_other_format, write_atomically
from pairs.io.streams import validate_encoding

if TYPE_CHECKING:
    from pairs.search.index import Result

commands = Typer()

TextsArgument = Annotated[list[str] | None, Argument(help="If omitted, read from stdin, one per line.")]


@commands.command()
def suggest(
    words: TextsArgument = None,
    top: Annotated[int, Option(help="Number of suggestions per word.")] = 5,
    lexicon: LexiconOption = None,
    encoding: EncodingOption = DEFAULT_ENCODING,
    as_json: Annotated[bool, Option("--json", help="One JSON object per line, with scores.")] = False,
    workdir: WorkdirOption = WORKDIR_PATH,
) -> None:
    """Rank candidate corrections for each word."""
    from pairs.io.tables import read_words

    model, candidates = pairs.load(workdir), read_words(lexicon, encoding).to_list() if lexicon else None
    for batch in _iter_input_batches(words, encoding):
        for word, suggestions in zip(batch, model.suggest(batch, top, candidates), strict=True):
            scored = [{"text": text, "score": round(score, 4)} for text, score in suggestions]
            json_line = json.dumps({"word": word, "suggestions": scored}, ensure_ascii=False)
            print(json_line if as_json else "\t".join([word, *(entry.text for entry in suggestions)]))


@commands.command()
def correct(
    file: InputArgument = None,
    protect: ProtectOption = None,
    encoding: EncodingOption = DEFAULT_ENCODING,
    workdir: WorkdirOption = WORKDIR_PATH,
) -> None:
    """Correct each line, and leave all other bytes unchanged."""
    from pairs.io.tables import read_words

    if file and " " in file.name and not file.exists():
        raise pairs.PairsError(f"There is no file {str(file)!r}. To correct a text, use: echo TEXT | pairs correct")
    model = pairs.load(workdir)
    model.protect(read_words(protect, encoding) if protect else ())
    batches = map(model.correct, iter_line_batches(file, encoding))
    texts = ("".join(correction.text for correction in batch) for batch in batches)
    sys.stdout.buffer.writelines(codecs.iterencode(texts, validate_encoding(encoding), "replace"))
    sys.stdout.flush()


@commands.command()
def embed(
    out: Annotated[Path, Option(help="The .npy file to write.")],
    file: InputArgument = None,
    encoding: EncodingOption = DEFAULT_ENCODING,
    workdir: WorkdirOption = WORKDIR_PATH,
) -> None:
    """Write one unit vector for each line."""
    import numpy as np

    if has_other_format(out, rb"\x93NUMPY"):
        raise pairs.PairsError(f"{out} exists, and is not a NumPy file. Choose another --out.")
    vectors = pairs.load(workdir).embed(line for lines in iter_line_batches(file, encoding) for line in lines)
    with write_atomically(out) as output:
        np.save(output, vectors)
    print_message(f"Wrote {len(vectors):,} vectors of {vectors.shape[1]} dimensions to {out}.")


@commands.command()
def index(
    catalog: Annotated[Path, Argument(help="A table with the columns `id` and `text`.")],
    encoding: EncodingOption = DEFAULT_ENCODING,
    workdir: WorkdirOption = WORKDIR_PATH,
) -> None:
    """Build a search index of a catalogue's titles."""
    print_summary("index", pairs.index(catalog, workdir, encoding=encoding), "search QUERY", workdir)


@commands.command()
def search(
    queries: TextsArgument = None,
    top: Annotated[int, Option(help="Number of hits per query.")] = DEFAULT_TOP_HITS,
    encoding: EncodingOption = DEFAULT_ENCODING,
    as_json: Annotated[bool, Option("--json", help="One JSON object per query.")] = False,
    workdir: WorkdirOption = WORKDIR_PATH,
) -> None:
    """Search the index, with tolerance for misspellings."""
    search_index, print_result = pairs.load_index(workdir), _print_json if as_json else _print_tsv
    for batch in _iter_input_batches(queries, encoding):
        for result in search_index.search(batch, top):
            print_result(result)


def _iter_input_batches(arguments: list[str] | None, encoding: str) -> Iterator[list[str]]:
    """Yields `arguments`, or the lines of stdin if there are none, without a byte order mark or outer whitespace."""
    for lines in [arguments] if arguments else iter_line_batches(None, encoding):
        yield [line.removeprefix("\ufeff").strip() for line in lines]


def _print_json(result: "Result") -> None:
    hits = [hit._replace(score=round(hit.score, 4))._asdict() for hit in result.hits]
    print(json.dumps({"query": result.query, "did_you_mean": result.did_you_mean, "hits": hits}, ensure_ascii=False))


def _print_tsv(result: "Result") -> None:
    if result.did_you_mean:
        print_message(f"Did you mean: {result.did_you_mean}")
    if not result.hits:
        print_message(f"No hits for {result.query!r}.")
    for hit in result.hits:
        print(*(" ".join(str(cell).split()) for cell in (result.query, hit.id, f"{hit.score:.3f}", hit.text)), sep="\t")
