"""Pre-tokenized sentences: JSON or Parquet rows with a `tokens` list, or a CoNLL file.

A CoNLL file has one token per line, with its tag in the last column, and an empty line after each sentence.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from statistics import mode

import polars as pl

from pairs.config import DEFAULT_ENCODING
from pairs.errors import PairsError
from pairs.io.blocks import iter_line_blocks
from pairs.io.row_errors import RowError
from pairs.io.streams import TextFile
from pairs.io.tables import create_row_exception, read_table

_CONLL_SUFFIXES = (".conll", ".bio", ".iob", ".iob2", ".bmes")
_METADATA_PATTERN = re.compile(r"-DOCSTART-|# ?[\w.]+ = ")  # a document boundary or a comment
_TAG_PATTERN = re.compile(r"[ \t](O|[BI]|[BIMELSU][-_]\S+)[ \t]*$")
_MIN_TAGGED_FRACTION = 0.9  # a file is CoNLL if a larger fraction of its lines ends in a tag; chosen by hand
_TOKEN_HEADERS, _TAG_HEADERS = {"token", "tokens", "word", "words"}, {"tag", "tags", "label", "labels", "ner"}


def read_sentences(path: Path, encoding: str = DEFAULT_ENCODING) -> pl.DataFrame | None:
    """Returns the `tokens` column and the other columns of `path`, or None if the file is not pre-tokenized."""
    file = TextFile(path, str(path), encoding)
    if not path.is_file():
        return None
    if not file.is_parquet():
        if _is_conll(file, head := file.read_head()):
            return _read_conll(file)
        if not (head.lstrip().startswith(("{", "[")) and '"tokens"' in head.lower()):
            return None
    if "tokens" not in (table := read_table(path, encoding=encoding)):
        return None
    if not isinstance(table.schema["tokens"], pl.List) or table["tokens"].explode().dtype.is_nested():
        if "text" in table:  # the `tokens` column has another meaning, such as a token count
            return None
        raise PairsError(f"In {path}, `tokens` must be a list of strings in every row.")
    tokens = pl.col("tokens").cast(pl.List(pl.String)).fill_null([])
    return table.with_columns(tokens.list.eval(pl.element().fill_null("")))


def _is_conll(file: TextFile, head: str) -> bool:
    """Whether `file` has a CoNLL suffix, or `head` has lines that end in tags and no `text` and `label` header."""
    lines = [line for line in head.split("\n") if line.strip() and not _METADATA_PATTERN.match(line)]
    is_tagged = sum(bool(_TAG_PATTERN.search(line)) for line in lines[1:]) > _MIN_TAGGED_FRACTION * len(lines[1:])
    return file.has_suffix(*_CONLL_SUFFIXES) or (is_tagged and not {"text", "label"} <= set(lines[0].lower().split()))


def _read_conll(file: TextFile) -> pl.DataFrame:
    """Returns `tokens`, and `tags` if `file` has several columns. Skips a header row and a token index column."""
    rows = list(_iter_conll_rows(file))
    first_cells = rows[0][-1] if rows else [""]
    if first_cells[0].lower() in _TOKEN_HEADERS and first_cells[-1].lower() in _TAG_HEADERS:
        del rows[0]
    if not rows:
        raise PairsError(f"{file.name} is empty.")
    width = mode(len(cells) for _, _, cells in rows)
    for line_number, _, cells in rows:
        if len(cells) != width:
            raise create_row_exception(file, line_number, f"it has {len(cells)} columns, where most lines have {width}")
    token_column = 1 if width > 2 and all(cells[0].isdigit() for _, _, cells in rows) else 0
    tagged_tokens = [(sentence_id, cells[token_column], cells[-1]) for _, sentence_id, cells in rows]
    table = pl.DataFrame(tagged_tokens, ["sentence_id", "tokens", "tags"], orient="row")
    return table.group_by("sentence_id", maintain_order=True).all().select(["tokens", "tags"][:width])


def _iter_conll_rows(file: TextFile) -> Iterator[tuple[int, int, list[str]]]:
    """Yields each token's line number, sentence ID and cells. The sentence ID counts the preceding blank lines."""
    lines = (line for block in iter_line_blocks(file.iter_chunks(), file.name) for line in block.iter_numbered_lines())
    for nonblank_count, (line_number, data) in enumerate(lines, 1):
        try:
            text = data.decode().rstrip(" \t\n")
        except UnicodeDecodeError as error:
            raise create_row_exception(file, line_number, RowError.INVALID_ENCODING) from error
        if not _METADATA_PATTERN.match(text):
            yield line_number, line_number - nonblank_count, re.split("\t" if "\t" in text else " +", text)
