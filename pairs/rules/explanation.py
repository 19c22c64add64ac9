"""Explains why a word became a pair, or did not."""

from dataclasses import dataclass

import polars as pl

from pairs.errors import PairsError
from pairs.rules.queries import add_examples, read_sampled_lines
from pairs.rules.terms import extract_terms
from pairs.scoring.scorer import apply_threshold
from pairs.text import tokens
from pairs.workdir import SCORE, Workdir

_MAX_EXAMPLE_COUNT = 3
_PHRASE_VERDICT = "no pair for the whole phrase; explain its words one by one"
_SCORE_NAMES = ("edit", "phonetic", "pmi")
_FEATURE_LABELS = {  # keyed by the columns of candidates.parquet, which `Explanation.candidates` exposes
    "distance": "edits",
    "channel": "ln P(typed | correction)",
    "fix_support": "support of the correction in the logs",
    "fix_zipf": "general zipf of the correction",
    "zipf": "general zipf of the word",
    "left_fit": "PMI with the previous word",
    "right_fit": "PMI with the next word",
    "retyped": "users who retyped it",
}


@dataclass(frozen=True)
class Explanation:
    word: str
    count: int  # occurrences of `word` in the logs
    verdict: str
    candidates: pl.DataFrame  # best first, with their features and a rejection `reason` (null if accepted)
    examples: list[str]  # lines of the logs that contain the word; masked windows of lines from few users

    def __str__(self) -> str:
        lines = [f"{self.word}: {self.verdict}"]
        if self.verdict != _PHRASE_VERDICT:  # phrases are not counted
            lines.append("Seen once." if self.count == 1 else f"Seen {self.count:,} times.")
        lines += [f"  > {example}" for example in self.examples]
        for row in self.candidates.iter_rows(named=True):
            scores = [f"{name} {value:.2f}" for name in _SCORE_NAMES if (value := row[f"score_{name}"]) is not None]
            features = [f"{label}: {row[name]:.4g}" for name, label in _FEATURE_LABELS.items() if row[name] is not None]
            lines.append(f"{row['correct']}  {row['confidence']:.3f}  {row['reason'] or 'kept'}")
            lines.append(f"    {row['kind']}, found by {row['source']}; {', '.join(scores) or 'never a candidate'}")
            if features:
                lines.append(f"    {'; '.join(features)}")
        return "\n".join(lines)


def explain_word(text: str, workdir: Workdir) -> Explanation:
    threshold = workdir.require_stage(SCORE).config["min_conf"]
    if not (word := pl.select(tokens.normalize_phrase(pl.lit(text))).item()):
        raise PairsError("The word to explain is empty.")
    features = pl.scan_parquet(workdir / "candidates.parquet").filter(misspelled=word)
    features = features.select("correct", "kind", *_FEATURE_LABELS)
    scores = pl.scan_parquet(workdir / "scores.parquet").filter(misspelled=word)
    scores = scores.join(features, on=["correct", "kind"], how="left", maintain_order="left")
    candidates = apply_threshold(scores.collect(), threshold)
    word_row = pl.scan_parquet(workdir / "words.parquet").filter(word=word).collect()
    pair = pl.DataFrame({"misspelled": [word], "typed": extract_terms(pl.Series([word]))})
    examples = add_examples(pair, read_sampled_lines(workdir), _MAX_EXAMPLE_COUNT)["examples"].item()
    count = max([*word_row["count"], *candidates["count"], 0])
    return Explanation(word, count, _format_verdict(word, candidates, word_row), candidates, examples.to_list())


def _format_verdict(word: str, candidates: pl.DataFrame, word_row: pl.DataFrame) -> str:
    if len(accepted := candidates.filter(pl.col("reason").is_null())):
        return f"paired with {', '.join(accepted['correct'])} ({accepted['kind'][0]})"
    if len(candidates):
        return f"no pair: {candidates['reason'][0]}"
    if word_row["count"].sum() == 0:
        return _PHRASE_VERDICT if " " in word else "no pair: not a word of these logs"
    return f"no pair: {word_row['exempt'][0] or 'no candidate was found'}"
