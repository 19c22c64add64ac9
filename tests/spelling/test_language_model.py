import numpy as np
import pytest

from pairs.spelling.language_model import BigramCounts, DiscountedBigramModel


@pytest.mark.parametrize("lookup_count", [5, 20_000])
def test_bigram_counts_match_a_dense_table(lookup_count):
    rng, expected = np.random.default_rng(0), np.zeros((30, 30), int)
    left_ids, right_ids = rng.integers(30, size=(2, 500))
    np.add.at(expected, (left_ids, right_ids), 1)
    queries = rng.integers(30, size=(2, lookup_count, 2))
    assert (BigramCounts.from_ids(left_ids, right_ids).get_counts(*queries) == expected[*queries]).all()


def test_held_out_occurrence_does_not_support_its_own_bigram():
    word_ids = np.array([0, 1, 2, 3] * 20 + [0, 3])
    model = DiscountedBigramModel(BigramCounts.from_ids(word_ids[:-1], word_ids[1:]), np.bincount(word_ids), 82)
    bigram = np.array([0]), np.array([3])
    assert model.compute_pmi(*bigram, held_out=1) < model.compute_pmi(*bigram) < 0
