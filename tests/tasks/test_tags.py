from itertools import product

import numpy as np
import pytest

from pairs.model.correction import Span
from pairs.model.tokenization import tokenize_texts
from pairs.tasks.sentences import SentenceBatch, tokenize_sentences
from pairs.tasks.tag_decoding import compute_entity_f1, decode_tags, extract_entities


@pytest.mark.parametrize(
    "tags", ["B-X I-X B-X O B-Y", "I-X I-X B-X O I-Y", "B-X E-X S-X O S-Y", "B_X L_X U_X O U_Y", "X X B-X O Y"]
)
def test_extract_entities_supports_each_tagging_scheme(tags):
    assert extract_entities(tags.split()) == [(0, 2, "X"), (2, 3, "X"), (4, 5, "Y")]


def test_entity_f1_ignores_partial_matches():
    assert compute_entity_f1([["B-X", "O", "B-Y"], ["B-X"]], [["B-X", "I-X", "B-Y"], ["O"]]) == 2 * 1 / (3 + 2)


def test_decode_tags_matches_exhaustive_search():
    rng, lengths, boundary_id = np.random.default_rng(0), [4, 0, 1, 6, 2], 3
    line_index = np.arange(len(lengths)).repeat(lengths)
    scores, transitions = rng.normal(size=(len(line_index), 3)), 2 * rng.normal(size=(4, 4))
    tag_ids = decode_tags(scores, line_index, transitions)
    for row, length in enumerate(lengths):
        line_scores = scores[line_index == row]
        path_scores = {
            path: line_scores[range(length), path].sum() + transitions[(boundary_id, *path), (*path, boundary_id)].sum()
            for path in product(range(3), repeat=length)
        }
        assert tuple(tag_ids[line_index == row]) == max(path_scores, key=path_scores.get)


def test_find_token_indices_maps_words_to_containing_tokens():
    batch = SentenceBatch([["New York", ",", "", "x-ray"], [], ["头痛", "，", "吃", "vc", "片"]])
    words = tokenize_texts(batch.texts)
    assert batch.texts[2].strip() == "头痛，吃vc片"
    assert batch.find_token_indices(words.line_index, words.start).tolist() == [0, 0, 3, 3, 4, 4, 6, 7, 8]


def test_apply_spans_preserves_token_count():
    batch = SentenceBatch([["key", "board", "redsocks-hoze"]])
    spans = [Span(0, 9, "key board", "keyboard", 1), Span(10, 18, "", "red socks", 1), Span(19, 23, "", "hose", 1)]
    assert batch.apply_spans([spans]) == [["key", "board", "red socks-hose"]]


def test_tokenize_sentences_splits_words_symbols_and_han_characters():
    assert tokenize_sentences(["It's 头痛, ok\n", ""]) == [["It's", "头", "痛", ",", "ok"], []]
