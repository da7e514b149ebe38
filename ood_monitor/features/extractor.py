"""What the feature stage of every sensor kind offers."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ood_monitor.sensors.frames import Frame

Features = dict[str, NDArray[np.float32]]
"""By name, such as `resnet50.layer2`: a vector for one frame, or a matrix with a row per frame."""


class Extractor(Protocol):
    """Turns one sensor's frames into features."""

    def extract(self, frame: Frame) -> Features:
        """Thread-safe and repeatable. Raises InvalidFrameError for a frame it cannot describe."""
