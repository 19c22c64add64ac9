from pairs.languages import WORD_LANGUAGE
from pairs.spelling.generators.lookup import (
    HomoglyphGenerator,
    KnownPairGenerator,
    PrefixGenerator,
    SingleEditGenerator,
)
from pairs.spelling.generators.spacing import SpacingGenerator
from pairs.text.letters import Alphabet


def list_replacements(generator, tokens):
    return [(start, end, " ".join(words)) for start, end, words, _ in generator.generate_candidates(tokens)]


def test_spacing_generator_splits_joins_and_shifts():
    generator = SpacingGenerator(dict.fromkeys(["garden", "hose", "keyboard", "brown", "leather"], -9.0))
    assert list_replacements(generator, ["gardenhose", "key", "board", "brownl", "eather"]) == [
        (0, 1, "garden hose"),
        (1, 3, "keyboard"),
        (3, 5, "brown leather"),
    ]


def test_spacing_generator_skips_non_editable_tokens():
    assert list_replacements(SpacingGenerator({"hose": -9.0, "h": -9.0, "ose": -9.0}), ["", "hose", ""]) == [
        (1, 2, "h ose")
    ]


def test_single_edit_generator_uses_the_letters_of_its_alphabet():
    generator = SingleEditGenerator({"кошка", "мошка"}, Alphabet("акмош", "Cyrillic", {}))
    assert list_replacements(generator, ["ошка"]) == [(0, 1, "кошка"), (0, 1, "мошка")]


def test_known_pair_generator_matches_one_and_two_tokens():
    generator = KnownPairGenerator({"key bord": "keyboard", "bord": "board"})
    assert list_replacements(generator, ["key", "bord"]) == [(0, 2, "keyboard"), (1, 2, "board")]


def test_prefix_generator_prefers_frequent_completions():
    counts = {"sweater": 9, "sweatpants": 2, "sweet": 50}
    assert list_replacements(PrefixGenerator(sorted(counts), counts, max_completions=1), ["swea"]) == [
        (0, 1, "sweater")
    ]


def test_homoglyph_generator_skips_short_codes():
    generator = HomoglyphGenerator({"password", "paypal", "lot"}, WORD_LANGUAGE.alphabet)
    assert list_replacements(generator, ["passw0rd", "pаypal", "l0t"]) == [(0, 1, "password"), (1, 2, "paypal")]
