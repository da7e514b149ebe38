import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve
from support.audit_simulation import coverage

from ood_monitor.stats.bootstrap import Scored, paired_p_values, separation
from ood_monitor.stats.bounds import bound_floor
from ood_monitor.stats.delong import error_terms, place

SCORES = st.lists(st.sampled_from([0.0, 1.0, np.inf]) | st.floats(-3, 3), min_size=4, max_size=40)


def width(interval):
    return interval.high - interval.low


@given(SCORES.map(np.array), SCORES.map(np.array), st.booleans())
def test_values_agree_with_scikit_learn_and_lie_in_their_intervals(nominal, shifted, by_drive):
    sides = (Scored(s, np.arange(len(s)) % 3 if by_drive else None) for s in (nominal, shifted))
    found = separation(*sides, 1.0, rounds=50)
    labels = np.repeat([0, 1], [len(nominal), len(shifted)])
    scores = np.minimum(np.append(nominal, shifted), 9)
    false, true, _ = roc_curve(labels, scores, drop_intermediate=False)
    assert found.auroc.value == pytest.approx(roc_auc_score(labels, scores))
    assert found.aupr.value == pytest.approx(average_precision_score(labels, scores))
    assert found.fpr95.value == pytest.approx(false[true >= 0.95][0])
    assert found.caught.value == np.mean(shifted > 1)
    assert found.false_alarms.value == np.mean(nominal > 1)
    assert all(0 <= i.low <= i.value <= i.high <= 1 + 1e-12 for _, i in found)


@pytest.mark.parametrize("decimals", [0, 9])
def test_many_stills_get_the_textbook_intervals(decimals):
    rng = np.random.default_rng(0)
    nominal, shifted = (rng.normal(mean, size=75_000).round(decimals) for mean in (0, 1.5))
    shifted[:3000] = np.inf
    found = separation(Scored(nominal), Scored(shifted), 1.0)
    error = np.linalg.norm(error_terms(place(nominal, [shifted])))
    assert width(found.auroc) == pytest.approx(2 * 1.96 * error, rel=0.1)
    exact = binomtest(int((shifted > 1).sum()), len(shifted)).proportion_ci()
    assert width(found.caught) == pytest.approx(width(exact), rel=0.1)


@pytest.mark.parametrize("drives", [10, None])
def test_intervals_cover_the_truth(drives):
    assert min(coverage(drives, runs=80, rounds=150).values()) >= 0.86


def test_spotless_drives_do_not_prove_that_there_are_no_false_alarms():
    ids = np.repeat(np.arange(10), 50)
    found = separation(Scored(np.zeros(500), ids), Scored(np.ones(500), ids), 0.5, rounds=20_000)
    assert found.false_alarms.high == pytest.approx(bound_floor(10, 0.025), rel=0.05)
    assert found.caught.low == pytest.approx(1 - bound_floor(10, 0.025), rel=0.05)


def test_one_drive_gives_no_interval_but_spares_the_other_side():
    scores = np.random.default_rng(0).normal(size=100)
    found = separation(Scored(scores, np.arange(100) % 5), Scored(scores, np.full(100, 9)), 0.0)
    assert [name for name, i in found if i.low is not None] == ["false_alarms"]


def test_copies_of_a_drive_are_resampled_with_it():
    rng = np.random.default_rng(0)
    ids = np.repeat(np.arange(20), 30)
    scores = rng.normal(size=20)[ids] + rng.normal(0, 0.2, len(ids))
    together, apart = (
        separation(Scored(scores, ids), Scored(scores + 0.3, other), None)
        for other in (ids, ids + 100)
    )
    assert width(together.auroc) < width(apart.auroc) / 3
    assert together.caught is together.false_alarms is None


def test_the_seed_decides_the_result():
    side = Scored(np.arange(50.0), np.arange(50) % 7)
    assert separation(side, side, 9.0) == separation(side, side, 9.0)
    assert separation(side, side, 9.0) != separation(side, side, 9.0, seed=1)


def test_bad_input_is_refused():
    side = Scored(np.ones(3))
    with pytest.raises(ValueError, match="as many drive ids"):
        Scored(np.ones(3), np.arange(2))
    with pytest.raises(ValueError, match="NaN"):
        separation(side, Scored(np.array([np.nan])), None)
    with pytest.raises(ValueError, match="confidence"):
        separation(side, side, None, confidence=95)


@pytest.mark.parametrize("drives", [3, 6])
def test_unanimous_drives_give_the_sign_tests_p_value(drives):
    p = paired_p_values(np.array([0.1]), np.zeros((1, drives)), np.ones(drives), rounds=20_000)
    assert p[0] == pytest.approx(2.0**-drives, rel=0.15)


def test_the_best_of_many_null_gains_is_a_find_one_time_in_twenty():
    rng, finds = np.random.default_rng(0), []
    for run in range(600):
        by_drive = rng.normal(size=(30, 12)) + rng.normal(size=12)
        gains = by_drive.mean(axis=1)
        terms = (by_drive - gains[:, None]) / 12
        finds.append(paired_p_values(gains, terms, np.ones(12), rounds=199, seed=run).min() <= 0.05)
    assert 0.03 <= np.mean(finds) <= 0.07
