"""Converts character edits to word pairs. A span is the whole words around an edit."""

from typing import NamedTuple

import numpy as np
import polars as pl

from pairs.spelling.characters import symbols
from pairs.spelling.characters.clauses import CLAUSE_WIDTH, ClauseBatch
from pairs.spelling.characters.confidence import MIN_CONFIDENCE, is_accepted
from pairs.spelling.characters.edits import apply_edits
from pairs.spelling.characters.resources import CharacterResources
from pairs.spelling.characters.segmentation import WordDictionary, find_word_starts
from pairs.text import tokens

_PAIR = ("misspelled", "correct")


class WordPairParameters(NamedTuple):  # chosen by hand
    min_consistency: float = 0.6  # a typo's mean confidence over all occurrences, divided by that of one occurrence
    base_support: int = 4  # `max_support` is this + `max_error_rate` * `correction_support`
    max_error_rate: float = 0.3
    excess_support_weight: float = -2.0  # log odds per unit of ln(`support` / `max_support`), where that is positive
    name_support_factor: float = 0.15  # scales `max_support` for a personal name, since many names are homophones
    min_surname_probability: float = 0.003
    base_occurrence_count: int = 2  # a typo's odds are multiplied by its `occurrences` divided by this count
    max_occurrence_factor: int = 3  # the upper bound of that multiplier; the lower bound is 1
    variant_confidence: float = 0.99


_PARAMETERS = WordPairParameters()


