"""The sampled lines as one array of word ids, with an inverted index, a bigram model and topic PMI."""

import numpy as np
import polars as pl

from pairs.languages.alphabetic import AlphabeticLanguage
from pairs.mining.user_sketches import anonymize_single_user, compute_support
from pairs.mining.words.vocabulary import BOUNDARY_ID
from pairs.spelling.language_model import BigramCounts, DiscountedBigramModel
from pairs.text import tokens
from pairs.text.lookups import expand_ranges

_CONTEXT_RADIUS = 5  # words
_MAX_LINE_COPIES = 300_000  # over all lines, to bound the memory that oversampling adds
# Chosen by hand.
CONTEXT_WEIGHT = 0.7  # scales the sum of left and right PMI, because the two adjacent words are not independent
_MAX_TOPIC_OCCURRENCES = 120  # occurrences per word whose context words are counted
_TOPIC_PRIOR_COUNT = 60.0  # pseudo-count of the unigram prior in a word's context distribution
_MAX_TOPIC_WORD_FRACTION = 0.002  # a word with this fraction of all tokens, and 2000 or more, indicates no topic


class Corpus:
    """A position is an index into `word_ids`, `line_index` and the `is_*` arrays. `counts` is indexed by word id."""

    def __init__(self, lines: pl.DataFrame, vocabulary: pl.DataFrame, language: AlphabeticLanguage) -> None:
        self.lines, self.vocabulary, self.language = _oversample_lines(lines), vocabulary, language
        # Each distinct whitespace token is tokenized only once.
        tokens_by_line = lines.select(whitespace_token=(pl.col("text") + " \n").str.split(" ")).with_row_index("line")
        tokens_by_line = tokens_by_line.explode("whitespace_token", empty_as_null=False)
        distinct = tokens_by_line.select("whitespace_token").unique().with_row_index("token_id")
        token_ids = tokens_by_line.join(distinct, on="whitespace_token", maintain_order="left")["token_id"].to_numpy()
        token_table = _build_token_table(distinct, vocabulary)
        parent_index, token_rows = _join_sorted_keys(token_ids, token_table["token_id"].to_numpy(), len(distinct))
        token_lines = tokens_by_line["line"].to_numpy()[parent_index]
        line_index, token_index = _join_sorted_keys(self.lines["source_row"].to_numpy(), token_lines, len(lines))
        token_rows, self.line_index = token_rows[token_index], np.pad(line_index, _CONTEXT_RADIUS)
        self.word_ids, self.is_capitalized, self.is_uppercase, self.is_attached = (
            np.pad(token_table[name].to_numpy()[token_rows], _CONTEXT_RADIUS)
            for name in ("id", "is_capitalized", "is_uppercase", "is_attached")
        )
        ids, self.counts = self.word_ids, np.bincount(self.word_ids, minlength=len(vocabulary))
        postings = np.sort(ids.astype(np.uint64) << np.uint64(32) | np.arange(len(ids), dtype=np.uint64))
        self._positions, self._offsets = postings.astype(np.uint32).astype(np.int32), self.counts.cumsum() - self.counts
        self.bigrams = DiscountedBigramModel(BigramCounts.from_ids(ids[:-1], ids[1:]), self.counts + 1.0, len(ids))

    def find_occurrences(self, word_ids: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
        """Up to `limit` occurrences of each word, as (index into `word_ids`, position). Lines are in random order."""
        index, rows = expand_ranges(self._offsets[word_ids], np.minimum(self.counts[word_ids], limit), np.int32)
        return index, self._positions[rows]

    def get_line_values(self, column: str, positions: np.ndarray | pl.Series) -> pl.Series:
        return self.lines[column].gather(self.line_index[positions])

    def get_context_ids(self, positions: np.ndarray) -> np.ndarray:
        """The word ids around `positions`, or `BOUNDARY_ID` outside the line. Shape: [len(positions), 2 * radius]."""
        window = positions[:, None] + np.array([*range(-_CONTEXT_RADIUS, 0), *range(1, _CONTEXT_RADIUS + 1)], np.int32)
        is_same_line = self.line_index[window] == self.line_index[positions][:, None]
        return np.where(is_same_line, self.word_ids[window], BOUNDARY_ID)

    def compute_topic_pmi(self, word_ids: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """For each of `word_ids`: the sum of ln((1 + exp(PMI)) / 2) over the content words around its position."""
        is_content_word = self.counts < max(_MAX_TOPIC_WORD_FRACTION * len(self.word_ids), 2000)
        is_content_word[BOUNDARY_ID] = False

        def list_context_words(centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            windows = self.get_context_ids(centers)
            rows, columns = np.nonzero(is_content_word[windows])
            return rows, windows[rows, columns]

        distinct_ids = np.flatnonzero(np.bincount(word_ids))
        word_index, occurrences = self.find_occurrences(distinct_ids, _MAX_TOPIC_OCCURRENCES)
        rows, context_ids = list_context_words(occurrences)
        center_ids = distinct_ids[word_index[rows]]
        table = BigramCounts.from_ids(center_ids, context_ids)
        totals = np.bincount(center_ids, minlength=len(self.counts)) + _TOPIC_PRIOR_COUNT
        rows, context_ids = list_context_words(positions)
        center_ids, prior = word_ids[rows], self.counts[context_ids] / self.counts[is_content_word].sum()
        conditional = (table.get_counts(center_ids, context_ids) + _TOPIC_PRIOR_COUNT * prior) / totals[center_ids]
        return np.bincount(rows, np.log(0.5 + 0.5 * conditional / prior), minlength=len(word_ids))


def _oversample_lines(lines: pl.DataFrame) -> pl.DataFrame:
    """Appends up to log2(support) copies of each line, for a sublinear weight. Copies have `count` and `support` 0."""
    lines = lines.select("count", user_sketch=anonymize_single_user(pl.col("user_sketch"))).with_row_index("source_row")
    lines = lines.with_columns(support=compute_support(pl.col("count"), pl.col("user_sketch")))
    copy_counts = np.log2(lines["support"].to_numpy())
    copy_counts *= min(1, _MAX_LINE_COPIES / max(copy_counts.sum(), 1))
    copies = lines[np.arange(len(lines)).repeat(copy_counts.astype(int))]
    return pl.concat([lines, copies.with_columns(pl.col("count", "support") * 0)])


def _build_token_table(whitespace_tokens: pl.DataFrame, vocabulary: pl.DataFrame) -> pl.DataFrame:
    """One row per token, with its word `id` and its case. `is_attached` marks a token next to a hyphen or a mask."""
    token, token_id = pl.col("token"), pl.col("token_id")
    adjacent = [token.is_in(["-", tokens.MASK]).shift(step) & (token_id == token_id.shift(step)) for step in (1, -1)]
    is_title_case = token.str.contains(r"^\p{Lu}") & token.str.contains(r"\p{Ll}")
    token_table = tokens.split_whitespace_tokens(whitespace_tokens).select(
        token_id,
        word=pl.when(pl.col("whitespace_token") == "\n").then(pl.lit("\n")).otherwise("word"),
        is_capitalized=is_title_case | token.str.contains(r"\p{Ll}\p{Lu}"),  # includes camel case: iPhone
        is_uppercase=token.str.contains(r"^\p{Lu}{2,}s?$"),
        is_attached=pl.any_horizontal(adjacent).fill_null(False),
    )
    return token_table.join(vocabulary.select("word", "id"), on="word", maintain_order="left")


def _join_sorted_keys(keys: np.ndarray, sorted_keys: np.ndarray, key_count: int) -> tuple[np.ndarray, np.ndarray]:
    """An inner join on integers below `key_count`, as (index into `keys`, index into `sorted_keys`)."""
    row_counts = np.bincount(sorted_keys, minlength=key_count)
    return expand_ranges((row_counts.cumsum() - row_counts)[keys], row_counts[keys], np.int32)
