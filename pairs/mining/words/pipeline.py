"""Mines a word language: misspelled words, and the spans that are detected by context or by rule."""

from concurrent.futures import ThreadPoolExecutor

import polars as pl

from pairs.mining.counting.counts import CorpusCounts
from pairs.mining.types import MiningInput, MiningResult
from pairs.mining.user_sketches import count_row_users, count_users
from pairs.mining.words import features, real_word_errors, spacing, variants
from pairs.mining.words.candidates import batch_by_word, generate_candidates, score_edits
from pairs.mining.words.corpus import Corpus
from pairs.mining.words.vocabulary import build_vocabulary
from pairs.spelling.error_model import EditErrorModel
from pairs.text import privacy, tokens

_MIN_SPAN_LOG_ODDS = -4.0  # chosen by hand; without pruning, nearly every bigram would be a candidate
_MAY_BE_MISSPELLED = pl.col("exempt").is_null() & (pl.col("count") > 0)
_HAS_DIGIT = pl.col("word").str.contains(r"\d")


def mine_word_pairs(inputs: MiningInput) -> MiningResult:
    """Runs before the character miner. The result's `words` include the tokens of every script."""
    counts, language = inputs.counts, inputs.word_language
    vocabulary = build_vocabulary(counts.words, inputs.user_lexicons, language)
    with ThreadPoolExecutor(1) as executor:  # NumPy and polars release the GIL, so the two threads overlap
        generation = executor.submit(_generate_word_candidates, inputs, vocabulary)
        corpus = Corpus(counts.lines, vocabulary, language)
        spacing_pairs = spacing.find_spacing_pairs(corpus)
        word_candidates, error_model = generation.result()
        word_pairs = executor.submit(_build_word_pairs, word_candidates, corpus)
        real_word_pairs = real_word_errors.find_real_word_pairs(corpus, inputs.general_error_model + error_model)
        spans = pl.concat([spacing_pairs, real_word_pairs, variants.find_variant_pairs(corpus)], how="diagonal_relaxed")
        spans = spans.filter(pl.col("log_odds") > _MIN_SPAN_LOG_ODDS).sort("misspelled", "correct")
        spans = features.add_span_features(spans, corpus).cast({"log_odds": pl.Float32})
    candidates = pl.concat([word_pairs.result(), spans], how="diagonal_relaxed")
    words = vocabulary.filter("is_word", (pl.col("count") > 0) | pl.col("is_user_word"))
    # A word with digits is an obfuscation if it has a candidate (passw0rd). Otherwise it may be an id (x7kq3z).
    obfuscations = _find_shared_digit_words(counts).join(candidates, left_on="word", right_on="misspelled", how="semi")
    private = words.filter(_HAS_DIGIT, ~pl.col("is_user_word")).join(obfuscations, on="word", how="anti").select("word")
    is_private = pl.col("misspelled", "correct").str.split(" ").list.eval(pl.element().is_in(private["word"].to_list()))
    candidates = candidates.filter(~pl.any_horizontal(is_private.list.any())).with_columns(lang=pl.lit(language.code))
    lines = counts.lines.with_columns(text=privacy.mask_words(counts.lines["text"], private["word"]))
    words = words.join(private, on="word", how="anti", maintain_order="left")
    words = words.select("word", "count", "support", pl.col("is_user_word").alias("given"), "protected", "exempt")
    return MiningResult(lines, error_model, candidates, words)


def _generate_word_candidates(inputs: MiningInput, vocabulary: pl.DataFrame) -> tuple[pl.DataFrame, EditErrorModel]:
    """Rows of `id` and `correction_ids` with the context-independent features, and the error model of these logs."""
    words, language = vocabulary.filter(_MAY_BE_MISSPELLED), inputs.word_language
    words = words.with_columns(predicted_phonemes=language.phoneme_rules.predict_phonemes(words["word"]))
    rows = generate_candidates(vocabulary, words, inputs.counts.reformulations, language)
    rows, error_model = score_edits(rows, vocabulary, inputs.general_error_model)
    rows = rows.with_columns(correction_ids=pl.concat_list("correction_id")).drop("correction_id")
    splits = spacing.generate_splits(vocabulary, words.filter(language.alphabet.is_in_script(pl.col("word"))), language)
    rows = pl.concat([rows, splits], how="diagonal").fill_null(0).sort("id", maintain_order=True)
    rows = rows.join(words.select("id", "predicted_phonemes"), on="id", maintain_order="left")
    rows = pl.concat(features.add_correction_features(batch, vocabulary, language) for batch in batch_by_word(rows))
    return rows.drop("predicted_phonemes"), error_model


def _build_word_pairs(candidates: pl.DataFrame, corpus: Corpus) -> pl.DataFrame:
    """Adds `kind` and the features that depend on `corpus`."""
    rows = pl.concat(features.add_context_features(batch, corpus) for batch in batch_by_word(candidates))
    typed_features = features.compute_typed_features(corpus.vocabulary.filter(_MAY_BE_MISSPELLED), corpus)
    rows = rows.join(typed_features, on="id", maintain_order="left").drop("id", "correction_ids")
    # Even a rare dictionary word may be intended, so its correction always depends on the context.
    kind = pl.when("known").then(pl.lit("real-word")).when(source="joined").then(pl.lit("spacing"))
    return rows.with_columns(kind=kind.otherwise(pl.lit("typo")))


def _find_shared_digit_words(counts: CorpusCounts) -> pl.DataFrame:
    """`word` for the words with a digit that several users typed. A single user's word may be a password."""
    lines = counts.lines.filter(pl.col("text").str.contains(r"\d"))
    lines = lines.select("text", "user_sketch", whitespace_token="text")
    by_line = tokens.split_whitespace_tokens(lines).filter(_HAS_DIGIT).group_by("word").agg(user_count=count_users())
    by_word = counts.words.filter(_HAS_DIGIT).select("word", user_count=count_row_users(pl.col("user_sketch")))
    return pl.concat([by_line, by_word], how="vertical_relaxed").filter(pl.col("user_count") > 1).select("word")
