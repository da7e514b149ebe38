from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from support.detector_data import classified, fit_and_score

from ood_monitor.detectors.detector import MissingInputError, TrainingSet
from ood_monitor.detectors.last_layer import McDropout, Vim
from ood_monitor.errors import CalibrationError

DROPOUT = McDropout(features=["x", "z"])
QUERIES = classified(8, seed=1).features


def test_dropout_variance_converges_to_the_exact_sum_over_all_masks():
    training = classified()
    weight, bias = training.last_layers["z"]
    masks = (np.arange(2**12)[:, None] >> np.arange(12)) & 1
    chance = np.where(masks, 0.9, 0.1).prod(axis=1)
    msp = softmax((QUERIES["x"][:, None] * masks / 0.9) @ weight.T + bias, axis=2).max(axis=2)
    detector = McDropout(features=["x", "z"], masks=1000)
    runs = [fit_and_score(detector, replace(training, seed=s), QUERIES) for s in range(20)]
    exact = msp**2 @ chance - (msp @ chance) ** 2
    np.testing.assert_allclose(np.mean(runs, axis=0), exact, rtol=0.1)


def test_an_unexposed_layer_is_recovered_from_enough_rows():
    training = classified()
    recovered = DROPOUT.last_layer(replace(training, last_layers={}))
    for found, true in zip(recovered, training.last_layers["z"], strict=True):
        np.testing.assert_allclose(found, true, atol=1e-5)


@pytest.mark.parametrize(
    ("rows", "dead_inputs", "decimals"), [(13, 0, 7), (300, 1, 7), (300, 0, 2)]
)
def test_an_undetermined_layer_is_not_guessed(rows, dead_inputs, decimals):
    x = classified(rows).features["x"]
    x[:, :dead_inputs] = 0
    training = TrainingSet({"x": x, "z": np.round(x[:, :4] + 1, decimals)})
    with pytest.raises(MissingInputError, match="do not determine it"):
        DROPOUT.fit(training)


@pytest.mark.parametrize("exposed", [True, False])
@pytest.mark.parametrize("width", [12, 9])
def test_features_that_did_not_make_the_logits_are_refused(exposed, width):
    training = classified() if exposed else replace(classified(), last_layers={})
    training.features["x"] = classified(width=width, seed=5).features["x"]
    with pytest.raises(CalibrationError, match="not a linear layer's output"):
        DROPOUT.fit(training)


def test_vim_keeps_a_residual_with_fewer_rows_than_dimensions():
    detector, usual = Vim(features=["x", "z"]), classified(50, 100, seed=1).features
    fitted = detector.fit(classified(20, 100))
    noise = np.random.default_rng(0).normal(size=(50, 100)).astype(np.float32)
    unusual = usual | {"x": usual["x"] + 3 * noise}
    assert detector.score(fitted, unusual).min() > detector.score(fitted, usual).max()
