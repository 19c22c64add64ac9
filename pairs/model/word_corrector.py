"""Corrects the words of a batch of lines: generates candidates, scores them, and decodes the lattice."""

from collections.abc import Set

import numpy as np
import polars as pl
from rapidfuzz.distance import OSA

from pairs.config.spelling import DecisionThresholds
from pairs.model.correction import Correction, Span, apply_corrections, restore_case
from pairs.model.neural_candidates import CANDIDATE_SCHEMA, generate_neural_candidates
from pairs.model.sentence_encoder import EncodedBatch, SentenceEncoder
from pairs.model.spacing_candidates import SpacingRanker
from pairs.model.word_filter import WordFilter
from pairs.spelling.generators.lookup import HomoglyphGenerator, KnownPairGenerator
from pairs.spelling.lattice import compute_confidences, select_corrections
from pairs.text.kinds import IS_NON_WORD_ERROR

_HOMOGLYPH_CONFIDENCE = 0.9  # chosen by hand
_MAX_CONFIDENCE = 1 - 1e-6  # keeps log odds finite


class WordCorrector:
    def __init__(
        self,
        encoder: SentenceEncoder,
        pairs: pl.DataFrame,
        protected: Set[str],
        unpaired: WordFilter,
        thresholds: DecisionThresholds,
    ) -> None:
        """`protected` words never change. `unpaired` words change only by a known pair or a spacing correction."""
        self._encoder, self._protected, self._unpaired, self._thresholds = encoder, protected, unpaired, thresholds
        self._language, self._lexicon = encoder.word_encoder.language, encoder.word_encoder.lexicon
        unambiguous = pairs.filter(IS_NON_WORD_ERROR, pl.col("misspelled").is_unique())
        self._known_pairs = KnownPairGenerator(dict(unambiguous.select("misspelled", "correct").rows()))
        self._pair_confidences = dict(unambiguous.select("misspelled", "confidence").rows())
        self._real_word_pairs = pairs.filter(kind="real-word").select(word="misspelled", correction="correct")
        self._spacing = SpacingRanker(self._language, self._lexicon)

    def __call__(self, texts: list[str], batch: EncodedBatch) -> list[Correction]:
        tokens = self._build_token_frame(texts, batch)
        editable = tokens.filter("is_editable")
        has_real_word_pair = pl.col("word").is_in(self._real_word_pairs["word"].implode())
        uncertain = editable.filter(~pl.col("is_unpaired") | has_real_word_pair)
        neural = generate_neural_candidates(uncertain, batch, self._encoder, self._real_word_pairs, self._thresholds)
        known = self._generate_known_candidates(tokens, neural)
        homoglyph = self._generate_homoglyph_candidates(uncertain.filter(~pl.col("is_valid")))
        candidates = pl.concat([known, homoglyph, neural]).unique(["first", "last"], keep="first", maintain_order=True)
        spacing = self._spacing.generate_candidates(tokens, neural, self._known_pairs.corrections, self._thresholds)
        spacing = spacing.join(known, on=["first", "last"], how="anti")  # a known pair takes precedence

        spans: list[list[Span]] = [[] for _ in texts]
        line_indexes, starts, ends = batch.tokens.line_index, batch.tokens.start, batch.tokens.end
        for first, last, correction, confidence in _decode_lattice(candidates, spacing, len(tokens)).rows():
            line_index, start, end = int(line_indexes[first]), int(starts[first]), int(ends[last])
            typed = texts[line_index][start:end]
            spans[line_index].append(Span(start, end, typed, restore_case(correction, typed), confidence))
        return [Correction(apply_corrections(text, edits), edits) for text, edits in zip(texts, spans, strict=True)]

    def _build_token_frame(self, texts: list[str], batch: EncodedBatch) -> pl.DataFrame:
        """One row per token. `has_next` is true if the next token is editable and follows after one space."""
        word, line, tokens = pl.col("word"), pl.col("line"), batch.tokens.to_frame()
        words, type_index = batch.tokens.types.word, batch.tokens.type_index
        is_protected = np.array([text in self._protected for text in words], bool)[type_index]
        # Tokenized text separates a clitic from its word (`ca n't`), and neither part is a word by itself.
        is_clitic = word.is_in(self._language.morphology.clitics)
        is_contraction = is_clitic | is_clitic.shift(-1, fill_value=False).over(line)
        tokens = tokens.with_columns(
            row=pl.int_range(pl.len()),
            p_error=batch.p_error,
            is_valid=(batch.word_ids >= 0) | self._language.lexical_features.is_valid(words)[type_index],
            is_acronym=_is_acronym(),
            is_unpaired=self._unpaired.has_words(words)[type_index],
            is_editable=pl.col("is_word") & self._language.alphabet.has_letter(word) & ~is_contraction & ~is_protected,
        )
        next_characters = [texts[index][end : end + 1] for index, end in tokens.select(line, "end").rows()]
        has_space = pl.Series(next_characters, dtype=pl.String) == " "
        is_adjacent = (line == line.shift(-1)) & (pl.col("start").shift(-1) == pl.col("end") + 1) & has_space
        return tokens.with_columns(has_next=(is_adjacent & pl.col("is_editable").shift(-1)).fill_null(False))

    def _generate_known_candidates(self, tokens: pl.DataFrame, neural: pl.DataFrame) -> pl.DataFrame:
        """Omits a pair if the network is confident of a correction with fewer edits: `wich` to `which`, not `what`."""
        # An imported pair may list as a misspelling a valid word that occurs in the mined logs (`mens`).
        is_eligible = ~(pl.col("is_valid") & pl.col("is_unpaired"))
        words = tokens.select(pl.when("is_editable").then("word").otherwise(pl.lit(""))).to_series().to_list()
        has_next, can_replace, rows = tokens["has_next"].to_numpy(), tokens.select(is_eligible).to_numpy()[:, 0], []
        for start, end, replacement, _ in self._known_pairs.generate_candidates(words):
            if (can_replace if end - start == 1 else has_next)[start]:
                confidence = self._pair_confidences[" ".join(words[start:end])]
                rows.append((start, end - 1, " ".join(replacement), confidence, 0))
        known = pl.DataFrame(rows, CANDIDATE_SCHEMA, orient="row")
        confident = neural.filter(pl.col("confidence") >= self._thresholds.min_override_confidence)
        is_variant = self._language.is_variant(pl.col("correction"), pl.col("correction_right"))
        is_phrase = pl.col("correction").str.contains(" ")
        conflicts = known.join(confident, on=["first", "last"]).filter(~is_phrase, ~is_variant)
        overridden = []
        for row, stored, predicted in conflicts.select("first", "correction", "correction_right").rows():
            if OSA.distance(words[row], predicted) < OSA.distance(words[row], stored):
                overridden.append(row)
        return known.filter(~pl.col("first").is_in(overridden) | (pl.col("first") != pl.col("last")))

    def _generate_homoglyph_candidates(self, tokens: pl.DataFrame) -> pl.DataFrame:
        generator, indexes = HomoglyphGenerator(self._lexicon, self._language.alphabet), tokens["row"]
        candidates = generator.generate_candidates(tokens["word"].to_list())
        rows = [(indexes[start], indexes[start], word, _HOMOGLYPH_CONFIDENCE, 0) for start, _, (word,), _ in candidates]
        return pl.DataFrame(rows, CANDIDATE_SCHEMA, orient="row")


