import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from pairs.model.tokenization import tokenize_texts
from pairs.text import tokens
from pairs.text.scripts import HAN


def test_tokenize_texts_returns_offsets_and_adjacency():
    batch = tokenize_texts(["Hi, teh  dog's bed", "", "x@y.org EEG"])
    assert batch.to_frame().select("line", "start", "end", "word", "is_word", "is_upper").rows() == [
        (0, 0, 2, "hi", True, False),
        (0, 4, 7, "teh", True, False),
        (0, 9, 14, "dog's", True, False),
        (0, 15, 18, "bed", True, False),
        (2, 0, 7, "x@y.org", False, False),
        (2, 8, 11, "eeg", True, True),
    ]
    assert batch.is_adjacent.tolist() == [False, False, False, True, False, True]


@given(st.lists(st.text() | st.text("aB1'’ .@/\\n-", max_size=200), max_size=4))
def test_inference_and_mining_tokenize_identically(texts):
    split = pl.DataFrame({"token": texts}, {"token": pl.String}).select(tokens.split_tokens(pl.col("token")))
    mined = split.explode("token", empty_as_null=False).filter(tokens.is_word(pl.col("token")))["token"]
    words = tokenize_texts(texts).to_frame().filter("is_word")
    assert [texts[index][start:end] for index, start, end in words.select("line", "start", "end").rows()] == [
        token for token in mined if pl.Series([token]).str.contains(rf"[\p{{L}}\p{{N}}{HAN}]").item()
    ]
