"""Single-word candidates for each suspected misspelling, from edits, phonetic keys, reformulations and homoglyphs."""

from functools import reduce
from itertools import pairwise
from operator import add
from typing import NamedTuple

import numpy as np
import polars as pl

from pairs.config.spelling import CHANNEL
from pairs.languages.alphabetic import AlphabeticLanguage
from pairs.mining.user_sketches import estimate_user_count
from pairs.spelling.error_model import EditErrorModel
from pairs.spelling.generators.lookup import HomoglyphGenerator
from pairs.spelling.generators.symmetric_delete import SymmetricDeleteIndex
from pairs.text.edits import EditOp, Edits, align_words
from pairs.text.letters import Alphabet, to_code_points


class PruningParameters(NamedTuple):  # chosen by hand
    min_two_deletion_zipf: float = 3.0  # a rarer target gets one deletion, unless the logs or the user supply it
    max_aligned_candidates: int = 12  # per typed word
    max_retained_candidates: int = 6  # per typed word, for context features; reformulations are never pruned
    beam_width: float = 9.0  # nats below the typed word's best candidate
    edit_cost: float = 5.0  # estimated nats per edit, for ranking before alignment; also a phonetic match's bonus


_PRUNING = PruningParameters()
_BATCH_SIZE = 40_000  # typed words whose neighbours, edits or contexts are in memory at once


def generate_candidates(
    vocabulary: pl.DataFrame, words: pl.DataFrame, reformulations: pl.DataFrame, language: AlphabeticLanguage
) -> pl.DataFrame:
    """The candidates for `words`: `id`, `correction_id`, `source`, `reformulation_count` and `is_phonetic_match`."""
    targets, is_in_script = vocabulary.filter("is_target"), language.alphabet.is_in_script(pl.col("word"))
    obfuscated, words = words.filter(~is_in_script), words.filter(is_in_script)
    by_source = {
        "look-alike": _match_homoglyphs(obfuscated, targets, language.alphabet),
        "retype": _match_reformulations(words, targets, reformulations),
        "edit": _match_edits(words, targets),
        "sound": _match_phonetic_keys(words, targets, language),
    }
    rows = pl.concat((part.with_columns(source=pl.lit(name)) for name, part in by_source.items()), how="diagonal")
    groups = rows.filter(pl.col("id") != pl.col("correction_id")).group_by("id", "correction_id")
    source = pl.col("source")
    merged = groups.agg(source.first(), pl.col("reformulation_count").sum(), is_phonetic_match=source.eq("sound").any())
    return merged.sort("id", "correction_id")


def score_edits(
    candidates: pl.DataFrame, vocabulary: pl.DataFrame, general_model: EditErrorModel
) -> tuple[pl.DataFrame, EditErrorModel]:
    """The likeliest candidates with their edit counts and `channel`, and an error model fitted on these logs only.

    `channel` is ln P(typed | intended) under the sum of the fitted model and `general_model`.
    """
    code_points, batches, batch_models = to_code_points(vocabulary["word"]), [], []
    for rows in batch_by_word(candidates):
        typed, intended = code_points[rows["id"].to_numpy()], code_points[rows["correction_id"].to_numpy()]
        edits = align_words(typed, intended)
        op_counts = edits.count_ops(len(rows))
        op_columns = {op.name.lower() + "s": op_counts[:, op].astype(np.uint8) for op in EditOp}
        rows = rows.with_columns(**op_columns, distance=op_counts.sum(axis=1).astype(np.uint8))
        is_typo = _is_unambiguous_typo(rows, vocabulary)
        batch_models.append(EditErrorModel.from_pairs(general_model.alphabet, typed[is_typo], intended[is_typo]))
        batches.append((rows, Edits(*(field.astype(np.int32) for field in edits))))
    fitted_model = reduce(add, batch_models)
    model, retained = general_model + fitted_model, []
    for rows, edits in batches:
        channel = model.score_edits(edits, code_points[rows["correction_id"].to_numpy()]).astype(np.float32)
        retained.append(_prune_candidates(rows.with_columns(channel=channel), vocabulary))
    return pl.concat(retained), fitted_model


def batch_by_word(rows: pl.DataFrame) -> list[pl.DataFrame]:
    """Splits `rows`, which are sorted by `id`, into one or more batches. Rows with the same `id` stay together."""
    ids = rows["id"].to_numpy()
    starts = np.searchsorted(ids, np.unique(ids)[_BATCH_SIZE::_BATCH_SIZE])
    return [rows[start:end] for start, end in pairwise([0, *starts, len(rows)])]


