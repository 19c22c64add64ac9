"""The character speller of a trained model: corrections for lines, and suggestions for words."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from pairs.languages import CHARACTER_LANGUAGE
from pairs.spelling.characters import symbols
from pairs.spelling.characters.clauses import ClauseBatch, find_word_matches, split_clauses
from pairs.spelling.characters.confidence import compute_confidences, is_accepted
from pairs.spelling.characters.ngrams import CountedClauses
from pairs.spelling.characters.romanization import find_romanized_tokens
from pairs.spelling.characters.segmentation import build_dictionary, find_word_starts
from pairs.spelling.characters.speller import CharacterSpeller
from pairs.spelling.characters.state import CharacterSpellerState
from pairs.spelling.characters.suggestions import CharacterSuggester, build_suggestion_lexicon, look_up_zipfs
from pairs.spelling.lattice import select_corrections
from pairs.text import tokens

_MIN_PAIR_CONFIDENCE = 0.8  # a pair with this confidence applies regardless of context; chosen by hand


class CharacterCorrector:
    def __init__(self, directory: Path, added_words: Collection[str]) -> None:
        """`added_words` are treated like the words of the user's lexicon."""
        self._language, self._state = CHARACTER_LANGUAGE, CharacterSpellerState.load(directory)
        added = self._language.select_texts(pl.Series(list(added_words), dtype=pl.String))
        self._user_words = pl.concat([self._state.words.filter("is_user_word")["word"], added])
        pairs = pl.read_parquet(directory / "pairs.parquet").rename({"misspelled": "word", "correct": "correction"})
        typos, word = pairs.filter(pl.col("confidence") >= _MIN_PAIR_CONFIDENCE, kind="typo"), pl.col("word")
        self._typos = typos.with_columns(self._language.normalize_script(word)).filter(word.is_unique())
        self._cached_suggester: tuple[list[str] | None, CharacterSuggester] | None = None

    @cached_property
    def words(self) -> pl.DataFrame:
        """`word` and `zipf` for the default candidates of `suggest_words`."""
        lexicon = build_suggestion_lexicon(self._language, self._state.words, self._user_words)
        return lexicon.join(self._typos, on="word", how="anti")

    def suggest_words(self, words: list[str], top: int, candidates: list[str] | None) -> list[list[tuple[str, float]]]:
        """The `top` corrections of each normalized word, with probabilities. `candidates` replaces `self.words`."""
        if self._cached_suggester is None or self._cached_suggester[0] != candidates:
            lexicon = self.words if candidates is None else look_up_zipfs(self._language, candidates)
            self._cached_suggester = candidates, CharacterSuggester(self._language, lexicon)
        return self._cached_suggester[1](words, top)

    def find_corrections(self, texts: list[str], protected: Collection[str], known_pairs: bool) -> pl.DataFrame:
        """Disjoint spans with `line`, `start`, `end`, `correction` and `confidence`, sorted by `line` and `start`.

        An uncorrected romanized token has a null `correction`, which excludes it from word correction.
        """
        lines = pl.Series(texts, dtype=pl.String)
        clauses, line_tokens = split_clauses(self._language, lines, [*protected, *self._user_words])
        uncounted = CountedClauses(np.zeros_like(clauses.symbols), np.zeros(len(clauses.symbols), np.int64))
        priors = np.full(len(clauses.symbols), self._state.error_prior)
        edits = compute_confidences(self._speller.generate_candidates(clauses, uncounted, priors), priors)
        edits = edits.filter(is_accepted())
        edits = edits.with_columns(correction=symbols.decode_rows(symbols.unpack_ngrams(edits["ngram"].to_numpy())))
        romanized = find_romanized_tokens(self._language, clauses)
        reserved = romanized.select("clause", start="position", end=pl.col("position") + 1, confidence=0.0)
        spans = _to_line_spans(pl.concat([edits, reserved], how="diagonal_relaxed"), line_tokens)
        matches = self._match_pairs(self._typos if known_pairs else self._typos.clear(), clauses, line_tokens)
        spans = _select_disjoint_spans(pl.concat([spans, matches], how="vertical_relaxed"))
        references = pl.select(tokens.normalize_text(pl.lit(lines.gather(spans["line"])))).to_series()
        return spans.with_columns(self._language.match_script(spans["correction"], references))

    @cached_property
    def _speller(self) -> CharacterSpeller:
        return self._state.create_speller(self._language, build_dictionary(self._language, self._user_words))

    def _match_pairs(self, pairs: pl.DataFrame, clauses: ClauseBatch, line_tokens: pl.DataFrame) -> pl.DataFrame:
        """A pair applies only at word boundaries: 机有 is not an error for 机油 in 手机有问题."""
        matches = find_word_matches(line_tokens, pairs["word"]).join(pairs, on="word")
        first, last = line_tokens[matches["first"]], line_tokens[matches["last"]]
        dictionary = self._speller.models.dictionary
        without_names = dictionary._replace(surname_scores=dictionary.surname_scores - np.inf)
        is_start, masked_counts = find_word_starts(without_names, clauses.symbols), (~clauses.editable).cumsum(axis=1)
        clause, start, end = first["clause"].to_numpy(), first["position"].to_numpy(), last["position"].to_numpy() + 1
        is_editable = masked_counts[clause, end - 1] == masked_counts[clause, start - 1]
        spans = first.select("line", "start", last["end"], matches["correction"], matches["confidence"])
        return spans.filter(is_start[clause, start] & is_start[clause, end] & is_editable)


def _to_line_spans(edits: pl.DataFrame, line_tokens: pl.DataFrame) -> pl.DataFrame:
    """Maps each edit to character offsets in every line that contains its clause. `start == end` is an insertion."""
    start, end = pl.col("start"), pl.col("end")
    rows = edits.select("clause", "correction", "confidence", position=start.cast(int), length=end - start)
    rows = rows.join(line_tokens.with_row_index("row"), on=["clause", "position"])
    ends = line_tokens["end"].gather(rows["row"] + (rows["length"] - 1).clip(lower_bound=0))
    end = pl.when(length=0).then(start).otherwise(ends).alias("end")
    return rows.select("line", start, end, "correction", "confidence")


def _select_disjoint_spans(corrections: pl.DataFrame) -> pl.DataFrame:
    """An insertion occupies both adjacent characters. A tie in `confidence` goes to the later span."""
    corrections = corrections.sort("confidence", "start", "end", descending=True)
    line_index, start, end = (corrections[name].cast(int).to_numpy() for name in ("line", "start", "end"))
    offset, is_insertion = line_index * (end.max(initial=0) + 2), start == end
    start, end = offset + start - is_insertion, offset + end + is_insertion
    return corrections[select_corrections(start, end, corrections["confidence"].to_numpy())]
