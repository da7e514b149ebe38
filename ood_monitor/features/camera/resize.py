"""Antialiased resizing of one picture to the sizes that its sources ask for."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ood_monitor.features.camera.geometry import Size


class Pyramid:
    """Shrinks by bilinear steps of at most a half, so that no pixel is skipped.

    This is as smooth as area averaging and far quicker. Sizes share the steps they have in common.
    """

    def __init__(self, pixels: NDArray[Any], white_level: int) -> None:
        self.pixels = pixels
        self.white_level = white_level
        self._steps: dict[tuple[Size, ...], NDArray[Any]] = {}

    def at(self, size: Size) -> NDArray[np.float32]:
        """The whole picture as height × width × RGB, from 0 to 1."""
        pixels = self.pixels
        route: tuple[Size, ...] = ()
        while (pixels.shape[1], pixels.shape[0]) != size:
            height, width = pixels.shape[:2]
            step = max(size[0], (width + 1) // 2), max(size[1], (height + 1) // 2)
            route += (step,)
            if route not in self._steps:
                self._steps[route] = cv2.resize(pixels, step, interpolation=cv2.INTER_LINEAR)
            pixels = self._steps[route]
        scaled: NDArray[np.float32] = np.divide(pixels, self.white_level, dtype=np.float32)
        return scaled
