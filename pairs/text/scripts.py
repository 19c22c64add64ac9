"""Detection of Han characters. Han text has no spaces between words, so each character is a token."""

import regex

HAN = r"\p{Han}"  # a character class for polars and for `regex`
HAN_PATTERN = regex.compile(HAN)


def has_han(text: str) -> bool:
    return not text.isascii() and HAN_PATTERN.search(text) is not None
