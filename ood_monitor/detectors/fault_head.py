"""A classifier of injected faults, trained on the user's own frames."""

import warnings
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ood_monitor.detectors.detector import UNFAMILIAR, MissingInputError, TrainingSet
from ood_monitor.detectors.vectors import (
    Matrix,
    VectorDetector,
    in_blocks,
    log_sum_exp,
    standardisation,
)
from ood_monitor.features.extractor import Features
from ood_monitor.schema import Arrays, Floats

_MAX_ITERATIONS = 200


class FaultHead(VectorDetector):
    """log Σ_f exp(z_f), the log-odds of any fault against nominal, where z_f is the log-odds of
    fault kind f in a multinomial logistic regression on standardised features.

    It minimises the weighted mean cross-entropy plus `l2` · ‖W‖² / 2. Nominal rows carry half the
    weight and the kinds share the rest equally, so the scale does not depend on any row count.
    """

    type: Literal["fault_head"] = "fault_head"
    l2: float = Field(0.01, gt=0)

    learns_from_faults: ClassVar[bool] = True

    def fit(self, training: TrainingSet) -> Arrays:
        faulted = training.faulted
        if faulted is None or len(faulted.faults) == 0:
            raise MissingInputError(
                "A fault head needs faulted copies of the fitting frames, and there are none. "
                "Configure faults for this sensor, or remove the detector."
            )
        nominal = self.fitting_rows(training.features)
        rows = np.concatenate([nominal, self.fitting_rows(faulted.features, min_rows=1)])
        _, first, kinds = np.unique(faulted.faults, return_index=True, return_inverse=True)
        classes = np.concatenate([np.zeros(len(nominal), np.int64), kinds + 1])

        mean, scale = standardisation(rows)
        centre = mean.astype(np.float32)
        rows -= centre
        rows /= scale.astype(np.float32)
        weight, bias = _fit_log_odds(rows, classes, self.l2)

        causes, cause_of_kind = np.unique(faulted.causes[first], return_inverse=True)
        return {
            "centre": centre,
            "weight": np.ascontiguousarray(weight / scale),
            "bias": bias,
            "cause_of_kind": cause_of_kind.astype(np.int64),
            "causes": np.frombuffer("\0".join(causes).encode(), np.uint8).copy(),
        }

    def score(self, fitted: Arrays, features: Features) -> Floats:
        return in_blocks(
            features,
            self.features,
            len(fitted["centre"]),
            lambda *parts: log_sum_exp(_log_odds(fitted, self.join(parts))),
        )

    def likely_causes(self, fitted: Arrays, features: Features) -> list[str]:
        """The cause whose kinds are likeliest together, where a fault is likelier than none."""
        names = [*fitted["causes"].tobytes().decode().split("\0"), UNFAMILIAR]
        membership = np.eye(len(names))[fitted["cause_of_kind"]]

        def choose(*parts: Matrix) -> Floats:
            log_odds = _log_odds(fitted, self.join(parts))
            any_fault = log_sum_exp(log_odds)
            shares = np.exp(log_odds - any_fault[:, None]) @ membership
            return np.where(any_fault > 0, shares.argmax(axis=1), len(names) - 1.0)

        chosen = in_blocks(features, self.features, len(fitted["centre"]), choose)
        return [names[int(index)] for index in chosen]


def _log_odds(fitted: Arrays, rows: Matrix) -> Floats:
    log_odds: Floats = (rows - fitted["centre"]) @ fitted["weight"].T + fitted["bias"]
    return log_odds


def _fit_log_odds(rows: Matrix, classes: NDArray[np.int64], l2: float) -> tuple[Floats, Floats]:
    """The weight and bias of each other class's log-odds against class 0."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    counts = np.bincount(classes)
    shares = np.full(len(counts), 0.5 / (len(counts) - 1))
    shares[0] = 0.5
    model = LogisticRegression(C=1 / l2, max_iter=_MAX_ITERATIONS)
    with warnings.catch_warnings():
        # A head stopped early is still a fixed score, and is calibrated like any other.
        warnings.simplefilter("ignore", ConvergenceWarning)
        model.fit(rows, classes, sample_weight=(shares / counts)[classes])
    weight, bias = model.coef_.astype(np.float64), model.intercept_.astype(np.float64)
    if len(counts) == 2:
        return weight, bias
    return weight[1:] - weight[0], bias[1:] - bias[0]
