"""Pre-tokenized sentences, and the alignment of their tokens with the model's words."""

from collections.abc import Iterable, Sequence
from itertools import chain, pairwise

import numpy as np
import polars as pl

from pairs.model.correction import Span
from pairs.text.scripts import has_han
from pairs.text.tokens import is_space, split_tokens


class SentenceBatch:
    """`rows` and `texts` have one entry per sentence; `tokens`, `line_index` and `start_offsets` one per token."""

    def __init__(self, rows: Sequence[Sequence[str]]) -> None:
        self.rows, self.tokens = rows, list(chain.from_iterable(rows))
        self.line_index = np.arange(len(rows)).repeat([len(row) for row in rows])
        spaced_rows = [_append_spaces(row) for row in rows]
        self.texts = ["".join(row) for row in spaced_rows]
        lengths = np.fromiter(map(len, chain.from_iterable(spaced_rows)), np.int64, len(self.tokens))
        self._token_offsets = lengths.cumsum() - lengths  # character offsets into the concatenation of `texts`
        self._text_offsets = np.cumsum([0, *map(len, self.texts)])
        self.start_offsets = self._token_offsets - self._text_offsets[self.line_index]

    def find_token_indices(self, line_index: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """The index in `tokens` of the token at each of `offsets`, which are relative to `texts[line_index]`."""
        return self._token_offsets.searchsorted(self._text_offsets[line_index] + offsets, "right") - 1

    def apply_spans(self, spans: Sequence[Sequence[Span]]) -> list[list[str]]:
        """`rows` after applying `spans` (one list per text). Spans that cross a token boundary are ignored."""
        tokens = self.tokens.copy()
        for index, span in reversed(self.align_spans(spans)):
            start, end = span.start - self.start_offsets[index], span.end - self.start_offsets[index]
            tokens[index] = tokens[index][:start] + span.fix + tokens[index][end:]
        return self.split_by_row(tokens)

    def align_spans(self, spans: Sequence[Sequence[Span]]) -> list[tuple[int, Span]]:
        """(token index, span) for each span that lies within one token."""
        line_index, flat_spans = np.arange(len(spans)).repeat(list(map(len, spans))), list(chain.from_iterable(spans))
        indices = self.find_token_indices(line_index, np.array([span.start for span in flat_spans], np.int64))
        pairs = zip(indices.tolist(), flat_spans, strict=True)
        return [(i, span) for i, span in pairs if span.end <= self.start_offsets[i] + len(self.tokens[i])]

    def split_by_row[T](self, token_values: list[T]) -> list[list[T]]:
        boundaries = self.line_index.searchsorted(np.arange(len(self.rows) + 1)).tolist()
        return [token_values[start:end] for start, end in pairwise(boundaries)]


def tokenize_sentences(texts: Iterable[str]) -> list[list[str]]:
    """Splits `texts` into words, single symbols and single Han characters."""
    tokens = split_tokens(pl.lit(pl.Series(list(texts), dtype=pl.String)))
    return pl.select(tokens.list.filter(~is_space(pl.element()))).to_series().to_list()


def _append_spaces(tokens: Sequence[str]) -> list[str]:
    """Appends a space to each token, except next to a Han character."""
    if not has_han("".join(tokens)):
        return [f"{token} " for token in tokens]
    return [token + " " * (not has_han(token[-1:] + next_token[:1])) for token, next_token in pairwise([*tokens, ""])]
