"""Fog and falling snow."""

import cv2
import numpy as np

from ood_monitor.faults.camera.canvas import (
    Canvas,
    Field,
    Painted,
    coloured,
    resized,
    scaled_shape,
    size_of,
    softened,
)

_FLAKE_GRID_SIZE = 512
# Far to near: share of the flakes, diameter on their grid, opacity, picture heights a second.
_FLAKE_LAYERS = (
    (0.68, 1, 0.6, 0.25),
    (0.26, 2, 0.8, 0.5),
    (0.05, 5, 0.75, 0.9),
    (0.01, 11, 0.55, 1.5),
)


def fog(canvas: Canvas, optical_depth: float) -> Painted:
    """Koschmieder's law over a guessed street, with the glow of light scattered forward."""
    rng = canvas.steady
    opacity = _haze(canvas, optical_depth)
    airlight = canvas.tint(0.025) * (0.3 + 0.7 * canvas.daylight) * rng.uniform(0.72, 1.02)
    glow = (1 - opacity) * opacity * rng.uniform(0.2, 0.9)
    light = coloured(opacity, airlight) + softened(canvas.scene, 0.008) * coloured(glow)
    return canvas.covered(opacity + glow, light), None


def snow(canvas: Canvas, flakes: float) -> Painted:
    """Flakes at four distances, streaked by their fall, before the haze of those farther off."""
    rng = canvas.steady
    height, width = shape = scaled_shape(canvas.pixels, _FLAKE_GRID_SIZE / size_of(canvas.pixels))
    wind, shutter_s = rng.normal(0, 0.4), rng.uniform(0.004, 0.035)
    haze = _haze(canvas, flakes / 3000)
    clear = resized(1 - haze, shape)
    for share, diameter, opacity, speed in _FLAKE_LAYERS:
        count = round(share * flakes)
        velocity = speed * height * rng.normal((wind, 1), 0.2, (count, 2))
        start = rng.random((count, 2)) * (width, height)
        place = (start + velocity * canvas.episode.time_s) % (width, height)
        streaks = np.stack([place, place + velocity * shutter_s], axis=1).astype(np.int32)
        layer: Field = np.zeros(shape, np.uint8)
        cv2.polylines(layer, list(streaks), False, 255, diameter)
        layer = softened(layer, (0.4 + 0.25 * diameter) / _FLAKE_GRID_SIZE)
        clear *= 1 - layer * np.float32(opacity / 255)
    colour = canvas.tint(0.015) * (0.3 + 0.65 * canvas.daylight)
    return canvas.covered(1 - clear, coloured(1 - clear, colour)), None


def _haze(canvas: Canvas, optical_depth: float) -> Field:
    """Opacity before a flat road that runs between walls to a vanishing point."""
    rng = canvas.steady
    x, y = canvas.offsets_from(rng.uniform(0.3, 0.7), rng.uniform(0.4, 0.58))
    nearness = np.maximum(y * rng.uniform(4, 9), abs(x) * rng.uniform(0.3, 3))
    floor = rng.uniform(0.1, 0.4)
    depth = floor + (1 - floor) / (1 + nearness**2)
    depth *= np.exp(rng.uniform(0.03, 0.15) * canvas.clouds(0.4, 2, tall=0.5))
    opacity: Field = 1 - np.exp(-optical_depth * depth)
    return opacity
