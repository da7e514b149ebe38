"""What every detector offers."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ood_monitor.features.extractor import Features
from ood_monitor.schema import Arrays, Floats, Schema


@dataclass(frozen=True)
class FaultedCopies:
    """Features of fitting frames after a fault was injected, a row per copy."""

    features: Features
    faults: NDArray[np.str_]
    causes: NDArray[np.str_]
    severities: NDArray[np.int64]


@dataclass(frozen=True)
class TrainingSet:
    """All that a detector may learn from."""

    features: Features
    labels: NDArray[np.int64] | None = None
    faulted: FaultedCopies | None = None
    seed: int = 0


class Detector(Schema):
    """A detector's settings. What it learns is plain arrays, so a profile needs no pickle."""

    features: tuple[str, ...] = Field(min_length=1)

    @abstractmethod
    def fit(self, training: TrainingSet) -> Arrays:
        """Learn numeric arrays. Raises CalibrationError if something it needs is missing."""

    @abstractmethod
    def score(self, fitted: Arrays, features: Features) -> Floats:
        """A score for each row. Higher is more unusual."""
