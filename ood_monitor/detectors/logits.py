"""Scores that read a classifier's logits and nothing else."""

from abc import abstractmethod
from typing import Literal

import numpy as np
from pydantic import Field

from ood_monitor.detectors.detector import Detector, MissingInputError, TrainingSet
from ood_monitor.detectors.vectors import in_blocks, log_sum_exp, require_features
from ood_monitor.errors import CalibrationError
from ood_monitor.features.extractor import Features
from ood_monitor.schema import Arrays, Floats


def require_logits(features: Features, name: str) -> None:
    if name not in features:
        raise MissingInputError(
            f"This score needs a classifier's logits, and there is no feature '{name}'. This "
            f"sensor has: {', '.join(sorted(features))}. `ood-monitor train` makes a classifier."
        )
    require_features(features, [name], min_rows=1)
    if features[name].shape[-1] < 2:
        raise CalibrationError(f"'{name}' has one column, and logits need two classes or more.")


def log_softmax(logits: Floats) -> Floats:
    return logits - log_sum_exp(logits)[:, None]


def max_softmax(logits: Floats) -> Floats:
    top: Floats = np.exp(logits.max(axis=1) - log_sum_exp(logits))
    return top


class LogitDetector(Detector):
    """A fixed function of the logits z, which `features` names."""

    features: tuple[str]

    def fit(self, training: TrainingSet) -> Arrays:
        require_logits(training.features, self.features[0])
        return {}

    def score(self, fitted: Arrays, features: Features) -> Floats:
        # In float32, every confident prediction would tie at a probability of 1.
        return in_blocks(
            features,
            self.features,
            features[self.features[0]].shape[-1],
            lambda logits: self.from_logits(logits.astype(np.float64)),
        )

    @abstractmethod
    def from_logits(self, logits: Floats) -> Floats:
        """A score for each row."""


class Msp(LogitDetector):
    """−max_c softmax(z)_c. Hendrycks and Gimpel, 2017, arXiv:1610.02136."""

    type: Literal["msp"] = "msp"

    def from_logits(self, logits: Floats) -> Floats:
        return -max_softmax(logits)


class Energy(LogitDetector):
    """−log Σ_c exp(z_c). Liu et al., 2020, arXiv:2010.03759."""

    type: Literal["energy"] = "energy"

    def from_logits(self, logits: Floats) -> Floats:
        return -log_sum_exp(logits)


class MaxLogit(LogitDetector):
    """−max_c z_c. Hendrycks et al., 2022, arXiv:1911.11132."""

    type: Literal["mls"] = "mls"

    def from_logits(self, logits: Floats) -> Floats:
        top: Floats = logits.max(axis=1)
        return -top


class Gen(LogitDetector):
    """Σ_c (p_c (1 − p_c))^γ over the `top_classes` largest probabilities p = softmax(z).

    The generalised entropy of Liu, Lochman and Zach, CVPR 2023.
    """

    type: Literal["gen"] = "gen"
    gamma: float = Field(0.1, gt=0, le=1)
    top_classes: int = Field(100, ge=1)

    def from_logits(self, logits: Floats) -> Floats:
        log_p = np.sort(log_softmax(logits), axis=1)[:, -self.top_classes :]
        entropy: Floats = ((np.exp(log_p) * -np.expm1(log_p)) ** self.gamma).sum(axis=1)
        return entropy
