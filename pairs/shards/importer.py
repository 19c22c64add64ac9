"""The `import` stage: known pairs from the user's files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from pairs.config import DEFAULT_ENCODING
from pairs.errors import PairsError
from pairs.io.tables import read_table
from pairs.languages import classify_pairs
from pairs.text import privacy
from pairs.text.letters import MAX_WORD_LENGTH
from pairs.text.reasons import count_reasons, select_first_reason
from pairs.text.tokens import normalize_phrase
from pairs.workdir import IMPORT, Workdir

_PAIR_KEY = ("misspelled", "correct")
_SCHEMA = pl.Schema(dict.fromkeys((*_PAIR_KEY, "kind", "lang"), pl.String))


def import_pairs(files: Sequence[Path], workdir: Workdir, encoding: str = DEFAULT_ENCODING) -> dict[str, Any]:
    """Adds the pairs in `files` to the previously imported pairs."""
    rows = pl.concat(read_pairs(path, encoding) for path in files)
    valid_rows, drop_counts = rows.filter(pl.col("drop_reason").is_null()), count_reasons(rows["drop_reason"])
    if valid_rows.is_empty():
        raise PairsError(f"No usable pair in {', '.join(map(str, files))}: {drop_counts or 'there are no rows'}.")
    pairs = classify_pairs(valid_rows)
    with workdir.write_stage(IMPORT, sources=files) as staging:
        previous = pl.read_parquet(workdir / "imported.parquet") if workdir.get_manifest(IMPORT) else _SCHEMA.to_frame()
        merged = pl.concat([previous, pairs]).unique(_PAIR_KEY).sort(_PAIR_KEY)
        merged.write_parquet(staging.path / "imported.parquet")
        staging.summary = {"pairs": len(merged), "new": len(merged) - len(previous), "dropped": drop_counts}
    return staging.summary


def read_pairs(path: Path, encoding: str = DEFAULT_ENCODING) -> pl.DataFrame:
    """The normalized `misspelled` and `correct`, and `drop_reason`: the reason why a row is invalid, or null."""
    rows = read_table(path, _PAIR_KEY, encoding).select(pl.col(_PAIR_KEY).cast(pl.String).fill_null(""))
    is_private = rows.select(pl.any_horizontal(privacy.is_private(pl.col(name)) for name in _PAIR_KEY)).to_series()
    length = pl.col(_PAIR_KEY).str.len_chars()
    errors = {
        "a field is empty": pl.any_horizontal(length == 0),
        f"longer than {MAX_WORD_LENGTH} characters": pl.any_horizontal(length > MAX_WORD_LENGTH),
        "both fields are equal": pl.col("misspelled") == pl.col("correct"),
        "an address, a number or an id": pl.lit(is_private),
    }
    return rows.select(normalize_phrase(pl.col(_PAIR_KEY))).with_columns(drop_reason=select_first_reason(errors))
