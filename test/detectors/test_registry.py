"""What holds for every detector."""

import subprocess
import sys
import tracemalloc
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
import safetensors.numpy
from pydantic import TypeAdapter, ValidationError
from support import detector_data

from ood_monitor.detectors import vectors
from ood_monitor.detectors.detector import MissingInputError
from ood_monitor.detectors.registry import AnyDetector
from ood_monitor.errors import CalibrationError

ADAPTER = TypeAdapter(AnyDetector)
SETTINGS = [
    {"type": "mahalanobis", "features": ["x", "z"], "normalize": True},
    {"type": "mahalanobis", "features": ["x"], "form": "class_conditional", "standardize": True},
    {"type": "mahalanobis", "features": ["x"], "form": "relative"},
    {"type": "mahalanobis", "features": ["x"], "form": "gem", "labels_from": "z"},
    {"type": "knn", "features": ["x"], "max_bank": 30},
    {"type": "fault_head", "features": ["x"]},
    *({"type": name, "features": ["z"]} for name in ("msp", "energy", "mls", "gen")),
    *({"type": name, "features": ["x", "z"]} for name in ("vim", "mc_dropout")),
    {"type": "classifier", "features": ["x"]},
    {"type": "point_encoder", "steps": 10},
]


def classified(*arguments, **options):
    training = detector_data.classified(*arguments, **options)
    points = training.features["x"][:, :12].copy()
    return replace(training, features=training.features | {"points": points})


QUERIES = classified(20, 100, seed=1).features


@pytest.fixture(params=SETTINGS, ids=lambda settings: settings.get("form", settings["type"]))
def detector(request):
    return ADAPTER.validate_python(request.param)


@pytest.fixture(params=[40, 200], ids=["few rows", "many rows"])
def training(request):
    return classified(request.param, 100)


def test_every_registered_detector_is_tested_here():
    registered = set(get_args(get_args(AnyDetector)[0]))
    assert {type(ADAPTER.validate_python(settings)) for settings in SETTINGS} == registered


def test_settings_and_fitted_arrays_survive_storage(detector, training):
    fitted = detector.fit(training)
    assert all(array.flags.c_contiguous for array in fitted.values())
    stored = safetensors.numpy.load(safetensors.numpy.save(fitted))
    loaded = ADAPTER.validate_json(detector.model_dump_json())
    np.testing.assert_array_equal(loaded.score(stored, QUERIES), detector.score(fitted, QUERIES))
    assert loaded.likely_causes(stored, QUERIES) == detector.likely_causes(fitted, QUERIES)


def test_fitting_is_repeatable_and_changes_no_input(detector, training):
    for array in (*training.features.values(), *training.faulted.features.values()):
        array.flags.writeable = False
    fitted = detector.fit(training)
    np.testing.assert_equal(detector.fit(training), fitted)
    assert np.isfinite(detector.score(fitted, training.features)).all()


def test_a_frame_scores_the_same_alone_and_in_blocks(detector, training, monkeypatch):
    fitted = detector.fit(training)
    alone = [detector.score(fitted, {n: v[i] for n, v in QUERIES.items()}) for i in range(20)]
    monkeypatch.setattr(vectors, "BLOCK_NUMBERS", 700)
    together = detector.score(fitted, QUERIES)
    np.testing.assert_allclose(np.concatenate(alone), together, rtol=1e-3, atol=1e-6)
    assert detector.score(fitted, {n: v[:0] for n, v in QUERIES.items()}).shape == (0,)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("broken", [np.nan, np.inf])
def test_a_broken_row_never_scores_as_usual(detector, training, broken):
    queries = {name: values.copy() for name, values in QUERIES.items()}
    for values in queries.values():
        values[3, 0] = broken
    scores = detector.score(detector.fit(training), queries)
    assert not scores[3] < np.inf
    assert np.isfinite(np.delete(scores, 3)).all()


def test_memory_stays_bounded_for_many_rows(detector, monkeypatch):
    fitted = detector.fit(classified(200, 100))
    many = {name: np.tile(values, (250, 1)) for name, values in QUERIES.items()}
    monkeypatch.setattr(vectors, "BLOCK_NUMBERS", 10_000)
    tracemalloc.start()
    detector.score(fitted, many)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < many["x"].nbytes / 2


def test_an_absent_feature_is_named_beside_those_present(detector, training):
    with pytest.raises(MissingInputError, match=r"no feature '(x|z|points)'.*has: other"):
        detector.fit(replace(training, features={"other": training.features["x"]}))


def test_fitting_refuses_non_finite_features(detector, training):
    for values in training.features.values():
        values[5, 1] = np.nan
    with pytest.raises(CalibrationError, match="NaN"):
        detector.fit(training)


@pytest.mark.parametrize(
    "settings",
    [
        {"type": "unknown", "features": ["x"]},
        {"type": "knn", "features": []},
        {"type": "knn", "features": ["x"], "k": 0},
        {"type": "mahalanobis", "features": ["x"], "shrinkage": 0},
        {"type": "mahalanobis", "features": ["x"], "labels_from": "z"},
        {"type": "msp", "features": ["x", "z"]},
        {"type": "vim", "features": ["x"]},
    ],
)
def test_wrong_settings_are_refused(settings):
    with pytest.raises(ValidationError):
        ADAPTER.validate_python(settings)


def test_importing_loads_no_heavy_library():
    code = "import sys, ood_monitor.detectors.registry; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "sklearn", "scipy"} & set(loaded)
