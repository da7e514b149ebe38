import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ood_monitor.stats.delong import delong_p_values, error_terms, place
from ood_monitor.stats.metrics import auroc

SCORE = st.sampled_from([0.0, 1.0, 2.0, np.inf]) | st.floats(-3, 3)
PAIRED = st.lists(st.tuples(SCORE, SCORE), min_size=2, max_size=25).map(np.array)


def every_pair(nominal, shifted):
    return (shifted[:, None] > nominal) + 0.5 * (shifted[:, None] == nominal)


@given(PAIRED, PAIRED)
def test_the_variance_of_a_difference_agrees_with_brute_force(nominal, shifted):
    pairs = np.array([every_pair(nominal[:, i], shifted[:, i]) for i in (0, 1)])
    covariance = np.cov(pairs.mean(axis=1)) / len(nominal)
    covariance += np.cov(pairs.mean(axis=2)) / len(shifted)
    first, second = (place(nominal[:, i], [shifted[:, i]]) for i in (0, 1))
    terms = error_terms(first) - error_terms(second)
    assert terms @ terms == pytest.approx([1, -1] @ covariance @ [1, -1], abs=1e-12)
    assert first[0].auroc == pytest.approx(pairs[0].mean())
    assert first[0].auroc == pytest.approx(auroc(nominal[:, 0], shifted[:, 0]))


def test_the_variance_of_a_mean_over_shifts_allows_for_their_shared_nominal_frames():
    rng = np.random.default_rng(0)
    means, variances = [], []
    for _ in range(600):
        placed = place(rng.normal(size=40), [rng.normal(m, size=80) for m in (0.5, 1.0, 1.5)])
        means.append(np.mean([p.auroc for p in placed]))
        variances.append((error_terms(placed) ** 2).sum())
    assert np.mean(variances) == pytest.approx(np.var(means), rel=0.15)


def test_p_values_are_one_sided_and_equal_scores_are_no_find():
    p = delong_p_values(np.array([0.01645, -0.01645, 0.0]), np.array([0.01, 0.01, 0.0]))
    assert p == pytest.approx([0.05, 0.95, 0.5], abs=1e-4)
