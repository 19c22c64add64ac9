import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pairs
from pairs.text import privacy, tokens

# Private string -> its substrings that must not be stored
PRIVATE_STRINGS = {
    "annq.zorb@exampel.org": ["annq", "zorb", "exampel"],
    "zorbq＠exampel.org": ["zorbq"],
    "김민준@exampel.kr": ["김민준"],
    "https://exampel.org/recieve?id=7": ["recieve"],
    "www.exampel.org": [],
    "+1 (555) 010-4477": ["4477"],
    "4111 1111 1111 1111": ["4111"],
    "５５５０１０４４７７": ["４４７７"],
    "550e8400-a3fb-41d4-beaf-446655440000": ["a3fb", "beaf"],
    "AKIAIOSFODNN7EXAMPLE": ["iosfod"],
    "sk-proj-QwErTyUiOpAsDf": ["qwertyui"],
    "xoxb-2048-1024-lkjhgfdsa": ["lkjhg"],
    "x7kq3z": ["x7kq3z"],
}


def mask_text(text):
    return privacy.mask_texts(pl.Series([text])).item()


def test_stored_tables_contain_no_private_data(write_log, tmp_path):
    texts = [f"send {secret} the {word}" for secret in PRIVATE_STRINGS for word in ("detials", "details", "details")]
    rows = [{"text": text, "user": f"secretuser{i % 9}", "session": "secretvisit"} for i, text in enumerate(texts * 3)]
    log = write_log(rows)
    (known_pairs := tmp_path / "known.csv").write_text(
        "misspelled,correct\ngr8,great\nzorb@exampel.org,zorb@example.org\n"
    )
    (catalog := tmp_path / "catalog.csv").write_text("text\n" + "\n".join(list(PRIVATE_STRINGS)[:-1]), encoding="utf-8")
    pairs.mine(log, workdir := tmp_path / "out", catalog=catalog)
    pairs.score(workdir)
    assert pairs.import_pairs(known_pairs, workdir)["dropped"] == {"an address, a number or an id": 1}
    pairs.negatives(workdir)
    parts = ["secretuser", "secretvisit", *(part for parts in PRIVATE_STRINGS.values() for part in parts)]

    def find_leaks(tables):
        columns = [column for table in tables for column in table.select(pl.col(pl.String))]
        return {part for part in parts for column in columns if column.str.contains(f"(?i)\\b\\w*{part}").any()}

    results = [pl.read_parquet(path) for path in workdir.rglob("*.parquet") if path.name != "lexicon.parquet"]
    assert find_leaks(results) == set()
    # The count cache keeps "x7kq3z", because the token could be an obfuscated word.
    assert find_leaks(map(pl.read_ipc, workdir.rglob("*.arrow"))) == {"x7kq3z"}
    assert "send □ the detials" in pl.read_parquet(workdir / "sentences.parquet")["text"]


@pytest.mark.parametrize("text", ["They've a well-known iPhone, OK?", "passw0rd", "electroencephalography", "蓝牙erji"])
def test_words_are_not_masked(text):
    assert mask_text(text) == text


@given(st.from_regex(r"[0-9]{3,6}([ .()-]{0,2}[0-9]{3,6}){0,3}", fullmatch=True), st.text("ab,(:中 ", max_size=3))
def test_all_digits_of_number_are_masked(number, context):
    assert not any(map(str.isdigit, mask_text(f"{context}{number}{context}")))


@given(st.uuids() | st.emails(), st.sampled_from(["({})", "id:{},", "见{}了", '"{}"']))
def test_uuids_and_email_addresses_are_fully_masked(private_value, template):
    assert set(mask_text(template.format(private_value))) <= {*template, tokens.MASK}


@given(st.text("abB1 .@-'\\n\t中é", max_size=30))
def test_mask_texts_agrees_with_mask_whitespace_tokens(text):
    def extract_words(whitespace_tokens):
        words = tokens.split_whitespace_tokens(whitespace_tokens.to_frame("whitespace_token"))["word"]
        return [word for word in words if word.strip()]

    expected = extract_words(privacy.mask_whitespace_tokens(pl.Series(text.split(" "))))
    assert extract_words(pl.Series(mask_text(text).split(" "))) == expected
