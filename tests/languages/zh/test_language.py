from pairs.languages import CHARACTER_LANGUAGE


def test_parse_syllables_lists_fewest_syllables_first():
    assert CHARACTER_LANGUAGE.parse_syllables("xian", 2) == [("xian",), ("xi", "an")]
    assert CHARACTER_LANGUAGE.parse_syllables("xi'an", 2) == [("xi", "an")]
    assert CHARACTER_LANGUAGE.parse_syllables("lanyaerji", 3) == []


def test_parse_syllables_limits_result_count():
    parses = CHARACTER_LANGUAGE.parse_syllables("xian" * 16, 64)
    assert parses[0] == ("xian",) * 16
    assert len(parses) <= 64


def test_get_syllable_characters():
    assert "耳" in CHARACTER_LANGUAGE.get_syllable_characters("er")
    assert CHARACTER_LANGUAGE.get_syllable_characters("xyz") == []


def test_find_confusable_characters_excludes_contrast_group():
    assert CHARACTER_LANGUAGE.find_confusable_characters("在")["再"] < 0
    assert "她" not in CHARACTER_LANGUAGE.find_confusable_characters("他")
    assert CHARACTER_LANGUAGE.find_confusable_characters("𠮷") == {}
