"""`Model.correct` on inputs where spelling correctors commonly fail, with a small model trained on the sample."""

import shutil

import polars as pl
import pytest

import pairs
from pairs.model.correction import Span
from pairs.model.word_filter import WordFilter

VALID_TEXTS = [
    "webinar wifi app",
    "marital law",
    "TX-450B",
    "they've got the dog's lead and hadn’t",
    r"failed\nretrying",
    "jalapeño jalapen\u0303o jalapeno",
    "jewellery colour",
    "drills unmount",
    "sonos",
    "xxl mcg qled",
    "pera gracias",
    "vvkqjx " + "qz" * 20,
    "蓝牙耳机",
    "the EEG and cTnT of a VTE",
    "we ca n't and do n't",
    "so me and the dog sat on the green house",
]
EXPECTED_CORRECTIONS = {
    "KLM baggage alowance": "KLM baggage allowance",
    "trace 7c9teh41 faild": "trace 7c9teh41 failed",
    "passw0rd pаypal": "password paypal",
    "see https://example.org/recieve for detials": "see https://example.org/recieve for details",
    "3/4 inch garden hoze $12.50": "3/4 inch garden hose $12.50",
    "Wait,  is it brokn?": "Wait,  is it broken?",
    "Refrigirator, REFRIGIRATOR": "Refrigerator, REFRIGERATOR",
    "THE HOSE IS BROKN": "THE HOSE IS BROKEN",
    "Pstage": "Postage",
    "mascarra masscarra": "mascara mascara",
    "unsented": "unscented",
    "dogbed": "dog bed",
    "gardenhose redwoolsocks": "garden hose red wool socks",
    "key board": "keyboard",
    "im sure it is brokn": "i'm sure it is broken",
    "brownl eather": "brown leather",
    "shrit": "shirt",
    "electroencefalography": "electroencephalography",
}


def build_pairs(corrections):
    columns = {"misspelled": list(corrections), "correct": list(corrections.values())}
    return pl.DataFrame(columns | {"kind": "typo", "confidence": 1.0})


@pytest.mark.parametrize(
    ("typed", "expected"), [*zip(VALID_TEXTS, VALID_TEXTS, strict=True), *EXPECTED_CORRECTIONS.items()]
)
def test_correct_returns_expected_text(model, typed, expected):
    model.add_words(["electroencephalography", "postage"])  # too rare for this model's small lexicon
    assert model.correct([typed], known_pairs=False)[0].text == expected


def test_correct_selects_candidate_by_context(model):
    corrections = model.correct(["a letter frim the bank", "a large law frim in town"], known_pairs=False)
    assert [correction.text for correction in corrections] == ["a letter from the bank", "a large law firm in town"]


def test_clitic_does_not_protect_last_word_of_previous_text(model):
    assert model.correct(["a new blendr", "n't"])[0].text == "a new blender"


def test_add_words_updates_task_corrector(model):
    stale_corrector = model.task_corrector
    model.add_words(["kombucha"])
    texts = ["a bottle of kombuca"]
    assert model.task_corrector is not stale_corrector
    assert model.task_corrector(texts, model.encoder.encode_texts(texts))[0].text == "a bottle of kombucha"


def test_span_has_offsets_and_replacement(model):
    (span,) = model.correct(["é  Blendr!"])[0].spans
    assert span == Span(3, 9, "Blendr", "Blender", pytest.approx(1, abs=0.3))


def test_correct_keeps_protected_and_added_words(model):
    assert model.correct(["blendr, keybord"])[0].text == "blender, keyboard"
    model.protect(["Blendr"])
    model.add_words(["keybord"])
    assert model.correct(["blendr, keybord"])[0].text == "blendr, keybord"


def test_correct_uses_general_bigrams_for_words_outside_the_logs(model):
    corrections = model.correct(
        ["a cup of cofee and a peice of cake", "the hose and the whte house"], known_pairs=False
    )
    assert [correction.text for correction in corrections] == [
        "a cup of coffee and a piece of cake",
        "the hose and the white house",
    ]


def test_known_pair_is_overridden_only_by_candidate_with_fewer_edits(model):
    model.pairs = build_pairs({"whcih": "what", "colr": "colour", "brb": "be right back", "racet": "racket"})
    lines = ["the order in whcih they came", "the colr of the box", "brb", "the racet is broken"]
    assert [correction.text for correction in model.correct(lines)] == [
        "the order in which they came",
        "the colour of the box",
        "be right back",
        "the racket is broken",
    ]


@pytest.mark.parametrize(
    ("filter_words", "expected"),
    [([], ["means", "kombucha"]), (["mens", "kmbch"], ["mens", "kombucha"])],
    ids=["outside the filter", "in the filter"],
)
def test_known_pair_replaces_word_in_filter_only_if_invalid(trained_workdir, tmp_path, filter_words, expected):
    model_directory = shutil.copytree(trained_workdir / "model", tmp_path / "model")
    build_pairs({"mens": "means", "kmbch": "kombucha"}).write_parquet(model_directory / "pairs.parquet")
    WordFilter.from_words(filter_words).save(model_directory)
    assert [correction.text for correction in pairs.load(model_directory).correct(["mens", "kmbch"])] == expected
