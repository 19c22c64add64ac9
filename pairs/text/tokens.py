"""The tokeniser and normaliser that mining, training and inference share."""

import polars as pl

from pairs.text.letters import MAX_WORD_LENGTH
from pairs.text.scripts import HAN

MASK = "□"  # replaces a number, id, address or path

_LETTER = rf"[[\p{{L}}\p{{M}}]--{HAN}]"
_WORD = rf"[{_LETTER}\p{{N}}][{_LETTER}\p{{N}}\p{{Cf}}]*(?:['’`´]{_LETTER}+)*"
_SPACE = r"(?:[\s\p{Cc}]|\\[nrt])+"  # includes the escape sequences that loggers write
_ADDRESS_SUFFIX = rf"[\S--[{HAN}\u3000-\u303f\uff00-\uffef]]*"  # Han text has no space to end an address
_ADDRESS_CHARACTER = r"[!-~\u00c0-\u052f]"  # ASCII, and accented Latin, Greek and Cyrillic letters
# Identifies a URL, email address, handle, path, file name or identifier.
_ADDRESS_MARKER = r"@|_|/(?-u:[\w/.])|(?-u:\w[.=]\w|[#$]\w|[A-Za-z]:\\|\\\\)"
_ADDRESS_PREFIX = rf"{_ADDRESS_CHARACTER}*(?:{_ADDRESS_MARKER})|(?-u:\B--?[A-Za-z])"
# A run of this many address characters is one token. Otherwise matching `_ADDRESS_MARKER` would take quadratic time.
_MIN_BLOB_LENGTH = 150
TOKEN_PATTERN, _SHORT_TEXT_TOKEN_PATTERN = (
    rf"{_SPACE}|(?:{prefix}){_ADDRESS_SUFFIX}|{_WORD}|(?s:.)"
    for prefix in (rf"{_ADDRESS_CHARACTER}{{{_MIN_BLOB_LENGTH}}}|{_ADDRESS_PREFIX}", _ADDRESS_PREFIX)
)
# The digits that commonly replace letters, as in passw0rd, with the letters that each replaces.
DIGIT_LETTERS = {"0": "o", "1": "il", "3": "e", "4": "a", "5": "s", "7": "t"}
# Matches a token with at most a few `DIGIT_LETTERS`, adjacent to letters. Other digits indicate a number or a code.
_WORD_DIGITS = rf"^\D*(?:[{''.join(DIGIT_LETTERS)}]{{1,2}}\D+){{0,2}}(?:\D0)?$"


def split_tokens(text: pl.Expr) -> pl.Expr:
    """A list of tokens, including whitespace, whose concatenation equals `text`."""
    is_short = text.str.len_bytes() < _MIN_BLOB_LENGTH  # the pattern without blobs is ten times as fast
    short_text_tokens = pl.when(is_short).then(text).str.extract_all(_SHORT_TEXT_TOKEN_PATTERN)
    return pl.coalesce(short_text_tokens, pl.when(~is_short).then(text).str.extract_all(TOKEN_PATTERN))


def normalize_text(text: pl.Expr) -> pl.Expr:
    """Lower case and NFKC, with ASCII apostrophes and without format characters."""
    return text.str.replace_all("[’ʼ`´]", "'").str.replace_all(r"\p{Cf}", "").str.normalize("NFKC").str.to_lowercase()


def remove_accents(text: pl.Expr) -> pl.Expr:
    return text.str.normalize("NFD").str.replace_all(r"[\u0300-\u036f]", "").str.normalize("NFC")


def normalize_phrase(text: pl.Expr) -> pl.Expr:
    """`normalize_text`, with whitespace collapsed and trimmed."""
    return normalize_text(text).str.replace_all(r"\s+", " ").str.strip_chars()


def is_space(token: pl.Expr) -> pl.Expr:
    return token.str.contains(f"^{_SPACE}$")


def is_word(token: pl.Expr) -> pl.Expr:
    """Whether `token` is a word or a Han character, rather than a symbol, number, code or address."""
    has_word_form = token.str.contains(f"^(?:{_WORD}|{HAN})$") & token.str.contains(_WORD_DIGITS)
    return has_word_form & (token.str.len_chars() <= MAX_WORD_LENGTH)


def mask_token(token: pl.Expr) -> pl.Expr:
    """Keeps a word or a single symbol, replaces whitespace with one space, and any other token with `MASK`."""
    is_safe = is_word(token) | token.str.contains(r"^\D$")
    return pl.when(is_space(token)).then(pl.lit(" ")).when(is_safe).then(token).otherwise(pl.lit(MASK))


def split_whitespace_tokens(table: pl.DataFrame) -> pl.DataFrame:
    """Explodes column `whitespace_token` into `token` (masked) and `word` (masked and normalised).

    No token spans a space, so a caller can tokenise each distinct whitespace token once.
    """
    token, token_lists = pl.col("token"), split_tokens(pl.col("whitespace_token"))
    rows = table.lazy().with_columns(token=token_lists).explode("token", empty_as_null=False)
    return rows.with_columns(token=mask_token(token)).with_columns(word=normalize_text(token)).collect()


def count_words(texts: pl.Series) -> pl.DataFrame:
    """The columns `word` and `count`, with one row per distinct normalised word in `texts`."""
    counts = texts.str.split(" ").explode(empty_as_null=False).rename("whitespace_token").value_counts()
    return split_whitespace_tokens(counts).filter(is_word(pl.col("word"))).group_by("word").agg(pl.col("count").sum())
