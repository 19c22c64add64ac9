"""A confidence must account for the error rate at the clause's position in the logs."""

import numpy as np
import polars as pl
import pytest

from pairs.mining.characters.self_training import estimate_error_priors
from pairs.spelling.characters.confidence import compute_clause_odds, compute_confidences
from pairs.spelling.characters.confusions import ErrorType


def simulate_log(*segments):
    """For (clause count, error rate) segments: whether each clause has an error, and its exact likelihood ratio."""
    rng = np.random.default_rng(0)
    has_error = np.concatenate([rng.random(size) < rate for size, rate in segments])
    return has_error, np.exp(rng.normal(np.where(has_error, 4.5, -4.5), 3))


def estimate_rates(odds, positions):
    return 1 / (1 + np.exp(-estimate_error_priors(odds, positions)))


def test_rate_is_estimated_per_segment():
    odds = simulate_log((20_000, 0.02), (2000, 0.4), (20_000, 0.05))[1]
    order = np.random.default_rng(1).permutation(len(odds))
    rates = estimate_rates(odds[order], positions=order)[order.argsort()]
    assert rates[[0, 19_500, 21_000, 22_500, -1]] == pytest.approx([0.02, 0.02, 0.4, 0.05, 0.05], rel=0.2)


def test_constant_rate_is_independent_of_clause_order():
    odds = simulate_log((50_000, 0.04))[1]
    rates = {
        rate for seed in range(3) for rate in estimate_rates(odds, np.random.default_rng(seed).permutation(len(odds)))
    }
    assert len(rates) == 1


def test_small_log_falls_back_to_prior():
    assert 0.1 < estimate_rates(np.zeros(3), np.arange(3))[0] < 0.3


def estimate_confidences(odds):
    clause = np.arange(len(odds))
    candidates = pl.DataFrame({"clause": clause, "odds": odds, "total_odds": odds})
    candidates = candidates.with_columns(start=1, end=2, iteration=0, error_type=ErrorType.HOMOPHONE)
    priors = estimate_error_priors(compute_clause_odds(candidates, len(odds)), clause)
    return compute_confidences(candidates, priors)["confidence"].to_numpy()


def test_confidences_are_calibrated_in_each_segment():
    has_error, odds = simulate_log((30_000, 0.15), (30_000, 0.45))
    for is_error, confidence in zip(np.split(has_error, 2), np.split(estimate_confidences(odds), 2), strict=True):
        assert is_error[abs(confidence - 0.65) < 0.1].mean() == pytest.approx(0.65, abs=0.06)


def test_same_odds_give_higher_confidence_at_higher_error_rate():
    odds = simulate_log((5000, 0.02), (5000, 0.45))[1]
    odds[[0, -1]] = 20
    at_low_rate, at_high_rate = estimate_confidences(odds)[[0, -1]]
    assert at_low_rate < 0.3
    assert at_high_rate > 0.9
