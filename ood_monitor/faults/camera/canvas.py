"""The picture that a fault is painted on.

Whatever is smooth is worked out on a small grid, in floats from 0 to 1, and meets the full picture
in one integer multiply and add. Lengths are shares of the picture's size, sqrt(width × height).
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ood_monitor.faults.fault import Episode

Pixels = NDArray[Any]
Field = NDArray[Any]
Mask = NDArray[np.bool_]
Painted = tuple[Pixels, Mask | None]

GRID_SIZE = 256
MASKED_OPACITY = 0.2
LUMA = np.array([0.299, 0.587, 0.114])
_BIT_DEPTHS = (8, 10, 12, 14, 16)


def white_level(pixels: Pixels) -> int:
    """Full scale, at the smallest usual bit depth that holds every pixel."""
    if pixels.dtype == np.uint8:
        return 255
    brightest = int(pixels.max())
    return next((1 << bits) - 1 for bits in _BIT_DEPTHS if brightest < 1 << bits)


def size_of(image: Field) -> float:
    return math.sqrt(image.shape[0] * image.shape[1])


def resized(image: Field, shape: tuple[int, ...]) -> Field:
    """Resize without aliasing. Halving is several times faster than cv2.INTER_AREA."""
    height, width = shape[:2]
    while image.shape[0] > 2 * height and image.shape[1] > 2 * width:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return cv2.resize(image, (width, height))


def scaled_shape(image: Field, factor: float) -> tuple[int, int]:
    return max(1, round(image.shape[0] * factor)), max(1, round(image.shape[1] * factor))


def softened(field: Field, sigma: float) -> Field:
    """A Gaussian blur whose cost does not grow with its width."""
    sigma_px = sigma * size_of(field)
    if sigma_px <= 3:
        return cv2.GaussianBlur(field, (0, 0), sigma_px)
    coarse = resized(field, scaled_shape(field, 2 / sigma_px))
    return resized(cv2.GaussianBlur(coarse, (0, 0), 2), field.shape)


def coloured(field: Field, colour: ArrayLike = (1, 1, 1)) -> Field:
    """One channel times a colour. NumPy's broadcasting over three channels is far slower."""
    return cv2.transform(field, np.reshape(colour, (3, 1)).astype(np.float32))


def top_share(field: Field, share: float, edge: float) -> Field:
    """1 on the highest `share` of the field and 0 elsewhere, with a ramp `edge` high between."""
    level = float(np.quantile(field[::3, ::3], 1 - min(share, 1.0)))
    return np.clip((field - level) / edge + 0.5, 0, 1)


@dataclass(frozen=True)
class Canvas:
    """One picture at one moment of a fault. Draws from `steady` repeat in every frame."""

    pixels: Pixels
    episode: Episode
    steady: np.random.Generator

    @cached_property
    def white(self) -> int:
        return white_level(self.pixels)

    @cached_property
    def grid(self) -> tuple[int, int]:
        return scaled_shape(self.pixels, GRID_SIZE / size_of(self.pixels))

    @cached_property
    def scene(self) -> Field:
        """The picture on the grid."""
        return resized(self.pixels, self.grid).astype(np.float32) / self.white

    @cached_property
    def daylight(self) -> float:
        """How bright the bright part of the scene is, which is what lights fog, snow and mud."""
        return float(np.quantile(self.scene[::4, ::4, 1], 0.92))

    def offsets_from(self, across: float, down: float) -> tuple[Field, Field]:
        """A row of x and a column of y, from a place given in shares of the width and height."""
        height, width = self.grid
        x = (np.arange(width, dtype=np.float32) - across * width) / GRID_SIZE
        y = (np.arange(height, dtype=np.float32) - down * height) / GRID_SIZE
        return x[None, :], y[:, None]

    def clouds(self, length: float, octaves: int = 1, tall: float = 1.0) -> Field:
        """Steady smooth noise of about unit variance, with features `length` wide and finer."""
        height, width = self.grid
        total = np.zeros(self.grid, np.float32)
        for octave in range(octaves):
            cell = GRID_SIZE * length / 2**octave
            knots = (2 + int(height / cell / tall), 2 + int(width / cell))
            values = self.steady.standard_normal(knots, np.float32) * 0.55**octave
            total += cv2.resize(values, (width, height), interpolation=cv2.INTER_CUBIC)
        return total

    def tint(self, spread: float) -> NDArray[np.float64]:
        """Steady channel gains near 1, more often warm or cool than green or pink."""
        warmth, green = self.steady.normal(0, spread, 2)
        gains: NDArray[np.float64] = np.exp([warmth, 0.3 * green, -warmth])
        return gains

    def covered(self, opacity: Field, light: Field, pixels: Pixels | None = None) -> Pixels:
        """pixels × (1 − opacity) + light: the picture behind a layer that hides and adds light."""
        pixels = self.pixels if pixels is None else pixels
        full = np.iinfo(pixels.dtype).max
        clear = resized(self._quantised(1 - opacity, full), pixels.shape)
        dimmed = cv2.multiply(pixels, cv2.cvtColor(clear, cv2.COLOR_GRAY2RGB), scale=1 / full)
        return cv2.add(dimmed, resized(self._quantised(light, self.white), pixels.shape))

    def covered_locally(self, opacity: Field, light: Field) -> Painted:
        """As `covered`, with the mask of where the layer matters."""
        cover = resized(cv2.convertScaleAbs(opacity, alpha=255), self.pixels.shape)
        return self.covered(opacity, light), cover > int(255 * MASKED_OPACITY)

    def _quantised(self, field: Field, full: int) -> Pixels:
        levels: Pixels = np.clip(field * full + 0.5, 0, full).astype(self.pixels.dtype)
        return levels
