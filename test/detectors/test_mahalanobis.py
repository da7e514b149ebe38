from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp
from sklearn.covariance import ShrunkCovariance
from support.detector_data import classified, fit_and_score

from ood_monitor.detectors.detector import MissingInputError, TrainingSet
from ood_monitor.detectors.mahalanobis import Mahalanobis
from ood_monitor.errors import CalibrationError


def textbook_distances(x, labels, queries, shrinkage):
    x = x.astype(np.float64)
    means = np.stack([x[labels == c].mean(axis=0) for c in range(labels.max() + 1)])
    covariance = np.atleast_2d(np.cov((x - means[labels]).T, bias=True))
    covariance += shrinkage * np.diag(covariance).mean() * np.eye(x.shape[1])
    offsets = queries[:, None] - means
    return (offsets @ np.linalg.inv(covariance) * offsets).sum(axis=2)


@given(
    rows=st.integers(8, 80),
    width=st.integers(1, 80),
    shrinkage=st.sampled_from([1e-3, 0.1, 10]),
    scale=st.sampled_from([1e-6, 1, 1e6]),
)
def test_every_form_matches_its_formula_at_any_shape_and_scale(rows, width, shrinkage, scale):
    training = classified(rows, width)
    x = (training.features["x"] + 20) * np.float32(scale)
    queries = (classified(6, width, seed=1).features["x"] + 20) * np.float32(scale)
    by_class = textbook_distances(x, training.labels, queries, shrinkage)
    overall = textbook_distances(x, training.labels * 0, queries, shrinkage)[:, 0]
    expected = {
        "unlabelled": overall,
        "class_conditional": by_class.min(axis=1),
        "relative": by_class.min(axis=1) - overall,
        "gem": -logsumexp(-by_class / 2, axis=1),
    }
    for form, values in expected.items():
        detector = Mahalanobis(features=["x"], form=form, shrinkage=shrinkage)
        scores = fit_and_score(detector, TrainingSet({"x": x}, training.labels), {"x": queries})
        np.testing.assert_allclose(scores, values, rtol=1e-4, atol=1e-4 * overall.max())


def test_it_is_scikit_learns_shrunk_covariance_up_to_a_factor():
    training, queries = classified(30, 100), classified(10, 100, seed=1).features
    reference = ShrunkCovariance(shrinkage=0.2).fit(training.features["x"].astype(float))
    scores = fit_and_score(Mahalanobis(features=["x"], shrinkage=0.25), training, queries)
    np.testing.assert_allclose(scores, 0.8 * reference.mahalanobis(queries["x"]), rtol=1e-4)


def test_few_rows_store_no_square_matrix():
    fitted = Mahalanobis(features=["x"]).fit(classified(20, 400))
    assert max(array.size for array in fitted.values()) == 20 * 400


def test_a_thin_manifold_does_not_cancel_in_float32():
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(60, 3)) @ rng.normal(size=(3, 300))).astype(np.float32)
    detector = Mahalanobis(features=["x"], shrinkage=1e-5)
    scores = fit_and_score(detector, TrainingSet({"x": x[:50]}), {"x": x[50:]})
    expected = textbook_distances(x[:50], np.zeros(50, int), x[50:], 1e-5)[:, 0]
    np.testing.assert_allclose(scores, expected, rtol=0.01)


def test_predicted_classes_stand_in_for_absent_labels():
    labelled = classified()
    unlabelled = replace(labelled, labels=None)
    detector = Mahalanobis(features=["x"], form="gem")
    with pytest.raises(MissingInputError, match="needs class labels"):
        detector.fit(unlabelled)
    np.testing.assert_equal(
        Mahalanobis(features=["x"], form="gem", labels_from="z").fit(unlabelled),
        detector.fit(replace(labelled, labels=labelled.features["z"].argmax(axis=1) * 7 - 3)),
    )


def test_classes_of_one_row_are_refused():
    with pytest.raises(CalibrationError, match="no covariance"):
        Mahalanobis(features=["x"], form="class_conditional").fit(classified(4))
