"""Mines candidate pairs, word counts and the speller's state from a sample of lines."""

from typing import NamedTuple

import numpy as np
import polars as pl

from pairs.languages.characters import CharacterLanguage
from pairs.mining.characters.self_training import SelfTrainer
from pairs.mining.characters.word_pairs import WordPairBuilder
from pairs.spelling.characters import symbols
from pairs.spelling.characters.clauses import split_clauses
from pairs.spelling.characters.confidence import is_accepted
from pairs.spelling.characters.confusions import ErrorType
from pairs.spelling.characters.edits import apply_edits
from pairs.spelling.characters.ngrams import CountedClauses, build_ngram_table, prune_ngrams
from pairs.spelling.characters.provenance import compute_token_sketches, is_shared_text, select_shared_ngrams
from pairs.spelling.characters.segmentation import WordDictionary, build_dictionary, find_word_starts
from pairs.spelling.characters.state import MAX_ERROR_PRIOR, MIN_STORED_COUNT, CharacterSpellerState
from pairs.text.edits import compute_edit_distances

_MIN_CANDIDATE_CONFIDENCE = 0.05  # chosen by hand, like `_ERROR_PRIOR_QUANTILE`
_ERROR_PRIOR_QUANTILE = 0.99  # the error rate of the input to `correct` is unknown, so it is assumed to be high
_STORED_SOURCES = ("sound", "near sound", "shape", "word", "any", "extra", "missing", "swap", "pinyin")  # by ErrorType


class CharacterMiningResult(NamedTuple):
    candidates: pl.DataFrame
    words: pl.DataFrame  # `word`, its `count` in the corrected clauses, and `is_shared`: whether it has several sources
    speller_state: CharacterSpellerState


def mine_clauses(
    language: CharacterLanguage, lines: pl.DataFrame, user_words: pl.Series, titles: pl.Series, worker_count: int
) -> CharacterMiningResult:
    """`lines` has masked `text`, `count`, `support`, `user_sketch` and `position`. `titles` are catalog titles."""
    dictionary = build_dictionary(language, user_words)
    clauses, line_tokens = split_clauses(language, lines["text"], user_words.to_list())
    occurrences = line_tokens.filter(position=1)  # the first token of each occurrence of a clause
    groups = lines[occurrences["line"]].group_by(occurrences["clause"])
    counts = groups.agg(pl.col("count", "support").sum(), pl.col("position").min()).sort("clause")
    # The weight is logarithmic in the support, so that popular clauses count more but do not dominate.
    weights = 1 + np.log2(counts["support"].to_numpy().clip(min=1)).astype(np.int64)
    builder = WordPairBuilder(language, clauses, counts, dictionary)
    variants = builder.find_script_variants(line_tokens, lines["count"])
    del line_tokens  # to lower the peak memory

    trusted_rows = split_clauses(language, pl.concat([user_words, titles]))[0].symbols
    trusted = CountedClauses(trusted_rows, np.full(len(trusted_rows), MIN_STORED_COUNT))
    trainer = SelfTrainer(language, clauses, weights, counts["position"].to_numpy(), trusted, dictionary, worker_count)
    edits, priors, error_counts, ranker = trainer.run_rounds()
    pairs, edits = builder.build_pairs(edits.filter(pl.col("confidence") >= _MIN_CANDIDATE_CONFIDENCE))

    corrected = CountedClauses(apply_edits(clauses.symbols, edits.filter(is_accepted()))[0], weights)
    ngrams = prune_ngrams(build_ngram_table(corrected, trusted), MIN_STORED_COUNT)
    rows = corrected.rows[occurrences["clause"]]
    sketches = compute_token_sketches(rows, occurrences["line"].to_numpy(), lines)
    ngrams = select_shared_ngrams(ngrams, rows, sketches, trusted_rows)
    error_counts = error_counts.filter(pl.col("intended").cast(pl.Int64).is_in(ngrams["ngram"].implode()))
    prior = min(np.quantile(priors, _ERROR_PRIOR_QUANTILE) if len(priors) else 0, MAX_ERROR_PRIOR)  # log odds
    words = _count_words(corrected.rows, counts.select("count", weight=weights), dictionary)
    words = words.with_columns(is_shared=is_shared_text(words["word"], ngrams))
    state = CharacterSpellerState(ngrams, error_counts, _select_stored_words(words, user_words), ranker, prior)
    return CharacterMiningResult(_build_candidates(language, pairs, variants), words, state)


def _build_candidates(language: CharacterLanguage, pairs: pl.DataFrame, variants: pl.DataFrame) -> pl.DataFrame:
    """`pairs` and `variants`, with the columns that scoring reads."""
    source = pl.col("error_type").replace_strict(dict(zip(map(int, ErrorType), _STORED_SOURCES, strict=True)))
    pairs = pairs.with_columns(source=pl.when(kind="real-word").then(pl.lit("context")).otherwise(source))
    pairs = pl.concat([pairs, variants], how="diagonal_relaxed").sort("misspelled", "correct", "kind")
    confidence = pl.col("confidence").clip(1e-6, 1 - 1e-6)
    return pairs.select(
        *("misspelled", "correct", "kind", "source", "count", "channel", "correction_support"),
        lang=pl.lit(language.code),
        log_odds=(confidence / (1 - confidence)).log().cast(pl.Float32),
        distance=compute_edit_distances(pairs["misspelled"], pairs["correct"]).astype(np.uint8),
        phonetic_distance=language.compute_phonetic_distances(pairs["misspelled"], pairs["correct"]),
        topic_pmi=pl.col("context_gain").fill_null(0),
    )


def _count_words(rows: np.ndarray, clause_counts: pl.DataFrame, dictionary: WordDictionary) -> pl.DataFrame:
    """Each Han `word` of the clauses `rows`, with the sums of `clause_counts` over its occurrences."""
    clause, start = np.nonzero(find_word_starts(dictionary, rows) & (rows > 0))  # symbol 0 is padding
    is_han = (rows[clause, start] >= symbols.FIRST_HAN)[:-1]
    clause, start, end = clause[:-1][is_han], start[:-1][is_han], start[1:][is_han]
    words = clause_counts[clause].with_columns(word=symbols.decode_spans(rows, clause, start, end))
    return words.group_by("word").agg(pl.all().sum())


def _select_stored_words(words: pl.DataFrame, user_words: pl.Series) -> pl.DataFrame:
    common = words.filter("is_shared", pl.col("weight") >= MIN_STORED_COUNT).with_columns(is_user_word=False)
    rows = pl.concat([common, user_words.to_frame("word").with_columns(is_user_word=True)], how="diagonal")
    return rows.group_by("word").agg(pl.col("count").sum().cast(pl.Int64), pl.col("is_user_word").any()).sort("word")
