"""Reads review decisions from arguments or a completed CSV, records them, and rescores the pairs."""

import re
from collections import Counter
from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass
from pathlib import Path

import msgspec
import polars as pl

from pairs.config import ScoreConfig
from pairs.errors import PairsError
from pairs.io.tables import read_table
from pairs.rules.review import PrecisionEstimate
from pairs.rules.safe_csv import unescape_cell
from pairs.scoring.decisions import Decision, DecisionKind, append_decisions, read_decisions
from pairs.scoring.scorer import score_candidates
from pairs.text import privacy
from pairs.text.letters import MAX_WORD_LENGTH
from pairs.text.tokens import normalize_phrase
from pairs.workdir import DECISIONS_FILE, IMPORT, MINE, SCORE, Workdir

_MAX_LISTED_DECISIONS = 5  # up to this many decisions are printed in full, as --accept omits the correction
_COLUMNS = ["misspelled", "correct", "decision", "new_fix", "draw"]  # `new_fix` and `draw` are optional in the CSV
_ANSWERS: dict[DecisionKind | None, tuple[str, ...]] = {
    "accept": ("accept", "accepted", "a", "yes", "y"),
    "reject": ("reject", "rejected", "r", "no", "n"),
    "retarget": ("retarget", "t"),
    None: ("skip", "s", ""),  # records no decision
}
DECISION_BY_ANSWER = {answer: kind for kind, answers in _ANSWERS.items() for answer in answers}


@dataclass(frozen=True)
class DecisionSummary:
    new_decisions: list[Decision]
    decided_word_count: int
    path: Path
    precision: PrecisionEstimate | None

    def __str__(self) -> str:
        counts = Counter(new.decision for new in self.new_decisions)
        items = [f"{kind} {count:,}" for kind, count in sorted(counts.items())]
        if len(self.new_decisions) <= _MAX_LISTED_DECISIONS:
            items = [f"{new.decision} {new.misspelled} => {new.correct}" for new in self.new_decisions]
        recorded_text = ", ".join(items) or "nothing new"
        text = f"Recorded: {recorded_text}. Words decided in {self.path}: {self.decided_word_count:,}."
        return f"{text}\n{self.precision}" if self.precision else text


def record_decisions(requests: Sequence[Decision], workdir: Workdir) -> list[Decision]:
    """Appends the new `requests`, or raises if any is invalid. An empty `correct` defaults to the best correction."""
    if not (workdir.get_manifest(SCORE) or workdir.get_manifest(IMPORT)):
        workdir.require_stage(SCORE)
    pairs = [(request.misspelled, request.correct) for request in requests]
    rows = pl.DataFrame(pairs, {"typed": str, "correction": str}, orient="row").select(normalize_phrase(pl.all()))
    rows = rows.with_columns(is_private=pl.any_horizontal(privacy.is_private(pl.all())))
    recorded = {row["misspelled"]: Decision(**row) for row in read_decisions(workdir).iter_rows(named=True)}
    best_corrections, pending = find_best_corrections(rows["typed"], workdir), dict[str, Decision]()
    for request, (typed, correction, is_private) in zip(requests, rows.rows(), strict=True):
        old = recorded.get(typed)
        new = replace(request, misspelled=typed, correct=correction or best_corrections.get(typed, ""))
        new = _merge_decisions(old, new, correction or old.correct) if old else new
        if error := _find_error(new, old, is_private, has_conflict=pending.get(typed, new) != new):
            raise PairsError(f"Cannot {request.decision} {request.misspelled!r}: {error}. Nothing was recorded.")
        pending[typed] = new
    new_decisions = [new for typed, new in pending.items() if new != recorded.get(typed)]
    append_decisions(new_decisions, workdir)
    return new_decisions


def rescore_pairs(new_decisions: Sequence[Decision], workdir: Workdir) -> DecisionSummary:
    """Reruns the `score` stage with its previous config if its inputs, which include the decisions, have changed."""
    manifest = workdir.get_manifest(SCORE)
    if manifest and workdir.get_manifest(MINE) and manifest.inputs != workdir.hash_inputs(SCORE):
        score_candidates(msgspec.convert(manifest.config, ScoreConfig), workdir)
    precision = PrecisionEstimate.from_decisions(decisions := read_decisions(workdir))
    return DecisionSummary(list(new_decisions), len(decisions), workdir / DECISIONS_FILE, precision)


