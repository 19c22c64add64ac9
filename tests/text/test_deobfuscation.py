import pytest

from pairs.text.deobfuscation import Deobfuscator

_COMMON_WORDS = "a as i is you are an hate home note notes loft hat good god idiot stupid women password class"
_RARE_WORDS = "iphone paypal mp3 café cafe xxl"
ZIPF = dict.fromkeys(_COMMON_WORDS.split(), 5.0) | dict.fromkeys(_RARE_WORDS.split(), 3.5) | {"good": 6.0}


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("iph0ne14pro", "iphone14pro"),
        ("my pаypal, РАYРАL", "my paypal, paypal"),
        ("an i d i o t!", "an idiot!"),
        ("you are a s t u p i d", "you are a stupid"),
        ("y o u a r e  s.t.u.p.i.d", "you are  stupid"),
        ("h 4 t e  w-o-m-e-n", "hate  women"),
        ("1di0t, p@$$w0rd, $tupid, cla$$, id!ot!", "idiot, password, stupid, class, idiot!"),
        ("st*p*d, wom**", "stupid, women"),
        ("stuuuupiddd and goooood", "stupid and good"),
        ("ïdíöt i\u0336d\u0336i\u0336o\u0336t\u0336 ɪᴅɪᴏᴛ 🅸🅳🅸🅾🆃", "idiot idiot idiot idiot"),
        ("id\u200bi\u00adot", "idiot"),
    ],
)
@pytest.mark.parametrize("aggressive", [False, True])
def test_obfuscated_words_are_decoded(typed, expected, aggressive):
    assert Deobfuscator(ZIPF, aggressive).deobfuscate_texts([typed]) == [expected]


@pytest.mark.parametrize(
    "text", ["10ft 5at mp3 note5 $5 @home *note*", "TX-450B 1 2 3 s m l xxxl", "Café is it's a", "привет 蓝牙耳机", ""]
)
@pytest.mark.parametrize("aggressive", [False, True])
def test_unobfuscated_text_is_unchanged(text, aggressive):
    assert Deobfuscator(ZIPF, aggressive).deobfuscate_texts([text]) == [text]


def test_only_aggressive_mode_decodes_ambiguous_words():
    typed = ["hat3 id1oet s t o o p i d"]
    assert Deobfuscator(ZIPF).deobfuscate_texts(typed) == typed
    assert Deobfuscator(ZIPF, aggressive=True).deobfuscate_texts(typed) == ["hate idioet stoopid"]
