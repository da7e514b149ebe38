import numpy as np
import pytest
from scipy import stats
from statsmodels.tsa.stattools import acf

from ood_monitor.stats.dependence import (
    between_group_share,
    brown_correction,
    correlated_pairs,
    diagnose_fisher,
    lag_autocorrelation,
)


def test_brown_reproduces_the_papers_correction():
    scale, degrees = brown_correction([[1, 0.7, -0.028], [0.7, 1, 0.063], [-0.028, 0.063, 1]])
    assert (scale, degrees) == pytest.approx((1.460, 4.11), abs=0.005)


def test_brown_at_the_extremes():
    assert brown_correction(np.eye(3)) == (1, 6)
    assert brown_correction(np.ones((3, 3))) == pytest.approx((3, 2))


def test_dependent_detectors_fit_brown_and_not_the_plain_chi_square():
    rng = np.random.default_rng(0)
    z = rng.multivariate_normal([0, 0, 0], [[1, 0.9, 0], [0.9, 1, 0], [0, 0, 1]], 5000)
    found = diagnose_fisher("abc", stats.norm.sf(z))
    assert found.brown.ks_distance < 0.03 < 0.06 < found.independent.ks_distance
    assert found.brown.observed_quantiles[49] == pytest.approx(
        found.brown.reference_quantiles[49], rel=0.05
    )
    assert [pair.dependent for pair in found.pairs] == [True, False, False]


def test_pairs_agree_with_scipy_and_survive_a_constant_detector():
    a, noise = np.random.default_rng(0).normal(size=(2, 100))
    b = np.exp(a + noise).round()
    pair, constant, _ = correlated_pairs("abc", np.column_stack([a, b, np.ones(100)]))
    assert pair.pearson == pytest.approx(stats.pearsonr(a, b).statistic)
    assert pair.spearman == pytest.approx(stats.spearmanr(a, b).statistic)
    assert (constant.pearson, constant.spearman) == (0, 0)


def test_autocorrelation_agrees_with_statsmodels():
    walk = np.random.default_rng(0).normal(size=50).cumsum()
    assert [lag_autocorrelation([walk], lag) for lag in (1, 2)] == pytest.approx(
        acf(walk, nlags=2)[1:]
    )


@pytest.mark.parametrize("share", [0, 0.3, 0.8])
def test_the_share_of_variance_between_groups_is_recovered(share):
    rng = np.random.default_rng(0)
    groups = [
        rng.normal(0, share**0.5) + rng.normal(0, (1 - share) ** 0.5, rng.integers(2, 12))
        for _ in range(2000)
    ]
    assert between_group_share(groups) == pytest.approx(share, abs=0.03)


@pytest.mark.parametrize("measure", [lag_autocorrelation, between_group_share])
@pytest.mark.parametrize("series", [[[0.1, 0.1], [0.1, 0.1]], [[0.1], [0.2]]])
def test_what_cannot_be_measured_is_none(measure, series):
    assert measure(series) is None
