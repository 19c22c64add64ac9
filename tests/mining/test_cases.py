"""Inputs that spelling tools often mishandle, each mined in isolation and within a larger log."""

import json
import unicodedata

import pytest

import pairs

TYPO, SPACING, VARIANT = "typo", "spacing", "variant"

# name: (lines, exactly the pairs expected from them)
CASES = {
    "names and new words": (
        ["KLM baggage alowance", "webinar", "wifi", "app"] + ["baggage allowance"] * 20,
        {"alowance": ("allowance", TYPO)},
    ),
    "rare word near a frequent one": (["marital law"] * 4 + ["martial arts"] * 400, {}),
    "ids and codes": (
        ["trace 7c9teh41 faild", "passw0rd", "new passw0rd", "TX-450B", "TX-450B"]
        + ["TX-450A"] * 900
        + ["trace failed"] * 20,
        {"faild": ("failed", TYPO), "passw0rd": ("password", TYPO)},
    ),
    "addresses": (
        ["see https://example.org/recieve for detials", "ask @recieve or recieve@example.org in /usr/recieve"]
        + ["see here for details"] * 20,
        {"detials": ("details", TYPO)},
    ),
    "numbers": (["3/4 inch hoze $12.50"] + ["1/2 inch hose"] * 50, {"hoze": ("hose", TYPO)}),
    "punctuation": (["Wait,  is it brokn?"] + ["is it broken?"] * 20, {"brokn": ("broken", TYPO)}),
    "case": (
        ["Refrigirator", "REFRIGIRATOR", "Pstage"] + ["refrigerator", "postage"] * 50,
        {"refrigirator": ("refrigerator", TYPO), "pstage": ("postage", TYPO)},
    ),
    "apostrophes": (["they've got the dog's lead", "hadn’t"] + ["hadn't", "dogs"] * 30, {}),
    "escapes": ([r"failed\nretrying"] + ["retrying"] * 30, {}),
    "accents": (
        ["jalapeño", unicodedata.normalize("NFD", "jalapeño")] + ["jalapeno"] * 30,
        {"jalapeño": ("jalapeno", VARIANT)},
    ),
    "regional spelling": (["jewellery"] * 20 + ["jewelry"] * 900 + ["surprise"], {"jewellery": ("jewelry", VARIANT)}),
    "inflections and derivations": (
        ["drill"] * 900 + ["drills"] * 3 + ["unmount"] + ["mount"] * 900 + ["kubelets"] + ["kubelet"] * 900,
        {},
    ),
    "popular typos and chains": (
        ["mascara"] * 900 + ["mascarra"] * 60 + ["masscarra"],
        {"mascarra": ("mascara", TYPO), "masscarra": ("mascara", TYPO)},
    ),
    "typos of brands": (["ceravee"] + ["cerave"] * 60 + ["crave"] * 20, {"ceravee": ("cerave", TYPO)}),
    "popular words one letter apart": (["kubuntu"] * 60 + ["ubuntu"] * 900, {}),
    "sizes and units": (["xxl", "mcg", "qled"] * 2 + ["xl", "mg", "oled"] * 500, {}),
    "corrections that change the meaning": (
        ["unsented", "womns", "dogbed"] + ["scented", "mens", "dog"] * 300 + ["unscented", "women's", "dog bed"] * 30,
        {"unsented": ("unscented", TYPO), "womns": ("women's", TYPO), "dogbed": ("dog bed", SPACING)},
    ),
    "correction depends on context": (
        ["polo shrts", "dress shrts", "flannel shrts", "cargo shrts", "running shrts"]
        + ["polo shirts", "dress shirts", "flannel shirts", "cargo shorts", "running shorts"] * 100,
        {},
    ),
    "incomplete queries": (
        [{"text": text, "user": "a"} for text in ("sweatp", "sweatpa", "sweatpants")]
        + [{"text": text, "user": f"u{n}"} for n in range(100) for text in ("sweat", "sweatpants")],
        {},
    ),
    "shifted space": (
        ["brownl eather"] + ["brown leather"] * 30 + ["weather"] * 300,
        {"brownl eather": ("brown leather", SPACING)},
    ),
    "another language": (["pera", "gracias"] + ["pear", "per", "opera", "gracious"] * 100, {}),
    "offensive corrections": (["shrit"] + ["shirt"] * 30 + ["shit"] * 30, {"shrit": ("shirt", TYPO)}),
    "long words": (
        ["electroencefalography"] + ["electroencephalography"] * 5,
        {"electroencefalography": ("electroencephalography", TYPO)},
    ),
    "gibberish": (["vvkqjx", "qz" * 20, "hello"], {}),
    "joined and split words": (
        ["gardenhose", "redwoolsocks", "key board"] + ["garden hose", "red wool socks", "keyboard"] * 50,
        {
            "gardenhose": ("garden hose", SPACING),
            "redwoolsocks": ("red wool socks", SPACING),
            "key board": ("keyboard", SPACING),
        },
    ),
    "phonetic misspelling": (
        ["numonia symptoms"] + ["pneumonia symptoms"] * 50,
        {"numonia": ("pneumonia", TYPO)},
    ),
    "homoglyphs": (["pаypal"] + ["paypal"] * 30, {"pаypal": ("paypal", TYPO)}),
}