def _prune_candidates(rows: pl.DataFrame, vocabulary: pl.DataFrame) -> pl.DataFrame:
    channel = pl.when(source="look-alike").then(pl.lit(CHANNEL.homoglyph, pl.Float32)).otherwise("channel")
    rows = rows.with_columns(channel=channel, log_prior=vocabulary["log_prior"].gather(rows["correction_id"]))
    score = pl.col("channel") + pl.col("log_prior") + _PRUNING.edit_cost * pl.col("is_phonetic_match")
    is_in_top_k = score.rank("ordinal", descending=True).over("id") <= _PRUNING.max_retained_candidates
    is_in_beam = score >= score.max().over("id") - _PRUNING.beam_width
    rows = rows.filter(is_in_top_k & is_in_beam | (pl.col("reformulation_count") > 0))
    return rows.drop("is_phonetic_match", "log_prior")


def _is_unambiguous_typo(rows: pl.DataFrame, vocabulary: pl.DataFrame) -> np.ndarray:
    """Marks a missing apostrophe, or a long out-of-vocabulary word one edit from exactly one frequent word."""
    typed = vocabulary.select("word", "support", "trusted", "phonemes", "foreign")[rows["id"]]
    correction = vocabulary.select("word", "support", "known")[rows["correction_id"]]
    is_likely = (rows["distance"] == 1) & correction["known"] & (correction["support"] >= 10 * typed["support"])
    is_unique = rows.with_columns(is_likely=is_likely).select(pl.col("is_likely").sum().over("id") == 1).to_series()
    is_unlisted = typed["phonemes"].is_null() & (typed["foreign"] == 0) & (typed["word"].str.len_chars() >= 6)
    is_typo = is_likely & is_unique & is_unlisted | (typed["word"] == correction["word"].str.replace("'", ""))
    return (is_typo & ~typed["trusted"] & (rows["source"] == "edit")).to_numpy()


def _match_edits(words: pl.DataFrame, targets: pl.DataFrame) -> pl.DataFrame:
    def encode_words(rows: pl.DataFrame) -> np.ndarray:
        """Code points without apostrophes, because an omitted apostrophe is too common to count as an edit."""
        return to_code_points(rows["word"].str.replace_all("'", "", literal=True))

    is_frequent = (targets["count"] > 0) | targets["is_user_word"] | (targets["zipf"] >= _PRUNING.min_two_deletion_zipf)
    index, matches = SymmetricDeleteIndex(encode_words(targets), 1 + is_frequent.to_numpy()), []
    for batch in batch_by_word(words):
        neighbors = index.find_neighbors(encode_words(batch))
        score = targets["log_prior"].gather(neighbors["target"]) - _PRUNING.edit_cost * neighbors["deletions"]
        ids, correction_ids = batch["id"].gather(neighbors["query"]), targets["id"].gather(neighbors["target"])
        rows = pl.DataFrame({"id": ids, "correction_id": correction_ids, "score": score})
        matches.append(_select_top_k(rows, "id", _PRUNING.max_aligned_candidates))
    return pl.concat(matches)


def _match_phonetic_keys(words: pl.DataFrame, targets: pl.DataFrame, language: AlphabeticLanguage) -> pl.DataFrame:
    key = language.compute_phonetic_key(pl.col("phonemes")).alias("key")
    targets = targets.filter(pl.col("phonemes").is_not_null()).select(key, correction_id="id", score="log_prior")
    words = words.filter(pl.col("word").str.len_chars() >= 5).with_columns(phonemes="predicted_phonemes")
    return words.select("id", key).join(_select_top_k(targets, "key", 3), on="key").select("id", "correction_id")


def _match_reformulations(words: pl.DataFrame, targets: pl.DataFrame, reformulations: pl.DataFrame) -> pl.DataFrame:
    user_count = pl.min_horizontal("count", estimate_user_count(pl.col("user_sketch")))
    rows = reformulations.join(words.select("word", "id"), on="word")
    rows = rows.join(targets.select(correction="word", correction_id="id"), on="correction")
    return rows.select("id", "correction_id", reformulation_count=user_count.cast(pl.Float32))


def _match_homoglyphs(words: pl.DataFrame, targets: pl.DataFrame, alphabet: Alphabet) -> pl.DataFrame:
    """Matches `words`, which contain digits or foreign letters, to trusted words by replacing homoglyphs."""
    word_ids = dict(targets.filter(pl.col("trusted") | pl.col("is_user_word")).select("word", "id").rows())
    candidates = HomoglyphGenerator(word_ids, alphabet).generate_candidates(words["word"].to_list())
    rows = [(words["id"][candidate.start], word_ids[candidate.words[0]]) for candidate in candidates]
    return pl.DataFrame(rows, {"id": pl.UInt32, "correction_id": pl.UInt32}, orient="row")


def _select_top_k(rows: pl.DataFrame, group_column: str, k: int) -> pl.DataFrame:
    rows = rows.sort(group_column, "score", "correction_id", descending=[False, True, False])
    return rows.filter(pl.int_range(pl.len()).over(group_column) < k).select(group_column, "correction_id")
