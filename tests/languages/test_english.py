import polars as pl
import pytest

from pairs.languages import get_language

ENGLISH = get_language("en")


def get_entry(word):
    return ENGLISH.lexicon.filter(word=word).row(0, named=True)


def compute_pmi(left, right):
    ids = ENGLISH.language_model.encode_words([left, right])
    return ENGLISH.language_model.bigrams.compute_pmi(ids[:1, 1], ids[1:, 0]).item()


def test_predicted_phonemes_of_misspellings_match_their_words():
    typed, intended = pl.Series(["nite", "fone", "kwick"]), pl.Series(["night", "phone", "quick"])
    assert ENGLISH.phoneme_rules.predict_phonemes(typed).to_list() == ENGLISH.transcribe_words(intended).to_list()


@pytest.mark.parametrize(
    ("british", "american"), [("colour", "color"), ("organise", "organize"), ("travelled", "traveled")]
)
def test_regional_spellings_are_known_variants(british, american):
    assert (get_entry(british)["known"], get_entry(british)["variant_of"]) == (True, american)


@pytest.mark.parametrize("word", ["four", "tour", "filled", "refilled", "untill", "suprise"])
def test_matching_a_respelling_rule_does_not_make_a_variant(word):
    assert get_entry(word)["variant_of"] is None


def test_new_words_are_trusted_and_frequent_misspellings_are_not():
    trusted = [get_entry(word)["trusted"] for word in ("wifi", "webinar", "recieve", "definately", "doesnt")]
    assert trusted == [True, True, False, False, False]


def test_letter_model_scores_a_name_above_random_letters():
    (name_score, random_score), _ = ENGLISH.letter_model.score_words(["brandleton", "vvkqjxzzpt"])
    assert name_score > random_score + 2


def test_pmi_is_positive_for_collocations_and_negative_for_unseen_frequent_words():
    assert compute_pmi("credit", "card") > 4
    assert compute_pmi("very", "of") < -2


def test_pmi_is_zero_for_an_unknown_word():
    assert compute_pmi("the", "zzyzxq") == 0


def test_contraction_uses_its_adjacent_word_for_each_neighbor():
    assert compute_pmi("i", "don't") == compute_pmi("i", "do")
    assert compute_pmi("don't", "know") == compute_pmi("not", "know") > 0
