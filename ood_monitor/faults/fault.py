"""What every injected fault offers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from ood_monitor.sensors.frames import Picture, Sweep

SEVERITIES = (1, 2, 3)

FrameT = TypeVar("FrameT", Picture, Sweep)


@dataclass(frozen=True)
class Episode:
    """One occurrence of a fault, seen at one moment."""

    severity: int
    seed: int
    time_s: float = 0.0

    def steady_rng(self) -> np.random.Generator:
        """For what stays put while the fault lasts, such as where the mud sits."""
        return np.random.default_rng([self.seed, 0])

    def frame_rng(self) -> np.random.Generator:
        """For what is new in every frame, such as noise."""
        return np.random.default_rng([self.seed, 1, round(self.time_s * 1e6)])


@dataclass(frozen=True)
class Faulted(Generic[FrameT]):
    """A faulted frame and, for a local fault, the ground truth of where it is."""

    frame: FrameT
    mask: NDArray[np.bool_] | None = None
    """Camera: H×W, true where the picture is affected."""
    sector_deg: tuple[float, float] | None = None
    """LiDAR: the azimuths, anticlockwise from the sensor's x axis, from and to which it reaches."""


@dataclass(frozen=True)
class Fault(Generic[FrameT]):
    """A kind of fault. Several kinds may share the `cause` that a verdict reports."""

    name: str
    cause: str
    apply: Callable[[FrameT, Episode], Faulted[FrameT]]
