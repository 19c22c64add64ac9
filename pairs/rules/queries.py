"""The sample of masked log lines, and the examples that `report`, `review` and `explain` quote from it."""

import polars as pl
import regex

from pairs.languages import WORD_LANGUAGE
from pairs.mining import user_sketches
from pairs.mining.counting.credentials import mask_credentials
from pairs.rules import terms
from pairs.text.scripts import HAN, has_han
from pairs.text.tokens import MASK
from pairs.workdir import MINE, Workdir

# These limits were chosen by hand. They control which log text is disclosed, and affect no pair or rule.
_MIN_LINE_USERS = 3  # a line from fewer users is quoted only as a masked window
_MIN_WORD_USERS = 10  # a trusted or Han context word from at least this many users is not masked
_MIN_WORD_ZIPF = 5.0  # a context word with at least this general zipf is not masked; surnames and diagnoses are rarer
_WINDOW_WORDS, _WINDOW_HAN_CHARACTERS = 2, 3  # the window size on each side of the misspelling
_MAX_PREFERRED_LENGTH = 160  # lines with more characters rank last as examples
_LINES_PER_EXAMPLE = 3  # more than 1, because masking makes some quotes equal

_LETTER = rf"[^\W{HAN}]"
_WORD = regex.compile(rf"([{HAN}]+|{_LETTER}+(?:['’]{_LETTER}+)*|{MASK})")
_HAN_RUN = regex.compile(f"[{HAN}]+")


def read_sampled_lines(workdir: Workdir) -> pl.DataFrame:
    """`text`, `count`, `user_sketch` and `terms`, or no rows if nothing was mined."""
    if workdir.get_manifest(MINE) is None:
        return pl.DataFrame(schema={"text": pl.String, "count": pl.Int64, "user_sketch": pl.UInt64, "terms": pl.String})
    lines = pl.read_parquet(workdir / "sentences.parquet")
    # An older workdir has no `user_sketch`, so all its lines count as one user's.
    return add_line_terms(lines if "user_sketch" in lines else lines.with_columns(user_sketch=pl.lit(1, pl.UInt64)))


def add_line_terms(lines: pl.DataFrame) -> pl.DataFrame:
    """Merges the lines that masking made equal, keeping their order, and adds `terms`."""
    lines = lines.group_by("text", maintain_order=True).agg(pl.col("count").sum(), pl.col("user_sketch").bitwise_or())
    return lines.with_columns(terms=terms.extract_terms(lines["text"]))


def add_examples(pairs: pl.DataFrame, lines: pl.DataFrame, max_examples: int) -> pl.DataFrame:
    """Adds `examples`, a list of quotes from `lines`, ranked by: not too long, not private, descending `count`."""
    rows = lines.with_columns(typed=terms.find_phrases(pl.col("terms"), pairs["typed"], overlapping=True))
    is_private = user_sketches.count_row_users(pl.col("user_sketch")) < _MIN_LINE_USERS
    rows = rows.explode("typed", empty_as_null=False).with_columns(is_private=is_private)
    is_long = pl.col("text").str.len_chars() > _MAX_PREFERRED_LENGTH
    rows = rows.sort(is_long, "is_private", -pl.col("count"), maintain_order=True)
    rows = rows.group_by("typed").head(max_examples * _LINES_PER_EXAMPLE)
    rows = rows.join(pairs.select("typed", "misspelled").unique("typed", keep="first"), "typed", maintain_order="left")
    rows = rows.with_columns(examples=_quote_lines(rows, lines)).drop_nulls("examples")
    examples = rows.group_by("typed").agg(pl.col("examples").unique(maintain_order=True).head(max_examples))
    pairs = pairs.join(examples, on="typed", how="left", maintain_order="left")
    return pairs.with_columns(pl.col("examples").fill_null([]))


def _quote_lines(rows: pl.DataFrame, all_lines: pl.DataFrame) -> pl.Series:
    """Each row's `text`, or a masked window of `text` if `is_private`. Null if `text` lacks `misspelled`."""
    texts = mask_credentials(rows["text"])  # an older workdir still contains credentials
    windows = list(map(_extract_window, texts, rows["misspelled"], strict=True))
    context_words = {word for window in windows if window for side in window[::2] for word in _WORD.findall(side)}
    common_words = _select_common_words(context_words, all_lines)

    def mask_rare_words(context: str) -> str:
        return _WORD.sub(lambda word: word[0] if word[0] in common_words else MASK, context)

    def format_window(before: str, misspelled: str, after: str) -> str:
        return mask_rare_words(before) + misspelled + mask_rare_words(after)

    examples = zip(texts, rows["is_private"], windows, strict=True)
    quotes = [window and (format_window(*window) if is_private else text) for text, is_private, window in examples]
    return pl.Series(quotes, dtype=pl.String)


def _extract_window(text: str, misspelled: str) -> tuple[str, str, str] | None:
    """The context before `misspelled`, its spelling in `text`, and the context after it."""
    pattern = r"\W+".join(map(regex.escape, misspelled.split())).replace("'", "['’ʼ`´]")
    lookbehind = "" if has_han(misspelled[0]) else f"(?<!{_LETTER})"
    lookahead = "" if has_han(misspelled[-1]) else f"(?!{_LETTER})"
    if not (match := regex.search(lookbehind + pattern + lookahead, text, regex.IGNORECASE)):
        return None
    return _truncate_context(text[: match.start()][::-1])[::-1], match[0], _truncate_context(text[match.end() :])


def _truncate_context(context: str) -> str:
    """The first words of `context`. Han text has no word boundaries, so its first run of characters ends the window."""
    words = list(_WORD.finditer(context))
    end = words[_WINDOW_WORDS - 1].end() if len(words) > _WINDOW_WORDS else len(context)
    if han_run := _HAN_RUN.search(context, 0, end):
        end = min(han_run.end(), han_run.start() + _WINDOW_HAN_CHARACTERS)
    return context[:end] + "…" * (end < len(context))


def _select_common_words(context_words: set[str], lines: pl.DataFrame) -> set[str]:
    """The `context_words` that may be shown. Capitalized words other than "I" are masked, as they may be names."""
    words = pl.DataFrame({"word": [word for word in context_words if word == word.lower()]}, {"word": pl.String})
    words = words.with_columns(term=terms.extract_terms(words["word"]))
    matches = lines.with_columns(term=terms.find_phrases(pl.col("terms"), words["term"], overlapping=True))
    matches = matches.select("text", "user_sketch", "term").explode("term", empty_as_null=False)
    words = words.join(matches.group_by("term").agg(user_count=user_sketches.count_users()), on="term", how="left")
    words = words.join(WORD_LANGUAGE.lexicon, on="word", how="left")
    is_frequent = (pl.col("user_count") >= _MIN_WORD_USERS) & (pl.col("trusted") | pl.col("word").str.contains(HAN))
    return {"I", *words.filter(is_frequent | (pl.col("zipf") >= _MIN_WORD_ZIPF))["word"]}
