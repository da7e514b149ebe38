import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr

from ood_monitor.stats.multiplicity import holm, max_t


def test_holm_on_a_worked_example():
    assert holm(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])


@given(st.lists(st.floats(0, 1), min_size=1, max_size=20).map(np.array))
def test_holm_keeps_the_order_and_lies_between_no_correction_and_bonferroni(p):
    adjusted = holm(p)
    assert (p <= adjusted).all()
    assert (adjusted <= np.minimum(1, p * len(p))).all()
    assert (np.diff(adjusted[np.argsort(p)]) >= 0).all()


def test_max_t_is_sidaks_step_down_for_independent_statistics():
    statistics = np.array([2.0, 2.5, 0.0])
    draws = np.random.default_rng(0).normal(size=(3, 100_000))
    assert max_t(statistics, draws) == pytest.approx(1 - ndtr(statistics) ** [2, 3, 1], rel=0.06)


def test_max_t_charges_nothing_for_copies():
    draws = np.random.default_rng(0).normal(size=(1, 2000))
    assert (max_t(np.full(9, 2.0), draws.repeat(9, axis=0)) == max_t(np.array([2.0]), draws)).all()
