import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file
from support.object_scenes import SIZES, surface

from ood_monitor.detectors.classifier import Classifier
from ood_monitor.detectors.detector import MissingInputError, TrainingSet
from ood_monitor.detectors.point_encoder import PointEncoder, common_classes
from ood_monitor.features.objects.cropping import Crop
from ood_monitor.features.objects.descriptors import describe_object
from ood_monitor.stats.metrics import auroc

ENCODER = PointEncoder(steps=60)
KNOWN = [SIZES["car"], SIZES["person"]] * 40
LABELS = np.array([3, 8] * 40)


def described(sizes, seed):
    rng = np.random.default_rng(seed)
    rows = [describe_object(Crop(surface(s * rng.normal(1, 0.04, 3), rng))) for s in sizes]
    return {name: np.stack([row[name] for row in rows]) for name in rows[0]}


@pytest.mark.parametrize("labels", [LABELS, None])
def test_the_encoder_finds_unknown_shapes_with_or_without_labels(labels):
    fitted = ENCODER.fit(TrainingSet(described(KNOWN, 0), labels))
    unknown = described([SIZES["tram"], (1.8, 1.8, 0.7)] * 10, 2)
    assert auroc(ENCODER.score(fitted, described(KNOWN, 1)), ENCODER.score(fitted, unknown)) > 0.99


def test_the_encoder_is_repeatable_and_scores_without_torch(tmp_path):
    features = described(KNOWN, 0)
    fitted, again = (ENCODER.fit(TrainingSet(features, LABELS)) for _ in range(2))
    assert all((fitted[name] == again[name]).all() for name in fitted)
    save_file(fitted | features, tmp_path / "arrays")
    script = (
        "import sys; from safetensors.numpy import load_file\n"
        "from ood_monitor.detectors.point_encoder import PointEncoder\n"
        "arrays = load_file(sys.argv[1])\n"
        "print(PointEncoder().score(arrays, arrays)[0]); assert 'torch' not in sys.modules"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "arrays"])
    assert float(printed) == pytest.approx(ENCODER.score(fitted, features)[0], rel=1e-3)


def test_rare_labels_count_as_one_class():
    assert common_classes(np.array([7] * 20 + [1, 2, 9]), 23).tolist() == [1] * 20 + [0] * 3


@pytest.mark.parametrize("classes", [2, 3])
def test_msp_is_scikit_learns_largest_probability(classes):
    from sklearn.neural_network import MLPClassifier

    rng = np.random.default_rng(0)
    labels = np.arange(120) % classes
    rows = (5 + 3 * rng.normal(labels[:, None], 1, (120, 4))).astype(np.float32)
    detector = Classifier(features=("x",))
    scores = detector.score(detector.fit(TrainingSet({"x": rows}, labels)), {"x": rows})
    standard = (rows - rows.mean(0, np.float64)) / rows.std(0, np.float64)
    model = MLPClassifier((64,), learning_rate_init=0.01, max_iter=60, random_state=0)
    with pytest.warns(UserWarning, match="Maximum iterations"):
        model.fit(standard, labels)
    np.testing.assert_allclose(scores, -model.predict_proba(standard).max(axis=1), atol=1e-6)


def test_a_classifier_needs_labels():
    with pytest.raises(MissingInputError, match="labels of two classes"):
        Classifier(features=("descriptor",)).fit(TrainingSet(described(KNOWN, 0)))
