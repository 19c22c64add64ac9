"""Masks addresses, numbers, secret keys and ids before text is stored."""

import polars as pl

from pairs.text import tokens
from pairs.text.scripts import HAN

# Fast path: most whitespace tokens are one short word with punctuation, which needs no masking.
_SAFE_TOKEN = rf"""(?:["(]?(?:[A-Za-z][a-z]{{0,14}}(?:'[a-z]{{1,2}})?)?[,.?!:;)"]{{0,3}}|{HAN}+)"""
# `tokens` detects addresses in Latin, Greek and Cyrillic. `_ADDRESS` adds other scripts and full-width punctuation.
_ADDRESS_PART = rf"[\S--[{HAN}\u3000-\u303f，！？；（）]]*"
_ADDRESS = rf"{_ADDRESS_PART}(?:[@＠]|[:：][/／]{{2}}){_ADDRESS_PART}"
_SEGMENT = r"[A-Za-z0-9+-]+|[^A-Za-z0-9+-]+"  # a run of secret-key characters, or a run of other characters
_MIN_KEY_LENGTH = 16  # bytes; chosen by hand. A mixed-case key is detected at shorter lengths too


def mask_texts(texts: pl.Series) -> pl.Series:
    indexes = (~texts.str.contains(f"^(?:{_SAFE_TOKEN} )*{_SAFE_TOKEN}$")).arg_true()
    token_lists = texts.gather(indexes).str.split(" ")
    masked = mask_whitespace_tokens(token_lists.explode(empty_as_null=False))
    rows = pl.DataFrame({"index": indexes.to_numpy().repeat(token_lists.list.len().to_numpy()), "masked": masked})
    masked_lists = rows.set_sorted("index").group_by("index", maintain_order=True).agg("masked")["masked"]
    return texts.clone().scatter(indexes, masked_lists.list.join(" "))


def mask_whitespace_tokens(whitespace_tokens: pl.Series) -> pl.Series:
    """`mask_texts` for strings without spaces."""
    text, element = pl.col("text"), pl.element()
    rows = whitespace_tokens.to_frame("text").lazy().with_row_index()
    unsafe = rows.filter(~text.str.contains(f"^{_SAFE_TOKEN}$")).collect()
    segments = text.str.replace_all(_ADDRESS, tokens.MASK).str.extract_all(_SEGMENT)
    without_keys = segments.list.eval(_mask_where(_is_secret_key(element), element)).list.join("")
    masked = tokens.split_tokens(pl.col("masked")).list.eval(tokens.mask_token(element)).list.join("")
    distinct = unsafe.lazy().select(text.unique()).with_columns(masked=without_keys).with_columns(masked)
    unsafe = unsafe.join(distinct.collect(), on="text", maintain_order="left")
    return whitespace_tokens.clone().scatter(unsafe["index"], unsafe["masked"])


def mask_words(texts: pl.Series, words: pl.Series) -> pl.Series:
    """Masks `words` in `texts`. Each of `words` must be normalised and contain a digit."""
    indexes, token = texts.str.contains(r"\d").arg_true(), pl.element()
    masked_token = _mask_where(tokens.normalize_text(token).is_in(words.to_list()), token)
    masked = pl.select(tokens.split_tokens(pl.lit(texts.gather(indexes))).list.eval(masked_token).list.join(""))
    return texts.clone().scatter(indexes, masked.to_series())


def is_private(text: pl.Expr) -> pl.Expr:
    """Whether a short, user-supplied `text` contains an address or an id. Unlike masking, it allows `gr8` and `w/o`."""
    has_key = text.str.extract_all(_SEGMENT).list.eval(_is_secret_key(pl.element())).list.any()
    return has_key | text.str.contains(r"\S[@＠]\S+\.\S|://|(?i:\bwww\.)|(?:\d\D{0,2}){5}")


def _is_secret_key(segment: pl.Expr) -> pl.Expr:
    """Whether `segment` is a secret key or a UUID. Tokenisation would treat a part such as `a3fb` as a word."""
    is_long = segment.str.len_bytes() >= _MIN_KEY_LENGTH
    is_random = segment.str.contains(r"[0-9]|(?i:[b-df-hj-np-tv-xz]{7})") & is_long
    return is_random | (segment.str.count_matches("[a-z][A-Z0-9]") >= 3) & segment.str.contains("[a-z][A-Z]")


def _mask_where(condition: pl.Expr, token: pl.Expr) -> pl.Expr:
    return pl.when(condition).then(pl.lit(tokens.MASK)).otherwise(token)
