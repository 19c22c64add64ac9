"""The map and merge functions of counting. The result depends on neither the order nor the size of the blocks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from pairs.io.logs.log import LogBlock
from pairs.io.row_errors import RowErrorStats
from pairs.mining import user_sketches
from pairs.mining.counting import sessions
from pairs.mining.counting.credentials import mask_credentials
from pairs.text import privacy, tokens

NO_CUTOFF = 2**64 - 1  # the maximum hash, so every line is sampled
_MAX_LINE_BYTES = 600  # longer lines are split every 60 tokens, so that the example line of a word stays small
_TOTALS = (pl.col("count").sum(), pl.col("user_sketch").bitwise_or())
_WORD_TOTALS = (*_TOTALS, pl.col("hash").min())


@dataclass(frozen=True)
class CorpusCounts:
    words: pl.DataFrame  # word, count, user_sketch, and the `hash` of its example line
    lines: pl.DataFrame  # the sampled and example lines: hash, text, size in bytes, first position, count, user_sketch
    reformulations: pl.DataFrame  # query reformulations: word, correction, count, user_sketch
    hash_cutoff: int  # lines with a higher hash are in the sample only as example lines
    incomplete_count: int  # rows that were not counted, because the user's next query extends their last word

    def estimate_bytes(self) -> int:
        tables = self.words, self.lines, self.reformulations
        return sum(int(table.estimated_size()) + 16 * len(table) for table in tables)

    def shift_positions(self, offset: int) -> Self:
        return replace(self, lines=self.lines.with_columns(pl.col("position") + offset))


@dataclass(frozen=True)
class BlockCounts:
    counts: CorpusCounts
    pending_rows: pl.DataFrame  # not in `counts`, since their user's previous or next query may be in another block
    row_count: int
    row_errors: RowErrorStats


def count_block(block: LogBlock, sample_bytes: int, cutoff: int, is_first: bool, is_last: bool) -> BlockCounts:
    """`cutoff` may be the `hash_cutoff` of any other block, which saves work without changing the result."""
    rows, row_errors = block.read_rows()
    rows = rows.with_columns(mask_credentials(rows["text"]))
    rows = rows.select("text", "time", "count", user_hash=user_sketches.hash_user(), position=pl.int_range(pl.len()))
    rows = rows.with_columns(user_sketch=user_sketches.get_user_bit(pl.col("user_hash")), is_incomplete=False)
    rows, reformulations, is_pending = sessions.link_block_rows(rows, is_first, is_last)
    counts = count_rows(rows.filter(~is_pending), reformulations, sample_bytes, cutoff)
    return BlockCounts(counts, _copy_strings(rows.filter(is_pending)), len(rows), row_errors)


def count_rows(rows: pl.DataFrame, reformulations: pl.DataFrame, sample_bytes: int, cutoff: int) -> CorpusCounts:
    complete_rows = rows.filter(~pl.col("is_incomplete")).select("text", "position", "count", "user_sketch")
    text = pl.col("text")
    is_long, passages = text.str.len_bytes() > _MAX_LINE_BYTES, text.str.extract_all(r"(?:[^ ]+ *){1,60}")
    split_rows = complete_rows.filter(is_long).with_columns(passages).explode("text", empty_as_null=False)
    lines = pl.concat([complete_rows.filter(~is_long), split_rows])
    lines = lines.with_columns(hash=text.hash(), size=text.str.len_bytes())
    occurrences = lines.lazy().with_columns(whitespace_token=text.str.split(" "))
    occurrences = occurrences.explode("whitespace_token", empty_as_null=False)
    distinct = occurrences.group_by("whitespace_token").agg(_WORD_TOTALS).collect(engine="streaming")
    masked = distinct.with_columns(privacy.mask_whitespace_tokens(distinct["whitespace_token"]))
    words = tokens.split_whitespace_tokens(masked.group_by("whitespace_token").agg(_WORD_TOTALS))
    words, incomplete_count = words.group_by("word").agg(_WORD_TOTALS), len(rows) - len(complete_rows)
    reformulations = reformulations.group_by("word", "correction").agg(_TOTALS)
    return resample_counts(CorpusCounts(words, lines, reformulations, cutoff, incomplete_count), sample_bytes)


def merge_counts(parts: Sequence[CorpusCounts], sample_bytes: int) -> CorpusCounts:
    if len(parts) == 1:
        return parts[0]
    words = _copy_strings(pl.concat(part.words for part in parts).group_by("word").agg(_WORD_TOTALS))
    lines = pl.concat(part.lines for part in parts)
    reformulations = pl.concat(part.reformulations for part in parts).group_by("word", "correction").agg(_TOTALS)
    cutoff, incomplete_count = min(part.hash_cutoff for part in parts), sum(part.incomplete_count for part in parts)
    return resample_counts(CorpusCounts(words, lines, reformulations, cutoff, incomplete_count), sample_bytes)


def resample_counts(counts: CorpusCounts, sample_bytes: int) -> CorpusCounts:
    """Keeps the distinct lines with the lowest hashes until they fill `sample_bytes`, and each word's example line."""
    line_hash = pl.col("hash")
    is_example = line_hash.is_in(counts.words["hash"].implode())
    groups = counts.lines.filter((line_hash <= counts.hash_cutoff) | is_example).group_by("hash")
    lines = groups.agg(pl.col("text", "size").first(), pl.col("position").min(), *_TOTALS).sort("hash")
    is_full = (lines["size"].cast(pl.Int64) + 1).cum_sum() >= sample_bytes
    cutoff = min([counts.hash_cutoff, *lines["hash"].filter(is_full).head(1)])
    return replace(counts, lines=_copy_strings(lines.filter((line_hash <= cutoff) | is_example)), hash_cutoff=cutoff)


def _copy_strings(rows: pl.DataFrame) -> pl.DataFrame:
    """A string view keeps the buffer of its whole block alive. Appending "" copies the strings to a new buffer."""
    return rows.with_columns(pl.col(pl.String) + "")
