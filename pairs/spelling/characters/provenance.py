"""Selects the n-grams that came from several sources: users, or unrelated lines where the user is unknown.

A set of sources is a 64-bit sketch, merged by OR. Hash collisions can only lower the estimated source count.
"""

import numpy as np
import polars as pl

from pairs.spelling.characters.hash_table import build_table, get_entry
from pairs.spelling.characters.jit import jit_compile
from pairs.spelling.characters.ngrams import pack_ngram
from pairs.spelling.characters.symbols import BOUNDARY, FIRST_HAN, MAX_ORDER, SYMBOL_BITS, encode_words, pack_ngrams

MIN_SOURCE_COUNT = 3
_SKETCH_BITS, _FULL_SKETCH = 64, np.uint64(2**64 - 1)  # a line without a user has the full sketch too
# Lines are related where they share a substring or a prefix of these minimum lengths, in tokens.
_MIN_SUBSTRING_LENGTH, _MIN_PREFIX_LENGTH = 8, 6
_MIN_POPULAR_COUNT = 20  # occurrences from which a line shorter than `_MIN_PREFIX_LENGTH` is a popular query
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def compute_token_sketches(rows: np.ndarray, line_ids: np.ndarray, lines: pl.DataFrame) -> np.ndarray:
    """The source sketch of each nonzero symbol of `rows`, the clauses of `lines[line_ids]` in reading order."""
    flat_symbols = rows[rows > 0]
    is_token = flat_symbols != BOUNDARY
    token_lines = line_ids.repeat(np.count_nonzero(rows, axis=1))[is_token]
    lengths = np.bincount(token_lines, minlength=len(lines))
    user_sketches, counts = lines["user_sketch"].to_numpy(), lines["count"].to_numpy()
    is_full = user_sketches == _FULL_SKETCH
    is_popular = (lengths < _MIN_PREFIX_LENGTH) & (counts >= _MIN_POPULAR_COUNT)
    # A log has anonymous lines if every sketch is full, or if a sketch is full with `count` < `_SKETCH_BITS`.
    all_lines_have_users = ~is_full.all() & (counts[is_full] >= _SKETCH_BITS).all()
    is_anonymous = is_full & ~is_popular & ~all_lines_have_users
    line_bits = np.uint64(1) << np.arange(len(lines), dtype=np.uint64) % np.uint64(_SKETCH_BITS)
    is_duplicate = is_anonymous[token_lines] & _find_duplicate_tokens(flat_symbols[is_token], lengths)
    sketches = np.zeros(len(flat_symbols), np.uint64)
    sketches[is_token] = np.where(is_anonymous, line_bits, user_sketches)[token_lines] * ~is_duplicate
    return sketches


def select_shared_ngrams(
    ngrams: pl.DataFrame, rows: np.ndarray, sketches: np.ndarray, trusted: np.ndarray
) -> pl.DataFrame:
    """The `ngrams` that have `MIN_SOURCE_COUNT` sources in `rows`, or occur in the `trusted` clauses."""
    keys = ngrams["ngram"].to_numpy(writable=True)
    table = build_table(keys, sketch=np.zeros(len(keys), np.uint64))
    _merge_sketches(table, rows, sketches)
    _merge_sketches(table, trusted, np.full(np.count_nonzero(trusted), _FULL_SKETCH))
    shared_keys = pl.Series(~table["key"][np.bitwise_count(table["sketch"]) >= MIN_SOURCE_COUNT])
    is_shared = pl.col("ngram").is_in(shared_keys.implode()) | (pl.col("ngram") < FIRST_HAN)
    # A context that kept the counts of its removed n-grams would make their continuations look like errors.
    by_context = ngrams.filter(~is_shared).group_by(ngram=pl.col("ngram") // (1 << SYMBOL_BITS))
    removed = by_context.agg(removed_total=pl.col("count").sum(), removed_types=pl.len())
    shared = ngrams.filter(is_shared).join(removed, on="ngram", how="left", maintain_order="left").fill_null(0)
    shared = shared.with_columns(pl.col(name) - pl.col(f"removed_{name}") for name in ("total", "types"))
    return shared.select(ngrams.columns).cast(ngrams.schema)


def is_shared_text(texts: pl.Series, ngrams: pl.DataFrame) -> np.ndarray:
    """Whether all n-grams of each text are in `ngrams`."""
    rows = encode_words(texts)
    keys = [pack_ngrams(rows[:, start : start + MAX_ORDER]) for start in range(max(rows.shape[1], 1))]
    return np.isin(np.stack(keys), ngrams["ngram"].to_numpy()).all(axis=0)


def _find_duplicate_tokens(tokens: np.ndarray, line_lengths: np.ndarray) -> np.ndarray:
    """Whether each token is in a long substring, a long prefix or a whole line that occurred earlier."""
    positions = np.arange(len(tokens)) - (line_lengths.cumsum() - line_lengths).repeat(line_lengths)
    hashes = np.zeros(len(tokens), np.uint64)  # of the window that ends at each token, within its line
    for offset in range(_MIN_SUBSTRING_LENGTH):
        hashes = hashes * _HASH_MULTIPLIER + np.roll(tokens, offset) * (positions >= offset)
    is_eligible = (positions >= _MIN_PREFIX_LENGTH - 1) | (np.roll(positions, -1) == 0)
    is_duplicate = is_eligible & ~pl.Series(hashes).is_first_distinct().to_numpy()
    windows = [np.roll(is_duplicate & (positions >= offset), -offset) for offset in range(_MIN_SUBSTRING_LENGTH)]
    return np.any(windows, axis=0)


@jit_compile
def _merge_sketches(table: np.ndarray, rows: np.ndarray, sketches: np.ndarray) -> None:
    """OR the `sketches` of the nonzero symbols of `rows` into the entries of the n-grams that contain them."""
    index = 0
    for row in rows:
        for end in range(len(row)):
            if row[end]:
                sketch = np.uint64(0)
                for length in range(1, min(MAX_ORDER, end + 1) + 1):
                    entry = get_entry(table, pack_ngram(row, end, length))
                    if entry["key"] == 0:  # the higher-order n-grams are absent too
                        break
                    sketch |= sketches[index + 1 - length]
                    entry["sketch"] |= sketch
                index += 1
