"""The lattice decoder. An edge is a candidate for the span `start:end`, and a path covers each position once.

Positions are numbered through a whole batch, so one call decodes many lines or word types.
"""

from collections.abc import Callable

import numpy as np

from pairs.text.lookups import expand_ranges

# Takes the indexes of edges and of their successors, and returns the log weight of each transition.
type TransitionScorer = Callable[[np.ndarray, np.ndarray], np.ndarray]


def compute_posteriors(
    start: np.ndarray, end: np.ndarray, log_weights: np.ndarray, score_transitions: TransitionScorer | None = None
) -> np.ndarray:
    """The probability that the path includes each edge, by the forward-backward algorithm.

    With `score_transitions`, the edges are those of one line. Without it, each group of overlapping edges is decoded
    independently, and all groups in parallel.
    """
    order = start.argsort(kind="stable")
    start, end, log_weights = start[order], end[order], log_weights[order].astype(float)
    starts_group = np.arange(len(start)) == 0
    if score_transitions is None:
        starts_group[1:] = start[1:] >= np.maximum.accumulate(end)[:-1]
    group = starts_group.cumsum() - 1
    depth = start - start[starts_group][group]

    first_successor = start.searchsorted(end)
    has_successor = group.take(first_successor, mode="clip") == group
    successor_count = (start.searchsorted(end, "right") - first_successor) * has_successor
    source_edges, target_edges = expand_ranges(first_successor, successor_count)
    transition_scores = score_transitions(order[source_edges], order[target_edges]) if score_transitions else 0
    step_weights = log_weights[target_edges] + transition_scores
    by_depth = depth[source_edges].argsort(kind="stable")
    steps = np.split(by_depth, np.flatnonzero(np.diff(depth[source_edges][by_depth])) + 1)

    forward, backward = np.where(depth == 0, log_weights, -np.inf), np.where(successor_count == 0, 0, -np.inf)
    for step in steps:
        np.logaddexp.at(forward, target_edges[step], forward[source_edges[step]] + step_weights[step])
    for step in reversed(steps):
        np.logaddexp.at(backward, source_edges[step], backward[target_edges[step]] + step_weights[step])
    log_joint = forward + backward
    log_totals = np.logaddexp.reduceat(np.where(depth == 0, log_joint, -np.inf), np.flatnonzero(starts_group))
    posteriors = np.empty(len(order))
    posteriors[order] = np.exp(log_joint - log_totals[group])
    return posteriors


def compute_confidences(start: np.ndarray, end: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
    """The posterior of each correction, given its `log_odds` against the typed text, which has a log weight of 0."""
    positions = np.unique(expand_ranges(start, end - start)[1])
    log_weights = np.append(log_odds, np.zeros(len(positions)))
    return compute_posteriors(np.append(start, positions), np.append(end, positions + 1), log_weights)[: len(start)]


def select_corrections(start: np.ndarray, end: np.ndarray, confidences: np.ndarray) -> np.ndarray:
    """The indexes of disjoint spans, ordered by `start`. Of two overlapping spans, the more confident one wins."""
    occupied: set[int] = set()
    selected = []
    for index in np.argsort(-confidences, kind="stable").tolist():
        if occupied.isdisjoint(positions := range(start[index], end[index])):
            occupied.update(positions)
            selected.append(index)
    return np.array(sorted(selected, key=start.__getitem__), np.int64)
