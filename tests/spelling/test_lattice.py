import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairs.spelling.lattice import compute_confidences, compute_posteriors, select_corrections

TOKEN_COUNT = 5
EDGES = st.lists(st.tuples(st.integers(0, TOKEN_COUNT - 1), st.integers(1, 3), st.floats(-4, 4)), max_size=7)


def enumerate_paths(start, end, position=0):
    if position == TOKEN_COUNT:
        yield []
    for edge in np.flatnonzero(start == position):
        yield from ([edge, *rest] for rest in enumerate_paths(start, end, end[edge]))


@pytest.mark.parametrize("has_transitions", [False, True])
@given(EDGES)
def test_posteriors_equal_the_sum_over_all_paths(has_transitions, edges):
    edges += [(position, 1, 0.0) for position in range(TOKEN_COUNT)]
    start, length, log_weights = map(np.array, zip(*edges, strict=True))
    end = np.minimum(start + length, TOKEN_COUNT)
    transitions = np.random.default_rng(0).normal(size=(len(edges), len(edges))) * has_transitions
    expected, total = np.zeros(len(edges)), 0
    for path in enumerate_paths(start, end):
        weight = math.exp(log_weights[path].sum() + sum(transitions[step] for step in pairwise(path)))
        expected[path] += weight
        total += weight
    score_transitions = (lambda source, target: transitions[source, target]) if has_transitions else None
    assert compute_posteriors(start, end, log_weights, score_transitions) == pytest.approx(expected / total)


def test_corrections_compete_with_each_other_and_with_the_typed_text():
    confidences = compute_confidences(np.array([0, 0, 7]), np.array([1, 2, 8]), np.log([3, 4, 1]))
    assert confidences == pytest.approx([3 / 8, 4 / 8, 1 / 2])


def test_empty_lattice_has_no_confidences():
    positions = np.zeros(0, int)
    assert len(compute_confidences(positions, positions, np.zeros(0))) == 0


def test_select_corrections_keeps_the_more_confident_of_overlapping_spans():
    selected = select_corrections(np.array([4, 0, 1, 2]), np.array([5, 2, 3, 3]), np.array([0.6, 0.9, 0.8, 0.7]))
    assert selected.tolist() == [1, 3, 0]
