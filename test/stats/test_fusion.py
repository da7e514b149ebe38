from typing import get_args

import numpy as np
import pytest
from scipy import stats

from ood_monitor.stats.fusion import FusionMethod, fuse
from ood_monitor.stats.null import EmpiricalNull

every_method = pytest.mark.parametrize("method", get_args(FusionMethod))


def dependent_scores(seed, frames):
    rng = np.random.default_rng(seed)
    return (rng.normal(size=(frames, 3)) + 2 * rng.normal(size=(frames, 1))) * [1, 10, 100]


NOMINAL = dependent_scores(0, 5000)
NULLS = [EmpiricalNull.fit(column) for column in NOMINAL.T]
SCORES = dependent_scores(1, 50) / 2
P = np.column_stack([null.p_value(column) for null, column in zip(NULLS, SCORES.T, strict=True)])


def test_fisher_stouffer_and_minimum_agree_with_scipy():
    def scipy(method, **options):
        return [stats.combine_pvalues(row, method, **options).statistic for row in P]

    assert fuse("fisher", NULLS, SCORES) == pytest.approx(scipy("fisher"))
    assert np.exp(-fuse("min_p", NULLS, SCORES)) == pytest.approx(scipy("tippett"))
    weights = np.array([1.0, 2.0, 5.0])
    assert fuse("stouffer", NULLS, SCORES, weights) == pytest.approx(
        scipy("stouffer", weights=weights)
    )


def test_weighted_forms():
    z = (SCORES - NOMINAL.mean(axis=0)) / NOMINAL.std(axis=0)
    weights = np.array([0.5, 0.5, 2])
    assert fuse("z_mean", NULLS, SCORES, [1, 1, 4]) == pytest.approx(z @ weights / 3)
    assert fuse("fisher", NULLS, SCORES, [1, 1, 4]) == pytest.approx(-2 * np.log(P) @ weights)
    assert fuse("min_p", NULLS, SCORES, [1, 1, 4]) == pytest.approx(-np.log(P / weights).min(1))


@every_method
def test_weight_zero_drops_a_detector_whatever_it_says(method):
    scores = SCORES.copy()
    scores[:, 2] = np.nan
    assert (fuse(method, NULLS, scores, [1, 1, 0]) == fuse(method, NULLS[:2], SCORES[:, :2])).all()


@every_method
def test_far_scores_keep_their_order_even_if_other_detectors_see_nothing(method):
    fused = fuse(method, NULLS, [[far, -1e3, -1e4] for far in (20, 50, 1e3, 1e9, np.inf)])
    assert (np.diff(fused) > 0).all()


@every_method
def test_a_frame_scores_the_same_alone_as_in_a_batch(method):
    nulls, scores = NULLS * 4, np.tile(SCORES, 4)
    alone = [fuse(method, nulls, row[None])[0] for row in scores]
    assert fuse(method, nulls, scores).tolist() == alone


@every_method
def test_its_own_null_holds_alpha_under_dependence(method):
    threshold = EmpiricalNull.fit(fuse(method, NULLS, NOMINAL)).threshold(0.05)
    flagged = fuse(method, NULLS, dependent_scores(2, 20_000)) > threshold
    assert flagged.mean() == pytest.approx(0.05, abs=0.01)


@pytest.mark.parametrize("weights", [[0, 0, 0], [1, -1, 1], [1, np.nan, 1], [1, np.inf, 1], [1, 1]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match="weights"):
        fuse("fisher", NULLS, SCORES, weights)
