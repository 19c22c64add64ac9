"""The features of each suspected misspelling and of its candidate corrections, from the logs and the lexicons."""

import numpy as np
import polars as pl

from pairs.languages.alphabetic import AlphabeticLanguage
from pairs.mining.words.corpus import CONTEXT_WEIGHT, Corpus
from pairs.mining.words.vocabulary import BOUNDARY_ID
from pairs.text.edits import compute_edit_distances

# Chosen by hand.
_MIN_TRUSTED_ZIPF = 3.0  # a correction is trusted if the zipf derived from its `support` reaches this value
_TOPIC_WEIGHT = 0.3  # scales the topic PMI, because its context words (up to ten) are strongly correlated
_MAX_OCCURRENCES = 12  # occurrences per typed word over which the context features are averaged


def compute_typed_features(words: pl.DataFrame, corpus: Corpus) -> pl.DataFrame:
    """One row for each of `words`, with the features that distinguish names, foreign words and jargon from typos."""
    vocabulary, ids, word = corpus.vocabulary, corpus.word_ids, pl.col("word")
    word_index, positions = corpus.find_occurrences(words["id"].to_numpy(), _MAX_OCCURRENCES)
    occurrence_counts = np.maximum(np.bincount(word_index, minlength=len(words)), 1)
    is_word, is_known = vocabulary["is_word"].to_numpy(), vocabulary["known"].to_numpy()
    is_foreign = is_word & (vocabulary["foreign"] > vocabulary["zipf"] + 1).to_numpy()
    is_rare = (is_word & ~is_known & (corpus.counts <= 20))[ids]
    context_ids, left_ids, right_ids = corpus.get_context_ids(positions), ids[positions - 1], ids[positions + 1]
    context_size = is_word[context_ids].sum(axis=1) + 1  # includes the typed word, so it is never 0

    def average_by_word(values: np.ndarray) -> np.ndarray:
        return (np.bincount(word_index, values, len(words)) / occurrence_counts).astype(np.float32)

    def compute_rare_word_pmi(neighbor_ids: np.ndarray) -> np.ndarray:
        """The PMI of each word id with rare words, given their `neighbor_ids`. High for "mr", which precedes names."""
        rate = (np.bincount(neighbor_ids, minlength=len(vocabulary)) - 0.9).clip(min=0.1) / (corpus.counts + 2)
        return np.log(rate / (is_rare.mean() + 1e-3))

    log_likelihood, min_log_likelihood = corpus.language.letter_model.score_words(words["word"])
    stems = corpus.language.morphology.list_possible_stems(word)
    return words.select(
        pl.col("id", "count", "support", "zipf", "known", "trusted", "foreign", "in_catalog"),
        misspelled=word,
        log_prior="log_prior",
        has_phonemes=pl.col("phonemes").is_not_null(),
        length=word.str.len_chars(),
        log_likelihood=log_likelihood,
        min_log_likelihood=min_log_likelihood,
        stem_zipf=pl.max_horizontal(_get_stem_zipf(stem, words, vocabulary) for stem in stems),
        capitalized_fraction=average_by_word(corpus.is_capitalized[positions] & (left_ids != BOUNDARY_ID)),
        corpus_size=len(ids),
        uppercase_fraction=average_by_word(corpus.is_uppercase[positions]),
        attached_fraction=average_by_word(corpus.is_attached[positions]),
        foreign_context=average_by_word(is_foreign[context_ids].sum(axis=1) / context_size),
        unknown_context=average_by_word((is_word & ~is_known)[context_ids].sum(axis=1) / context_size),
        left_rare_word_pmi=average_by_word(compute_rare_word_pmi(ids[:-1][is_rare[1:]])[left_ids]),
        right_rare_word_pmi=average_by_word(compute_rare_word_pmi(ids[1:][is_rare[:-1]])[right_ids]),
    )


def add_correction_features(rows: pl.DataFrame, vocabulary: pl.DataFrame, language: AlphabeticLanguage) -> pl.DataFrame:
    """Adds the features of `correction_ids`. Over several words, the log prior is a sum and the rest are minima."""
    words = rows.select(id="correction_ids").with_row_index("row").explode("id", empty_as_null=False)
    distinct = vocabulary[words["id"].unique().sort()]
    # A brand that many users type, or that the user lists, gets the zipf of a word in general use.
    support_zipf = (1.5 * pl.col("support").log10() + 1).clip(0, 4)
    domain_zipf = pl.max_horizontal(support_zipf, _MIN_TRUSTED_ZIPF * pl.col("is_user_word"))
    word_features = distinct.select(
        pl.col("id", "word", "log_prior"),
        correction_support="support",
        correction_zipf=pl.max_horizontal("zipf", domain_zipf),
        correction_trusted=pl.col("trusted") | (domain_zipf >= _MIN_TRUSTED_ZIPF),
        correction_known=pl.col("known") | pl.col("is_user_word"),
        correction_in_catalog="in_catalog",
        correction_length=pl.col("word").str.len_chars(),
        correction_log_likelihood=language.letter_model.score_words(distinct["word"])[0],
        phonemes=language.transcribe_words(distinct["word"]),
    )
    words = words.join(word_features, on="id", maintain_order="left").set_sorted("row")
    features, groups = pl.col("^correction_.*$"), words.group_by("row", maintain_order=True)
    merged = groups.agg("word", "phonemes", features.min(), correction_log_prior=pl.col("log_prior").sum())
    phonetic = _compare_phonemes(rows["predicted_phonemes"], merged["phonemes"].list.join(""), language)
    return rows.with_columns(*merged.select(features), **phonetic, correct=merged["word"].list.join(" "))