class WordPairBuilder(NamedTuple):
    language: CharacterResources
    clauses: ClauseBatch
    clause_counts: pl.DataFrame  # each clause's `count` and `support`
    dictionary: WordDictionary

    def build_pairs(self, edits: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The pairs, and `edits` with a lower `confidence` where the span has a high `support`.

        A typo is the shortest span that is an error wherever it occurs. If the edited word alone is valid in other
        contexts, it is a real-word pair too.
        """
        edits = edits.with_row_index("edit").with_columns(is_accepted=is_accepted())
        order = ("edit", "context_size", "correction_support", "span_start")
        spans = self._score_spans(edits).sort(order, descending=[False, False, True, False])
        typos = spans.filter("is_typo").unique("edit", keep="first", maintain_order=True)
        real_words = spans.filter(~pl.col("is_typo"), pl.col("misspelled") != "", context_size=0)
        real_words = real_words.join(typos, on=_PAIR, how="anti").with_columns(kind=pl.lit("real-word"))
        # The occurrences of a recurring error lower each other's scores, and this factor compensates.
        factor = (pl.col("occurrences") / _PARAMETERS.base_occurrence_count).clip(1, _PARAMETERS.max_occurrence_factor)
        typos = typos.with_columns(kind=pl.lit("typo"), confidence=_add_log_odds("mean_confidence", factor.log()))
        penalties = typos.select("edit", penalty=self._compute_excess_support_penalty())
        penalized = _add_log_odds("confidence", pl.col("penalty").fill_null(0))
        rows, edits = (
            table.join(penalties, on="edit", how="left", maintain_order="left").with_columns(confidence=penalized)
            for table in (pl.concat([typos, real_words]), edits)
        )
        return self._aggregate_pairs(rows), edits.drop("edit", "is_accepted", "penalty")

    def find_script_variants(self, line_tokens: pl.DataFrame, line_counts: pl.Series) -> pl.DataFrame:
        """The lexicon words that were typed in a variant script, paired with their normalized forms. Both are valid."""
        typed, normalized = pl.col("typed"), pl.col("normalized")  # `normalized` is still in the typed script
        forms = line_tokens["typed"].unique().to_frame().with_columns(normalized=tokens.normalize_text(typed))
        variants = forms.filter(normalized != self.language.normalize_script(normalized))["typed"]
        rows = line_tokens.filter(typed.is_in(variants.implode()).any().over("line"))
        clause_ids, row_index = np.unique(rows["clause"], return_inverse=True)
        is_start = find_word_starts(self.dictionary, self.clauses.symbols[clause_ids])
        word_id = is_start[row_index, rows["position"]].cumsum()
        rows = rows.join(forms, on="typed", maintain_order="left")
        groups = rows.with_columns(word_id=word_id, count=line_counts.gather(rows["line"])).group_by("word_id")
        words = groups.agg(pl.first("count"), misspelled=normalized.str.join(), correct=pl.col("word").str.join())
        words = words.filter(pl.col("misspelled") != pl.col("correct"))
        words = words.join(self.language.load_lexicon(), left_on="correct", right_on="word")
        pairs = words.group_by(_PAIR).agg(pl.col("count").sum()).with_columns(confidence=_PARAMETERS.variant_confidence)
        return pairs.with_columns(kind=pl.lit("variant"), source=pl.lit("rule"))

    def _score_spans(self, edits: pl.DataFrame) -> pl.DataFrame:
        """The spans of `edits`, with their counts, their `mean_confidence` over all occurrences, and `is_typo`."""
        # The span of an accepted edit must not include a rejected edit.
        accepted = self._extract_spans(edits.filter("is_accepted"))
        rejected = self._extract_spans(edits.filter(~pl.col("is_accepted").all().over("clause")))
        spans = pl.concat([accepted, rejected.filter(is_accepted=False)])
        counts = self._count_occurrences(pl.concat([spans[side] for side in _PAIR]).unique())
        spans = spans.join(counts, left_on="misspelled", right_on="text")
        spans = spans.join(counts.select(correct="text", correction_support="support"), on="correct", how="left")
        # An occurrence with two edits has the lower of their confidences, and counts once.
        confidence, occurrence = pl.col("confidence"), ("clause", "span_start", "span_end")
        spans = spans.with_columns(pl.col("correction_support").fill_null(0), confidence.min().over(occurrence))
        confidence_sum = (confidence / pl.len().over(occurrence)).sum().over(_PAIR)
        spans = spans.with_columns(mean_confidence=confidence_sum / pl.col("occurrences"))
        is_word = self.language.is_common_word(pl.col("misspelled"))
        is_short = pl.col("correct").str.len_chars() < 2  # a single character is valid in other contexts
        is_consistent = pl.col("mean_confidence") >= _PARAMETERS.min_consistency * confidence
        return spans.with_columns(is_typo=~is_word & ~is_short & is_consistent)

    def _extract_spans(self, edits: pl.DataFrame) -> pl.DataFrame:
        """Each edit's word with `context_size` adjacent words, at `span_start:span_end` of the typed clause.

        The corrected clause is segmented, so the result does not depend on the segmentation of a misspelled word.
        """
        edits = edits.sort("clause", "start", "end")
        clause_ids, row = np.unique(edits["clause"].to_numpy(), return_inverse=True)
        typed, typed_start = self.clauses.symbols[clause_ids], edits["start"].to_numpy()
        corrected, origins = apply_edits(typed, edits.with_columns(clause=row))  # a new symbol has origin -1
        lengths = symbols.get_ngram_lengths(edits["ngram"].to_numpy())  # of each replacement; 0 for a deletion
        length_changes = lengths - (edits["end"] - edits["start"]).to_numpy()
        shift = length_changes.cumsum() - length_changes  # the length change from the preceding edits of all clauses
        start = typed_start + shift - shift[row.searchsorted(row)]  # in the corrected clause
        # An edit's new symbols belong to one word, so that every word has a position in the typed clause.
        origins[row[lengths > 0], start[lengths > 0]] = typed_start[lengths > 0]
        previous_start, next_start = _find_nearest_starts(find_word_starts(self.dictionary, corrected) & (origins >= 0))
        is_han, parts = corrected >= symbols.FIRST_HAN, []
        # The span of a removed character includes the characters on both sides.
        left = previous_start[row, start - (lengths == 0) * is_han[row, start - 1]]
        right = next_start[row, start + np.where(lengths == 0, is_han[row, start], lengths)]
        for before, after in ((0, 0), (1, 0), (0, 1), (1, 1)):  # the number of context words on each side
            begin, end = previous_start[row, left - before], next_start[row, right + after]
            is_valid = (is_han[row, left - 1] | (not before)) & (is_han[row, right] | (not after)) & (end > begin)
            span_start, span_end = np.minimum(origins[row, begin], typed_start), origins[row, end]
            misspelled = symbols.decode_spans(typed, row, span_start, span_end)
            spans = edits.with_columns(misspelled=misspelled, correct=symbols.decode_spans(corrected, row, begin, end))
            spans = spans.with_columns(context_size=before + after, span_start=span_start, span_end=span_end)
            parts.append(spans.filter(is_valid))
        return self._restore_latin_words(pl.concat(parts)).filter(pl.col("misspelled") != pl.col("correct"))

    def _restore_latin_words(self, spans: pl.DataFrame) -> pl.DataFrame:
        """Replaces an edited `LATIN` symbol with its word. Drops the spans that have any other non-Han symbol."""
        words = self.clauses.list_latin_words().rename({"position": "start"}).cast({"start": spans["start"].dtype})
        spans = spans.join(words, on=["clause", "start"], how="left", maintain_order="left")
        prefix, suffix = (pl.col("misspelled").str.splitn(chr(symbols.LATIN), 2).struct[side] for side in (0, 1))
        spans = spans.with_columns(misspelled=pl.coalesce(prefix + pl.col("word") + suffix, "misspelled"))
        return spans.filter(~pl.col("misspelled").str.contains(r"\p{Cc}")).drop("word")

    def _count_occurrences(self, texts: pl.Series) -> pl.DataFrame:
        """For each `text` that occurs: its `occurrences` in the distinct clauses, its `count` and its `support`."""
        matches = self.clauses.texts.str.extract_many(texts.filter(texts != "").implode(), overlapping=True)
        rows = self.clause_counts.select("count", "support", text=matches).explode("text", empty_as_null=False)
        return rows.group_by("text").agg(pl.col("count", "support").sum(), occurrences=pl.len())

    def _compute_excess_support_penalty(self) -> pl.Expr:
        """Log odds to add: negative if `support` is too high for a misspelling of the span's correction, else 0."""
        typed, correction = (pl.col(side).str for side in _PAIR)
        is_surname = pl.col("surname_probability") >= _PARAMETERS.min_surname_probability
        surnames = self.language.load_characters().filter(is_surname)["character"].implode()
        is_name = typed.head(1).is_in(surnames) & (typed.head(1) == correction.head(1)) & (typed.len_chars() == 3)
        max_support = _PARAMETERS.base_support + _PARAMETERS.max_error_rate * pl.col("correction_support")
        max_support *= pl.when(is_name).then(_PARAMETERS.name_support_factor).otherwise(1)
        excess = (pl.col("support") / max_support.clip(lower_bound=1)).log().clip(lower_bound=0)
        return _PARAMETERS.excess_support_weight * excess

    def _aggregate_pairs(self, rows: pl.DataFrame) -> pl.DataFrame:
        """One row per pair, from its most confident occurrence. A real-word pair counts only its probable errors."""
        confidence, clause_counts = pl.col("confidence"), self.clause_counts["count"].gather(rows["clause"])
        rows = rows.with_columns(clause_count=clause_counts).sort("confidence", "edit")
        is_error = confidence >= confidence.last().clip(upper_bound=MIN_CONFIDENCE)
        last = pl.col("confidence", "error_type", "channel", "context_gain", "correction_support", "count").last()
        pairs = rows.group_by(*_PAIR, "kind").agg(last, error_count=pl.col("clause_count").filter(is_error).sum())
        return pairs.with_columns(count=pl.when(kind="typo").then("count").otherwise("error_count")).drop("error_count")


def _add_log_odds(column: str, log_odds: pl.Expr) -> pl.Expr:
    """The probability in `column`, with its log odds raised by `log_odds`."""
    odds = pl.col(column) * log_odds.exp()
    return odds / (odds + 1 - pl.col(column))


def _find_nearest_starts(is_start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[clause, position] the nearest word start at or before it (else 0), and at or after it (else the width - 2)."""
    positions = np.arange(CLAUSE_WIDTH, dtype=np.int16)
    following = np.minimum.accumulate(np.where(is_start, positions, CLAUSE_WIDTH - 2)[:, ::-1], axis=1)[:, ::-1]
    return np.maximum.accumulate(np.where(is_start, positions, 0), axis=1), following
