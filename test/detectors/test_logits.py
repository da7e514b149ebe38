import numpy as np
import pytest

from ood_monitor.detectors.detector import TrainingSet
from ood_monitor.detectors.logits import Energy, Gen, MaxLogit, Msp
from ood_monitor.errors import CalibrationError

each_score = pytest.mark.parametrize("kind", [Msp, Energy, MaxLogit, Gen])


@each_score
def test_less_confidence_scores_higher_even_where_float32_saturates(kind):
    logits = np.array([[1e4, 0, 0], [25, 0, 0], [20, 0, 0], [1, 0, 0], [0, 0, 0]], np.float32)
    assert (np.diff(kind(features=["z"]).score({}, {"z": logits})) > 0).all()


@each_score
def test_one_column_is_not_a_classifier(kind):
    with pytest.raises(CalibrationError, match="two classes"):
        kind(features=["z"]).fit(TrainingSet({"z": np.ones((5, 1), np.float32)}))
