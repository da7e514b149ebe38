import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ood_monitor.stats.null import MAX_KNOTS, EmpiricalNull

tied_scores = st.lists(st.integers(-10, 10).map(float), min_size=1, max_size=120)
PROBES = np.arange(-11, 11.5, 0.5)


@given(tied_scores)
def test_p_values_count_ties_as_at_least_as_unusual(scores):
    expected = [(1 + sum(s >= probe for s in scores)) / (len(scores) + 1) for probe in PROBES]
    assert EmpiricalNull.fit(scores).p_value(PROBES).tolist() == expected


def test_p_values_agree_with_scipy():
    scores, probes = np.random.default_rng(0).normal(size=(2, 200))
    expected = [
        stats.monte_carlo_test(
            [probe],
            lambda size: scores.reshape(size),
            np.mean,
            n_resamples=200,
            alternative="greater",
        ).pvalue
        for probe in probes[:20]
    ]
    assert EmpiricalNull.fit(scores).p_value(probes[:20]) == pytest.approx(expected)


@pytest.mark.parametrize(("n", "alpha"), [(1800, "0.05"), (19, "0.05"), (99, "0.1"), (500, "0.01")])
def test_threshold_is_the_conformal_quantile(n, alpha):
    scores = np.random.default_rng(n).normal(size=n)
    rank = math.ceil((n + 1) * (1 - Fraction(alpha)))
    assert EmpiricalNull.fit(scores).threshold(float(alpha)) == np.sort(scores)[rank - 1]


@given(tied_scores, st.floats(0.01, 0.99), st.integers(1, 7))
def test_threshold_and_p_value_give_the_same_verdict(scores, alpha, groups):
    null = EmpiricalNull.fit(scores, np.arange(len(scores)) ** 2 % groups)
    alpha = max(alpha, null.least_p_value)
    assert ((null.threshold(alpha) < PROBES) == (null.p_value(PROBES) <= alpha)).all()


def test_too_few_scores_for_alpha_are_refused():
    with pytest.raises(ValueError, match="at least 19 nominal scores, and there are 18"):
        EmpiricalNull.fit(np.arange(18)).threshold(0.05)


def test_a_long_drive_weighs_no_more_than_a_short_one():
    null = EmpiricalNull.fit([0.0] * 990 + [1.0] * 10, ["long"] * 990 + ["short"] * 10)
    assert null.p_value(1.0) == pytest.approx(501 / 1001)
    assert null.z([0.0, 1.0]) == pytest.approx([-1, 1])


@given(tied_scores)
def test_far_scores_keep_their_order(scores):
    null = EmpiricalNull.fit(scores)
    assert (np.diff(null.log_p([11, 12, 1e3, 1e12, np.inf])) < 0).all()
    assert null.log_p(scores) == pytest.approx(np.log(null.p_value(scores)))


def test_an_exponential_tail_is_continued_at_its_own_rate():
    null = EmpiricalNull.fit(np.random.default_rng(0).exponential(3, 20_000))
    assert null.log_p(100) - null.log_p(130) == pytest.approx(10, rel=0.05)


def test_a_large_null_is_stored_small_and_errs_towards_higher_p_values():
    scores = np.sort(np.random.default_rng(0).normal(size=300_000))
    null = EmpiricalNull.from_arrays(EmpiricalNull.fit(scores).arrays())
    exact = (1 + np.arange(len(scores), 0, -1)) / (len(scores) + 1)
    excess = null.p_value(scores) - exact
    assert len(null.knots) <= MAX_KNOTS
    assert 0 <= excess.min() <= excess.max() < 2e-4
    assert not excess[-10_000:].any()


def test_invalid_frames_are_no_part_of_the_null():
    assert EmpiricalNull.fit([1, np.inf, 2], ["a", "b", "c"]).p_value(3) == 1 / 3


@pytest.mark.parametrize("scores", [[], [np.inf], [1, np.nan], [1, -np.inf]])
def test_unusable_scores_are_refused(scores):
    with pytest.raises(ValueError, match="finite score"):
        EmpiricalNull.fit(scores)
