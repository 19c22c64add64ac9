import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

from pairs.languages import WORD_LANGUAGE
from pairs.spelling.error_model import EditErrorModel
from pairs.spelling.generators.symmetric_delete import SymmetricDeleteIndex
from pairs.text import letters
from pairs.text.edits import EditOp, align_words, compute_edit_distances


@given(st.lists(st.tuples(st.text("abcé", max_size=9), st.text("abcé", max_size=9)), min_size=1, max_size=30))
def test_edit_count_equals_edit_distance(word_pairs):
    typed, intended = zip(*word_pairs, strict=True)
    edits = align_words(letters.to_code_points(typed), letters.to_code_points(intended))
    expected = compute_edit_distances(pl.Series(typed), pl.Series(intended))
    assert edits.count_ops(len(word_pairs)).sum(axis=1).tolist() == expected.tolist()


def test_align_words_returns_operation_and_position():
    typed, intended = ["helo", "hellow", "hallo", "hlelo"], ["hello"] * 4
    edits = align_words(letters.to_code_points(typed), letters.to_code_points(intended))
    actual = sorted(zip(edits.pair_index, edits.op, edits.position, strict=True))
    assert actual == [(0, EditOp.DELETE, 3), (1, EditOp.INSERT, 5), (2, EditOp.REPLACE, 1), (3, EditOp.SWAP, 2)]


@given(st.lists(st.text("abc", min_size=6, max_size=8), min_size=1, max_size=25))
def test_symmetric_delete_index_finds_all_words_within_two_edits(words):
    code_points = letters.to_code_points(words)
    neighbors = set(SymmetricDeleteIndex(code_points).find_neighbors(code_points).select("query", "target").rows())
    expected = {(i, j) for i, a in enumerate(words) for j, b in enumerate(words) if OSA.distance(a, b) <= 2}
    assert expected <= neighbors


def test_error_model_scores_and_samples_learned_edit():
    intended = ["letter", "better", "butter", "kitten", "bottle", "little"] * 100
    model = EditErrorModel.from_pairs(
        WORD_LANGUAGE.alphabet,
        letters.to_code_points([word.replace("tt", "t") for word in intended]),
        letters.to_code_points(intended),
    )
    typed, target = letters.to_code_points(["mater", "mattr"]), letters.to_code_points(["matter"] * 2)
    learned_score, other_score = model.score_edits(align_words(typed, target), target)
    assert learned_score > other_score + 2
    misspellings = letters.from_code_points(
        model.sample_errors(letters.to_code_points(["matter"] * 300), np.random.default_rng(0))
    )
    assert {OSA.distance(misspelling, "matter") for misspelling in misspellings} == {1}
    assert misspellings.count("mater") > 150