def add_span_features(spans: pl.DataFrame, corpus: Corpus) -> pl.DataFrame:
    """Replaces `correction_id` and `position` with the distance features and the topic PMI at that position."""
    texts, language = spans.select("misspelled", "correct"), corpus.language
    typed, intended = (language.transcribe_words(side.str.replace_all(" ", "", literal=True)) for side in texts)
    topic_pmi = corpus.compute_topic_pmi(spans["correction_id"].to_numpy(), spans["position"].to_numpy())
    return spans.drop("correction_id", "position").with_columns(
        **_compare_phonemes(typed, intended, language),
        distance=compute_edit_distances(*texts).astype(np.uint8),
        topic_pmi=topic_pmi.astype(np.float32),
    )


def add_context_features(candidates: pl.DataFrame, corpus: Corpus) -> pl.DataFrame:
    """Adds the context scores of each correction, averaged over up to `_MAX_OCCURRENCES` of its typed word."""
    ids, bigrams = candidates["correction_ids"].list, corpus.bigrams
    first_ids, last_ids = ids.first().to_numpy(), ids.last().to_numpy()
    second_ids = ids.get(1, null_on_oob=True).fill_null(BOUNDARY_ID).to_numpy()  # `BOUNDARY_ID` for a single word
    row_index, positions = corpus.find_occurrences(candidates["id"].to_numpy(), _MAX_OCCURRENCES)
    left_ids, right_ids = corpus.word_ids[positions - 1], corpus.word_ids[positions + 1]
    left_counts = bigrams.table.get_counts(left_ids, first_ids[row_index])
    right_counts = bigrams.table.get_counts(last_ids[row_index], right_ids)
    internal_counts = bigrams.table.get_counts(first_ids, second_ids) * (second_ids != BOUNDARY_ID)
    internal_pmi = np.where(second_ids != BOUNDARY_ID, bigrams.smooth_pmi(internal_counts, first_ids, second_ids), 0)
    features = {
        "left_pmi": bigrams.smooth_pmi(left_counts, left_ids, first_ids[row_index]),
        "right_pmi": bigrams.smooth_pmi(right_counts, last_ids[row_index], right_ids),
        "topic_pmi": corpus.compute_topic_pmi(last_ids[row_index], positions),
        "left_attested": (left_counts > 0) & (left_ids != BOUNDARY_ID),
        "right_attested": (right_counts > 0) & (right_ids != BOUNDARY_ID),
    }
    base_score = (candidates["channel"] + candidates["correction_log_prior"]).to_numpy() + internal_pmi
    columns = {"row": row_index, "position": positions, "base_score": base_score[row_index], **features}
    bigram_pmi, posterior = pl.col("left_pmi") + pl.col("right_pmi"), pl.col("posterior")
    score = pl.col("base_score") + CONTEXT_WEIGHT * bigram_pmi + _TOPIC_WEIGHT * pl.col("topic_pmi")
    occurrences = pl.DataFrame(columns).with_columns(posterior=score.exp())
    occurrences = occurrences.with_columns(posterior / posterior.sum().over("position"))
    means = occurrences.group_by("row").agg(
        pl.col(*features, "posterior").mean().cast(pl.Float32),
        occurrence_count=pl.len(),
        low_posterior_fraction=(posterior < 0.1).mean().cast(pl.Float32),
    )
    means = means.cast({"row": pl.UInt32})
    rows = candidates.with_row_index("row").join(means, on="row", maintain_order="left").drop("row")
    return rows.with_columns(internal_pmi=internal_pmi.astype(np.float32), internal_bigram_count=internal_counts)


def _compare_phonemes(typed: pl.Series, intended: pl.Series, language: AlphabeticLanguage) -> dict[str, pl.Series]:
    """The length-normalized edit distance of `typed` and `intended`, and the edit distance of their phonetic keys."""
    phonemes = pl.DataFrame({"typed": typed, "intended": intended})
    length = phonemes.select(pl.max_horizontal(pl.all().str.len_chars()).clip(lower_bound=1)).to_series()
    distance = (compute_edit_distances(typed, intended) / length).cast(pl.Float32)
    key_distance = compute_edit_distances(*phonemes.select(language.compute_phonetic_key(pl.all())))
    return {"phonetic_distance": distance, "phonetic_key_distance": pl.Series(key_distance)}


def _get_stem_zipf(stem: pl.Expr, words: pl.DataFrame, vocabulary: pl.DataFrame) -> pl.Series:
    """The prior of `stem` on the zipf scale, or 0 unless it is a target other than the typed word itself."""
    stems = words.select(word=pl.when(stem != pl.col("word")).then(stem))
    zipfs = vocabulary.filter("is_target").select("word", zipf=(pl.col("log_prior") / np.log(10) + 9).cast(pl.Float32))
    return stems.join(zipfs, on="word", how="left", maintain_order="left")["zipf"].fill_null(0)