def find_best_corrections(words: pl.Series, workdir: Workdir) -> dict[str, str]:
    """Each word's imported correction, else its best candidate. Scores are stored with the best first."""
    stage_by_file = {"imported.parquet": IMPORT, "scores.parquet": SCORE}
    tables = [pl.scan_parquet(workdir / name) for name, stage in stage_by_file.items() if workdir.get_manifest(stage)]
    tables.append(pl.LazyFrame(schema={"misspelled": str, "correct": str}))
    rows = pl.concat(table.select("misspelled", "correct") for table in tables)
    return dict(rows.filter(pl.col("misspelled").is_in(words.implode())).collect().reverse().rows())


def _merge_decisions(old: Decision, new: Decision, correction: str) -> Decision:
    """Keeps `PrecisionEstimate` unbiased: `sampled` persists, and accepting a retargeted rule changes nothing."""
    if old.decision == "retarget" and new.decision == "accept" and correction == old.correct:
        return old
    return replace(new, correct=correction, sampled=new.sampled or old.sampled)


def _find_error(new: Decision, old: Decision | None, is_private: bool, has_conflict: bool) -> str | None:
    is_too_long = max(len(new.misspelled), len(new.correct)) > MAX_WORD_LENGTH
    errors = {
        "the word is empty": not new.misspelled,
        "it has no decision": new.decision == "undo" and old is None,
        "no pair has this word (to protect a word in advance, pass it to `mine --protect`)": not new.correct,
        "the correction equals the word; reject it instead": new.correct == new.misspelled and new.decision != "reject",
        "the pair contains an address, a long number or a key": is_private,
        f"a side is longer than {MAX_WORD_LENGTH} characters": new.decision == "retarget" and is_too_long,
        "it has two different decisions": has_conflict,
    }
    return next((error for error, has_error in errors.items() if has_error), None)


def read_review_csv(path: Path, encoding: str, workdir: Workdir) -> list[Decision]:
    """A row is a `retarget` decision if it has a different `new_fix`, or is accepted with an edited `correct`."""
    rows, decisions = _read_rows(path, encoding), []
    best_corrections, recorded = find_best_corrections(rows["misspelled"], workdir), read_decisions(workdir)
    decided_words = set(recorded["misspelled"])
    for typed, correct, answer, override, is_sampled in rows.rows():
        if answer not in DECISION_BY_ANSWER:
            raise PairsError(f"{path}: {answer!r} is not a valid decision for {typed!r}. Write accept, reject or skip.")
        kind, is_edited = DECISION_BY_ANSWER[answer], correct != best_corrections.get(typed, correct)
        if override not in ("", correct) or (is_edited and kind in ("accept", "retarget")):
            kind = "retarget"
        elif kind == "retarget" and typed not in decided_words:
            raise PairsError(f"{path}: {typed!r} is to be retargeted, but its `new_fix` is empty.")
        if kind:
            decisions.append(Decision(decision=kind, misspelled=typed, correct=override or correct, sampled=is_sampled))
    return decisions


def _read_rows(path: Path, encoding: str) -> pl.DataFrame:
    """The normalized `_COLUMNS`, with `draw` converted to whether the row belongs to the random sample."""
    rows = read_table(path, _COLUMNS[:3], encoding).cast(pl.String)
    rows = rows.rename({name: "new_fix" for name in rows.columns if re.fullmatch(r"new\W?fix", name)})
    rows = rows.with_columns(pl.lit("").alias(name) for name in _COLUMNS if name not in rows)
    rows = rows.select(normalize_phrase(unescape_cell(pl.col(_COLUMNS)).fill_null("")))
    draw, is_blank = pl.col("draw").str.extract(r"\d+", 0).cast(int), (pl.col("decision") + pl.col("new_fix")) == ""
    # The sample ends at the first blank row, since a user who marks only the wrong rules would bias it.
    return rows.with_columns(draw=(draw < draw.filter(is_blank).min().fill_null(draw.max() + 1)).fill_null(False))
