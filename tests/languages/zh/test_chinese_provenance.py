"""A model's Chinese data must come from several users, or from several unrelated lines."""

import json

import polars as pl
import pytest

import pairs
from pairs.spelling.characters import symbols
from pairs.spelling.characters.state import CharacterSpellerState

ENDINGS = ["怎么办", "吃什么药", "能治好吗", "去哪个医院", "会传染吗"]
PREFIXES = ["请问", "我是", "医生你好", "帮帮我", "患者"]
PRIVATE_ROWS = [
    *({"text": f"欧阳婉清住在梧桐巷确诊艾滋病{ending}", "user": "one"} for ending in ENDINGS),
    *({"text": f"{prefix}皇甫嵩", "user": "one"} for prefix in PREFIXES),
    *({"text": f"司徒骏驰住在槐荫胡同确诊癫痫{ending}"} for ending in ENDINGS),
    *({"text": f"{prefix},诸葛霖珊,樱桃斜街,梅毒晚期"} for prefix in PREFIXES),
    *({"text": f"聂璇患淋巴瘤{ending}"} for ending in ENDINGS),
    *({"text": f"邬琰尿毒症{punctuation}"} for punctuation in ("", "?", "!", "。")),
    *[{"text": "慕容翎住在芙蓉弄堂确诊白癜风"}] * 100,
]
SHARED_ROWS = [
    *({"text": "柯朗仕榨汁机的滤网在哪里买", "user": f"user{index}"} for index in range(8)),
    *({"text": f"{prefix}沐岚森{ending}"} for prefix, ending in zip(PREFIXES, ENDINGS, strict=True)),
    *[{"text": "岚序坊"}] * 30,
]


@pytest.fixture(scope="module")
def mined_workdir(tmp_path_factory):
    directory = tmp_path_factory.mktemp("provenance")
    rows = [{"user": ""} | row for row in PRIVATE_ROWS + SHARED_ROWS]
    (directory / "log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (directory / "catalog.csv").write_text("text\n纳珀晾衣架\n", encoding="utf-8")
    pairs.mine(directory / "log.jsonl", directory / "out", catalog=directory / "catalog.csv")
    return directory / "out"


@pytest.fixture(scope="module")
def speller_state(mined_workdir):
    return CharacterSpellerState.load(mined_workdir / "chinese")


@pytest.fixture(scope="module")
def stored_text(speller_state):
    ngrams = symbols.decode_rows(symbols.unpack_ngrams(speller_state.ngrams["ngram"].to_numpy()))
    return " ".join([*ngrams, *speller_state.words["word"]])


@pytest.mark.parametrize(
    "text", ["婉清梧桐艾滋", "皇甫嵩", "骏驰槐荫癫痫", "霖珊樱桃梅", "聂璇淋瘤", "邬琰尿", "慕翎芙蓉癜"]
)
def test_text_from_one_source_is_not_stored(stored_text, text):
    assert not set(text) & set(stored_text)


@pytest.mark.parametrize("text", ["柯朗仕榨", "沐岚森", "岚序坊", "纳珀晾衣"])
def test_text_from_several_sources_or_the_catalog_is_stored(stored_text, text):
    assert text in stored_text


def test_word_from_one_source_has_no_support(mined_workdir):
    assert pl.read_parquet(mined_workdir / "words.parquet").filter(word="艾滋病")["count", "support"].rows() == [(5, 2)]


def test_context_counts_exclude_removed_ngrams(speller_state):
    context = symbols.pack_ngrams(symbols.encode_words(["住在"]))[0]  # each of its continuations has one source
    assert speller_state.ngrams.filter(ngram=context)["total", "types"].rows() == [(0, 0)]


def test_pair_needs_a_shared_correction_or_an_import(speller_state):
    rows = pl.DataFrame({"correct": ["榨汁机", "艾滋病", "机油"], "confidence": [0.9, 0.99, 1.0]})
    assert speller_state.select_shared_pairs(rows)["correct"].to_list() == ["榨汁机", "机油"]
    assert speller_state.select_shared_pairs(rows.clear()).is_empty()