def _is_acronym() -> pl.Expr:
    """True for a token like EEG or cTnT, but not for the short words of an upper case line of 3 or more tokens."""
    token, is_upper_case_line = pl.col("token"), pl.col("is_upper").all().over("line") & (pl.len().over("line") > 2)
    return token.str.contains(r"^\p{Lu}{2,5}s?$") & ~is_upper_case_line | token.str.contains(r"\p{Ll}\p{Lu}")


def _decode_lattice(replacements: pl.DataFrame, spacing: pl.DataFrame, token_count: int) -> pl.DataFrame:
    """`first`, `last`, `correction` and `confidence` of the disjoint candidates that reach their `min_confidence`."""
    candidates = pl.concat([replacements, spacing])
    start, end = candidates["first"].to_numpy(), candidates["last"].to_numpy() + 1
    confidence = candidates["confidence"].to_numpy().clip(1 - _MAX_CONFIDENCE, _MAX_CONFIDENCE)
    log_odds = np.log(confidence / (1 - confidence))
    # A candidate that changes spaces was scored against every other explanation of its tokens, not only "as typed".
    replaces_word = (np.arange(len(candidates)) < len(replacements)) & (end - start == 1)
    log_totals = np.bincount(end[replaces_word], np.logaddexp(0, log_odds[replaces_word]), token_count + 1).cumsum()
    log_odds += ~replaces_word * (log_totals[end] - log_totals[start])
    candidates = candidates.with_columns(confidence=compute_confidences(start, end, log_odds))
    accepted = candidates.filter(pl.col("confidence") >= pl.col("min_confidence"))
    start, end = accepted["first"].to_numpy(), accepted["last"].to_numpy() + 1
    return accepted[select_corrections(start, end, accepted["confidence"].to_numpy())].drop("min_confidence")
