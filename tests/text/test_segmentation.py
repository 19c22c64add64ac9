from pairs.text.segmentation import segment_words

LOG_WEIGHTS = {
    "garden": -9,
    "hose": -10,
    "gar": -15,
    "denhose": -20,
    "red": -8,
    "wool": -10,
    "socks": -10,
    "gardenhose": -1,
}


def test_two_word_segmentations_are_ordered_by_weight_and_exclude_the_whole_text():
    assert segment_words("gardenhose", LOG_WEIGHTS) == [("garden", "hose"), ("gar", "denhose")]


def test_best_segmentation_may_have_more_words():
    assert segment_words("redwoolsocks", LOG_WEIGHTS) == [("red", "wool", "socks")]


def test_sequence_of_short_words_is_rejected():
    assert segment_words("abab", {"a": -1, "b": -1}) == []


def test_overlong_entry_does_not_affect_segmentation():
    assert segment_words("redhose", LOG_WEIGHTS | {"a long product name " * 4: -1}) == [("red", "hose")]