@pytest.mark.parametrize("name", CASES)
def test_mine_finds_expected_pairs_in_isolation(name, mine_rows):
    lines, expected = CASES[name]
    assert mine_rows(lines) == expected


def test_mine_finds_expected_pairs_within_sample_log(mine_rows, sample_directory):
    background = [json.loads(line) for line in (sample_directory / "log.jsonl").read_text().splitlines()]
    background_pairs = mine_rows(background)
    mined = mine_rows([row for lines, _ in CASES.values() for row in lines] + background)
    expected = {typed: pair for _, case_pairs in CASES.values() for typed, pair in case_pairs.items()}
    assert {typed: mined.get(typed) for typed in expected} == expected
    words = {
        word.lower() for lines, _ in CASES.values() for row in lines if isinstance(row, str) for word in row.split()
    }
    assert (words & mined.keys()) - expected.keys() - background_pairs.keys() <= {"mens"}  # for men's


def test_mine_does_not_correct_brand_missing_from_catalog(mine_rows, tmp_path):
    (tmp_path / "catalog.csv").write_text("id,text\n1,Sony speaker\n2,Sony headphones\n")
    assert mine_rows(["sonos speaker"] + ["sony speaker"] * 500, catalog=tmp_path / "catalog.csv") == {}


def test_catalog_words_are_corrections_and_not_misspellings(mine_rows, tmp_path):
    (tmp_path / "catalog.csv").write_text("id,text\n1,CeraVe cream\n2,CeraVe lotion\n3,Blendr smoothie cup\n")
    lines = ["ceravee cream", "blendr cup"] + ["crave", "blender cup"] * 30
    assert mine_rows(lines)["blendr"] == ("blender", TYPO)
    assert mine_rows(lines, catalog=tmp_path / "catalog.csv") == {"ceravee": ("cerave", TYPO)}


def test_mine_finds_typo_that_catalog_contains(mine_rows, tmp_path):
    titles = [f"{n},Steel blender {n}" for n in range(40)] + ["40,Steel blendr"]
    (tmp_path / "catalog.csv").write_text("\n".join(["id,text", *titles]))
    mined = mine_rows(["steel blendr"] + ["steel blender"] * 50, catalog=tmp_path / "catalog.csv")
    assert mined == {"blendr": ("blender", TYPO)}


def test_mine_uses_protected_words_and_user_lexicon(mine_rows, tmp_path):
    (tmp_path / "protect.txt").write_text("Snaxx\nblendr\n")
    (tmp_path / "lexicon.txt").write_text("kombucha\nzentorrix\n")
    lines = ["snaxx", "blendr", "kombuca", "zentorix"] + ["snacks", "blender"] * 200
    mined = mine_rows(lines, protect=tmp_path / "protect.txt", lexicon=tmp_path / "lexicon.txt")
    assert mined == {"kombuca": ("kombucha", TYPO), "zentorix": ("zentorrix", TYPO)}


def create_user_rows(text, user_count):
    return [{"text": text, "user": f"{text} {n}"} for n in range(user_count)]


def test_single_user_repetition_does_not_validate_typo(mine_rows):
    bot_rows = [{"text": f"blendr offer {n}", "user": "bot"} for n in range(5000)]
    assert mine_rows(bot_rows + create_user_rows("blender offer", 40)) == {"blendr": ("blender", TYPO)}


def test_single_user_repetition_does_not_create_correction(mine_rows):
    other_rows = create_user_rows("zentorix lamp", 1) + create_user_rows("desk lamp", 40)
    assert mine_rows(other_rows + create_user_rows("zentorrix lamp", 300)) == {"zentorix": ("zentorrix", TYPO)}
    assert mine_rows(other_rows + [{"text": f"zentorrix lamp {n}", "user": "bot"} for n in range(300)]) == {}


def test_mine_counts_reformulations_only_within_time_window(mine_rows, tmp_path):
    def create_session(user, delay_seconds):
        return [
            {"text": "oak shifferobe", "user": user, "ts": "2026-01-01T10:00:00"},
            {
                "text": "oak chifforobe",
                "user": user,
                "ts": f"2026-01-01T10:{delay_seconds // 60:02}:{delay_seconds % 60:02}",
            },
        ]

    background = create_user_rows("oak chifforobe", 40)
    mine_rows(create_session("a", 10) + create_session("b", 20) + background)
    assert pairs.explain("shifferobe", tmp_path / "mined").candidates["retyped"][0] == 2
    mine_rows(create_session("a", 1800) + create_session("b", 1800) + background)
    assert pairs.explain("shifferobe", tmp_path / "mined").candidates["retyped"].sum() == 0


def test_mine_detects_real_word_error_by_context(mine_rows):
    nouns = ["letter", "gift", "call", "parcel", "message", "note", "card", "package", "reply", "photo"]
    senders = ["my friend", "my sister", "my bank", "my school", "my office", "my doctor"]
    lines = [f"a {noun} from {sender}" for noun in nouns for sender in senders]
    lines += [f"fill in the {noun} form please" for noun in ("tax", "order", "claim", "visa")]
    lines += [f"the {noun} is number {n} of {m} today" for noun in nouns for n in range(10) for m in range(10)]
    assert mine_rows([*lines, "a letter form my uncle"]) == {"form": ("from", "real-word")}
    assert mine_rows(lines) == {}
