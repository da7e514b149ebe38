"""Scores of a classifier that calibration trains itself, where rows come with class labels."""

import warnings
from typing import Literal

import numpy as np

from ood_monitor.detectors.detector import MissingInputError, TrainingSet
from ood_monitor.detectors.logits import Energy, Msp
from ood_monitor.detectors.point_encoder import LEAST_OF_A_CLASS, common_classes
from ood_monitor.detectors.vectors import Matrix, VectorDetector, in_blocks, standardisation
from ood_monitor.features.extractor import Features
from ood_monitor.schema import Arrays, Floats

_HIDDEN = 64
_EPOCHS = 60
_RULES = {"msp": Msp(features=("logits",)), "energy": Energy(features=("logits",))}


class Classifier(VectorDetector):
    """MSP or Energy of a perceptron with one hidden layer, on standardised features."""

    type: Literal["classifier"] = "classifier"
    rule: Literal["msp", "energy"] = "msp"

    def fit(self, training: TrainingSet) -> Arrays:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier

        rows = self.fitting_rows(training.features)
        classes = common_classes(training.labels, len(rows))
        # A fold of a fit that was possible must be possible too, with whatever classes it has.
        if not classes.any() and training.full_size is None:
            raise MissingInputError(
                f"A classifier needs labels of two classes, with {LEAST_OF_A_CLASS} examples each."
            )
        centre, scale = standardisation(rows)
        model = MLPClassifier(
            (_HIDDEN,),
            learning_rate_init=0.01,
            max_iter=_EPOCHS,
            random_state=training.seed % 2**32,
        )
        # Folds fit in threads, where `catch_warnings` would undo each other's filters.
        warnings.filterwarnings(
            "ignore", category=ConvergenceWarning, module="sklearn.neural_network"
        )
        model.fit((rows - centre) / scale, classes)
        (hidden, weight), (hidden_bias, bias) = model.coefs_, model.intercepts_
        if len(bias) == 1:  # For two classes, scikit-learn keeps only the difference of the logits.
            weight, bias = weight * [-0.5, 0.5], bias * [-0.5, 0.5]
        return {
            "centre": centre,
            "hidden": hidden / scale[:, None],
            "hidden_bias": hidden_bias,
            "weight": weight,
            "bias": bias,
        }

    def score(self, fitted: Arrays, features: Features) -> Floats:
        def score_rows(*parts: Matrix) -> Floats:
            rows = self.join(parts) - fitted["centre"]
            hidden = np.maximum(rows @ fitted["hidden"] + fitted["hidden_bias"], 0)
            return _RULES[self.rule].from_logits(hidden @ fitted["weight"] + fitted["bias"])

        return in_blocks(features, self.features, _HIDDEN, score_rows)
