"""Detects incomplete queries and query reformulations, by comparing each query with the same user's next one."""

from typing import NamedTuple

import numpy as np
import polars as pl

from pairs.io.logs.timestamps import compute_time_deltas
from pairs.text import privacy, tokens
from pairs.text.edits import compute_edit_distances


class SessionParameters(NamedTuple):
    """Two consecutive queries of a user are unrelated if they exceed any of these limits. Chosen by hand."""

    max_row_gap: int = 20_000
    max_gap_seconds: int = 120
    max_edit_distance: int = 4
    max_size_difference: int = 20  # bytes
    max_query_bytes: int = 200  # users reformulate queries, not paragraphs


PARAMETERS = SessionParameters()


def link_block_rows(rows: pl.DataFrame, is_first: bool, is_last: bool) -> tuple[pl.DataFrame, pl.DataFrame, pl.Series]:
    """`rows` with `is_incomplete` set, the reformulations, and whether each row may link to another block."""
    earlier, later = _pair_consecutive_rows(rows["user_hash"])
    may_have_previous, may_have_next = np.zeros((2, len(rows)), bool)
    may_have_previous[: PARAMETERS.max_row_gap] = not is_first
    may_have_next[-PARAMETERS.max_row_gap :] = not is_last
    may_have_previous[later] = may_have_next[earlier] = False
    is_pending = rows["user_hash"].is_not_null() & pl.Series(may_have_previous | may_have_next)
    return *_link_queries(rows, earlier, later), is_pending


class BlockBoundaryState:
    """Links queries across blocks, so that no result depends on the block boundaries."""

    def __init__(self) -> None:
        self._pending: list[pl.DataFrame] = []
        self._row_count = 0

    def add_pending_rows(self, rows: pl.DataFrame, block_row_count: int) -> None:
        offset = self._row_count
        self._pending.append(rows.with_columns(pl.col("position") + offset, block=pl.lit(offset, pl.Int64)))
        self._row_count += block_row_count

    def flush_rows(self, is_last: bool) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The rows that no later block can link to, with `is_incomplete` set, and the new reformulations."""
        rows = pl.concat(self._pending)
        earlier, later = _pair_consecutive_rows(rows["user_hash"])
        crosses_boundary = rows["block"].to_numpy()[earlier] != rows["block"].to_numpy()[later]
        rows, reformulations = _link_queries(rows, earlier[crosses_boundary], later[crosses_boundary])
        is_final = pl.col("position") < self._row_count - (0 if is_last else PARAMETERS.max_row_gap)
        self._pending = [rows.filter(~is_final).with_columns(block=pl.lit(-1, pl.Int64))]  # -1: already linked
        return rows.filter(is_final), reformulations


def _link_queries(rows: pl.DataFrame, earlier: np.ndarray, later: np.ndarray) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Sets `is_incomplete` where the next query extends a query's last word, and finds the reformulations."""
    transitions, text, next_text = _select_transitions(rows, earlier, later), pl.col("text"), pl.col("next")
    normalized = _normalize_queries(transitions)
    is_continued = next_text.str.starts_with(text) & next_text.str.strip_prefix(text).str.contains(r"^\p{L}")
    incomplete_rows = normalized.filter(is_continued, text.str.contains(r"\p{L}$"))["row"].unique().sort()
    is_similar = compute_edit_distances(normalized["text"], normalized["next"]) <= PARAMETERS.max_edit_distance
    edited = transitions.filter(is_similar, normalized.select(~next_text.str.starts_with(text)).to_series())
    return rows.with_columns(rows["is_incomplete"].scatter(incomplete_rows, True)), _extract_changed_words(edited)


def _select_transitions(rows: pl.DataFrame, earlier: np.ndarray, later: np.ndarray) -> pl.DataFrame:
    """`row`, `text`, `next` and `user_sketch` for the pairs of row indexes that are similar and close in time."""
    text, position = rows["text"].str, rows["position"].to_numpy()
    byte_counts = text.len_bytes().cast(pl.Int32).to_numpy()
    prefix, suffix = text.head(2).hash().to_numpy(), text.tail(3).hash().to_numpy()
    is_related = (prefix[earlier] == prefix[later]) | (suffix[earlier] == suffix[later])
    is_related &= position[later] - position[earlier] <= PARAMETERS.max_row_gap
    is_related &= byte_counts[earlier] <= PARAMETERS.max_query_bytes
    is_related &= abs(byte_counts[later] - byte_counts[earlier]) <= PARAMETERS.max_size_difference
    earlier, later = earlier[is_related], later[is_related]
    gap = compute_time_deltas(rows["time"].gather(earlier), rows["time"].gather(later))  # seconds; 0 without a time
    # Some logs have the newest row first.
    earlier, later = np.where(gap < 0, (later, earlier), (earlier, later))[:, abs(gap) <= PARAMETERS.max_gap_seconds]
    transitions = rows[earlier].select("user_sketch", "text", row=pl.Series(earlier), next=rows["text"].gather(later))
    return transitions.filter(pl.col("text") != pl.col("next"))


def _extract_changed_words(transitions: pl.DataFrame) -> pl.DataFrame:
    """`word`, `correction`, `count` and `user_sketch` where `next` differs from `text` in exactly one word."""
    masked_texts = (privacy.mask_texts(transitions[name]) for name in ("text", "next"))
    rows = _normalize_queries(transitions.with_columns(masked_texts))
    old, new = tokens.split_tokens(pl.col("text")), tokens.split_tokens(pl.col("next"))
    rows = rows.select("user_sketch", word=old.list.set_difference(new), correction=new.list.set_difference(old))
    rows = rows.filter(pl.col("word").list.len() == 1, pl.col("correction").list.len() == 1)
    rows = rows.with_columns(pl.col("word", "correction").list.first(), count=pl.lit(1, pl.Int64))
    return rows.filter(tokens.is_word(pl.col("word")), tokens.is_word(pl.col("correction")))


def _normalize_queries(transitions: pl.DataFrame) -> pl.DataFrame:
    return transitions.with_columns(tokens.normalize_text(pl.col("text", "next")).str.strip_chars())


def _pair_consecutive_rows(user_hashes: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """The indexes of the rows whose user has a later row, and the index of the same user's next row for each."""
    indexes, index_bits = user_hashes.is_not_null().arg_true().to_numpy(), np.uint64(len(user_hashes).bit_length())
    keys = np.sort(user_hashes.drop_nulls().to_numpy() << index_bits | indexes)  # much faster than a two-column sort
    user_keys = keys >> index_bits
    indexes, is_same_user = (keys - (user_keys << index_bits)).astype(np.uint32), user_keys[:-1] == user_keys[1:]
    return indexes[:-1][is_same_user], indexes[1:][is_same_user]
