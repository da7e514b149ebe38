"""Scores over time: all that thresholds and certificates need to know of a drive."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ood_monitor.schema import Floats
from ood_monitor.stats.alarm import FlagStream


@dataclass(frozen=True, eq=False)
class Trace:
    """One sensor over one unit: a drive, perhaps of several recordings end to end, or a block."""

    unit: str
    """The same for every sensor that was recorded on it."""
    strata: Mapping[str, str]
    stamps_ns: NDArray[np.int64]
    """0 where a frame has none."""
    scores: Floats
    """+inf for an invalid frame."""
    drive: str = ""
    """The drive that a block was cut from."""
    unscored: int | None = None
    """Set where the scores are of objects: how many more boxes held too few points."""

    def __post_init__(self) -> None:
        if not len(self.scores) == len(self.stamps_ns) > 0:
            raise ValueError(f"the trace of {self.unit} needs frames, each with a stamp and score")

    @property
    def invalid(self) -> NDArray[np.bool_]:
        return ~np.isfinite(self.scores)

    def flagged(self, threshold: float) -> NDArray[np.bool_]:
        # As a Python float, the threshold would be rounded to the scores' precision.
        return (self.scores.astype(np.float64, copy=False) > threshold) | self.invalid

    def stream(self, threshold: float) -> FlagStream:
        return FlagStream(
            self.stamps_ns.tolist(), self.flagged(threshold).tolist(), self.invalid.tolist()
        )
