from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from support.detector_data import classified, fit_and_score

from ood_monitor.detectors.detector import TrainingSet
from ood_monitor.detectors.knn import Knn


@given(rows=st.integers(2, 200), k=st.integers(1, 30), offset=st.sampled_from([0, 1e4]))
def test_it_is_the_distance_to_the_kth_row_within_the_nearest_tenth(rows, k, offset):
    x = classified(rows).features["x"] + np.float32(offset)
    queries = classified(5, seed=1).features["x"] + np.float32(offset)
    rank = min(k, max(1, round(0.1 * rows)))
    scores = fit_and_score(Knn(features=["x"], k=k), TrainingSet({"x": x}), {"x": queries})
    np.testing.assert_allclose(scores, np.sort(cdist(queries, x))[:, rank - 1], rtol=1e-4)


def test_a_fitting_row_is_at_distance_zero():
    training = classified()
    assert not fit_and_score(Knn(features=["x"], k=1), training, training.features).any()


def test_the_bank_is_a_seeded_sample_of_all_rows():
    training = TrainingSet({"x": np.arange(1000, dtype=np.float32)[:, None]})
    detector = Knn(features=["x"], max_bank=100)
    bank = detector.fit(training)["bank"]
    assert len(np.unique(bank)) == 100
    assert np.ptp(bank) > 900
    assert not np.array_equal(bank, detector.fit(replace(training, seed=1))["bank"])


@pytest.mark.parametrize("rows", [400, 2000, 6000, 10_000])
def test_a_fold_scores_on_the_scale_of_the_full_fit(rows):
    detector, queries = Knn(features=["x"]), classified(300, 3, seed=1).features
    full = fit_and_score(detector, classified(rows, 3), queries)
    fold = fit_and_score(detector, replace(classified(rows // 2, 3), full_size=rows), queries)
    assert np.median(fold / full) == pytest.approx(1, abs=0.05)
