import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from ood_monitor.stats.bounds import (
    bound_floor,
    clopper_pearson,
    hoeffding_margin,
    mean_bound,
    units_needed,
    useful_units,
)

some_shares = st.lists(st.floats(0, 1), min_size=1, max_size=60)
deltas = st.floats(1e-6, 0.3)


@pytest.mark.parametrize(
    ("frames", "claims", "percent"),
    [(16_200, 1, 0.96), (16_200, 3, 1.12), (241_346, 1, 0.25), (241_346, 4, 0.30)],
)
def test_the_papers_four_margins(frames, claims, percent):
    assert round(100 * hoeffding_margin(frames, 0.05, claims), 2) == percent


@pytest.mark.parametrize(("events", "trials"), [(0, 1), (0, 26), (3, 40), (810, 16_200), (9, 9)])
def test_clopper_pearson_agrees_with_scipy_and_statsmodels(events, trials):
    bound = clopper_pearson(events, trials, 0.05)
    assert bound == pytest.approx(proportion_confint(events, trials, 0.1, method="beta")[1])
    test = stats.binomtest(events, trials, alternative="less")
    assert bound == pytest.approx(test.proportion_ci(0.95).high)


def test_the_exact_margin_is_three_times_smaller_than_the_papers():
    assert hoeffding_margin(16_200, 0.05) >= 3 * (clopper_pearson(810, 16_200, 0.05) - 0.05)


def test_the_floor():
    assert bound_floor(26, 0.05) == pytest.approx(clopper_pearson(0, 26, 0.05))
    assert bound_floor(60, 0.05) == pytest.approx(0.0487, abs=1e-4)


@given(deltas)
def test_useful_units_are_the_fewest_with_a_floor_of_a_fifth(delta):
    units = useful_units(delta)
    assert bound_floor(units, delta) <= 0.2 < bound_floor(units - 1, delta)


@pytest.mark.parametrize("units", [1, 14, 40, 150])
@pytest.mark.parametrize(("low", "high"), [(0, 1), (0.04, 1), (0, 0.3)])
def test_the_exact_failure_rate_on_two_kinds_of_drive_is_at_most_delta(units, low, high):
    bad = np.arange(units + 1)
    bounds = np.array([mean_bound([high] * k + [low] * (units - k), 0.05) for k in bad])
    # The failure rate peaks where the mean has just passed a bound.
    chances = (bounds[bounds < high] - low) / (high - low)
    assert (stats.binom.cdf(bad[bounds < high], units, chances) <= 0.05).all()
    assert (np.diff(bounds) >= 0).all()


@given(some_shares, deltas)
def test_the_mean_bound_is_above_the_mean_and_the_floor_in_any_order(shares, delta):
    bound = mean_bound(shares, delta)
    assert max(np.mean(shares), bound_floor(len(shares), delta)) <= bound <= 1
    assert mean_bound(sorted(shares), delta) == bound
    assert mean_bound(shares, delta / 2) >= bound


def test_the_mean_bound_adapts_to_the_variance():
    steady, erratic = mean_bound([0.05] * 400, 0.05), mean_bound([1] * 20 + [0] * 380, 0.05)
    assert steady < 0.06 < 0.08 < erratic < 0.05 + hoeffding_margin(400, 0.05)


@pytest.mark.parametrize(("bound", "share"), [(0.05, 0), (0.2, 0), (0.05, 0.03)])
def test_units_needed_is_the_fewest_that_reach_the_bound(bound, share):
    units = units_needed(bound, 0.05, [share])
    assert mean_bound([share] * units, 0.05) <= bound < mean_bound([share] * (units - 1), 0.05)


def test_units_needed_for_the_exact_bound_and_for_a_hopeless_one():
    assert units_needed(0.05, 0.05, yes_or_no=True) == 59
    assert units_needed(0.05, 0.05, [0.06]) is None


@pytest.mark.parametrize(
    ("shares", "delta", "message"),
    [([], 0.05, "one unit"), ([1.1], 0.05, "shares"), ([np.nan], 0.05, "shares"), ([0], 1, "δ")],
)
def test_bad_input_is_refused(shares, delta, message):
    with pytest.raises(ValueError, match=message):
        mean_bound(shares, delta)
