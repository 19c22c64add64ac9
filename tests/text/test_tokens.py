import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairs.text import tokens


def split_words(text):
    return tokens.split_whitespace_tokens(pl.DataFrame({"whitespace_token": text.split(" ")}))["word"].to_list()


@given(st.lists(st.text(), min_size=1, max_size=20))
def test_tokens_concatenate_to_original_text(texts):
    assert pl.select(tokens.split_tokens(pl.lit(pl.Series(texts))).list.join("")).to_series().to_list() == texts


@given(st.text("ab1 .@/-'\\n中", max_size=30))
def test_splitting_at_spaces_does_not_change_words(text):
    line_words = tokens.split_whitespace_tokens(pl.DataFrame({"whitespace_token": [text]}))["word"].to_list()
    assert [word for word in line_words if word != " "] == [word for word in split_words(text) if word != " "]


@given(st.text("ab1 .@/-'\\n中é", max_size=30))
def test_short_and_long_text_patterns_agree(text):
    texts = pl.Series([f"{text} a", f"{text}{' a' * 100}"])
    short_text_tokens, long_text_tokens = pl.select(tokens.split_tokens(pl.lit(texts))).to_series().to_list()
    assert long_text_tokens[: len(short_text_tokens)] == short_text_tokens


@pytest.mark.parametrize(
    "private_text",
    [
        "ann@example.org",
        "https://example.org/a?b=c",
        "/home/ann",
        r"C:\new\temp",
        "@ann",
        "5551234567",
        "7c9teh41",
        "x" * 40,
    ],
)
def test_addresses_and_ids_are_masked(private_text):
    assert split_words(f"see {private_text} now") == ["see", tokens.MASK, "now"]


def test_normalization_unifies_case_apostrophes_accents_and_width():
    expected = ["hadn't", "hadn't", "jalapeño", "jalapeño", "wifi"]
    assert split_words("Hadn’t HADN'T jalape\u00f1o jalapen\u0303o ｗｉｆｉ") == expected


def test_han_characters_end_address_and_are_single_tokens():
    assert split_words("蓝牙erji见a@b.org了") == ["蓝", "牙", "erji", "见", tokens.MASK, "了"]


def test_long_blob_is_one_token():
    assert split_words("a," * 100_000 + " józef.łoś@example.org") == [tokens.MASK] * 2
