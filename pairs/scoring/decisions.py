"""Review decisions, stored in an append-only JSON Lines file in which a word's last line takes precedence."""

from collections.abc import Iterable
from typing import Literal

import msgspec
import polars as pl

from pairs.errors import PairsError
from pairs.io.lines import iter_line_batches
from pairs.io.records import decode_record
from pairs.languages import classify_pairs
from pairs.text.tokens import normalize_phrase
from pairs.workdir import DECISIONS_FILE, Workdir

FORMAT_VERSION = 1
REVIEW_SOURCE = "review"
REJECTED_REASON = "rejected in review"
NO_DECISIONS = pl.DataFrame(schema={"decision": str, "misspelled": str, "correct": str, "sampled": bool})
DecisionKind = Literal["accept", "reject", "retarget", "undo"]


class Decision(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT_VERSION
    decision: DecisionKind
    misspelled: str
    correct: str = ""  # required for "accept" and "retarget"
    sampled: bool = False  # the pair was drawn at random from the rules


def read_decisions(workdir: Workdir) -> pl.DataFrame:
    """The latest decision for each word, with the columns of `NO_DECISIONS`."""
    if not (path := workdir / DECISIONS_FILE).exists():
        return NO_DECISIONS
    lines = [line.strip("\ufeff \t\r\n") for batch in iter_line_batches(path) for line in batch]
    decisions = [_parse_decision(line, f"{path}:{number}") for number, line in enumerate(lines, 1) if line]
    rows = pl.DataFrame(msgspec.to_builtins(decisions), NO_DECISIONS.schema)
    rows = rows.with_columns(normalize_phrase(pl.col("misspelled", "correct")))
    return rows.unique("misspelled", keep="last").filter(pl.col("decision") != "undo").sort("misspelled")


def append_decisions(decisions: Iterable[Decision], workdir: Workdir) -> None:
    if lines := msgspec.json.Encoder().encode_lines(decisions):
        path = workdir / DECISIONS_FILE
        needs_newline = path.exists() and path.read_bytes()[-1:] not in b"\n"  # editors may omit the last newline
        with path.open("ab") as file:
            file.write(b"\n" * needs_newline + lines)


def get_rejected_words(decisions: pl.DataFrame) -> pl.Series:
    return decisions.filter(decision="reject")["misspelled"]


def get_approved_pairs(decisions: pl.DataFrame) -> pl.DataFrame:
    """The accepted and retargeted pairs, with `kind` and `lang`."""
    pairs = decisions.filter(pl.col("decision") != "reject").select("misspelled", "correct")
    return pairs.with_columns(kind=pl.lit(""), lang=pl.lit("")) if pairs.is_empty() else classify_pairs(pairs)


def _parse_decision(line: str, location: str) -> Decision:
    try:
        decision = decode_record(line, Decision, FORMAT_VERSION, location)
    except msgspec.DecodeError as error:
        raise PairsError(f"{location} is not a valid decision: {error}. Correct or remove that line.") from error
    needs_correction = decision.decision in ("accept", "retarget")
    if not decision.misspelled.strip() or (needs_correction and not decision.correct.strip()):
        raise PairsError(f"{location} has an empty `misspelled` or `correct`. Correct or remove that line.")
    return decision
