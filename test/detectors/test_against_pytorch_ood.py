"""pytorch-ood sums its covariances without dividing by n, and averages where GEN sums."""

import numpy as np
import pytest
import torch
from pytorch_ood import detector as reference
from support.detector_data import classified, fit_and_score

from ood_monitor.detectors.knn import Knn
from ood_monitor.detectors.last_layer import Vim
from ood_monitor.detectors.logits import Energy, Gen, MaxLogit, Msp
from ood_monitor.detectors.mahalanobis import Mahalanobis

ROWS = 600
QUERIES = classified(40, seed=1).features


def their_scores(theirs, training, queries, prepare=lambda x: x):
    theirs.fit_features(
        prepare(torch.tensor(training.features["x"])), torch.tensor(training.labels)
    )
    return theirs.predict_features(prepare(torch.tensor(queries["x"]))).numpy()


@pytest.mark.parametrize(
    ("ours", "theirs", "factor"),
    [
        (Msp(features=["z"]), reference.MaxSoftmax(None), 1),
        (Energy(features=["z"]), reference.EnergyBased(None), 1),
        (MaxLogit(features=["z"]), reference.MaxLogit(None), 1),
        (Gen(features=["z"]), reference.GEN(None), 4),
        (Gen(features=["z"], gamma=0.5, top_classes=2), reference.GEN(None, 0.5, 2), 2),
    ],
)
def test_logit_scores(ours, theirs, factor):
    expected = factor * theirs.predict_logits(torch.tensor(QUERIES["z"])).detach().numpy()
    np.testing.assert_allclose(ours.score({}, QUERIES), expected, rtol=1e-4)


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize(
    ("form", "theirs", "factor"),
    [("class_conditional", reference.Mahalanobis, 2 * ROWS), ("relative", reference.RMD, ROWS)],
)
def test_mahalanobis(form, theirs, factor, normalize):
    training = classified(ROWS)
    prepare = torch.nn.functional.normalize if normalize else torch.clone
    ours = Mahalanobis(features=["x"], form=form, normalize=normalize, shrinkage=1e-8)
    expected = factor * their_scores(theirs(None), training, QUERIES, prepare)
    np.testing.assert_allclose(fit_and_score(ours, training, QUERIES), expected, atol=2e-3)


@pytest.mark.parametrize("normalize", [False, True])
def test_knn(normalize):
    training = classified(ROWS)
    expected = their_scores(reference.KNN(None, normalize=normalize), training, QUERIES)
    scores = fit_and_score(Knn(features=["x"], normalize=normalize), training, QUERIES)
    np.testing.assert_allclose(scores, expected, rtol=1e-5)


@pytest.mark.parametrize("rows", [ROWS, 30])
def test_vim(rows):
    training, queries = classified(rows, 40), classified(20, 40, seed=1).features
    theirs = reference.ViM(None, 6, *map(torch.tensor, training.last_layers["z"]))
    scores = fit_and_score(Vim(features=["x", "z"], dimensions=6), training, queries)
    np.testing.assert_allclose(scores, their_scores(theirs, training, queries), atol=1e-3)
