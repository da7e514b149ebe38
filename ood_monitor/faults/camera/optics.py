"""A lens out of focus, and a camera that shakes."""

import math

import cv2
import numpy as np

from ood_monitor.faults.camera.canvas import Canvas, Painted, resized, scaled_shape, size_of

_WIDEST_DISC_PX = 2.5


def defocus(canvas: Canvas, radius: float) -> Painted:
    """Spread each point over a disc, at the lowest resolution that still holds the result."""
    radius_px = max(radius * size_of(canvas.pixels), 0.8)
    factor = min(1.0, _WIDEST_DISC_PX / radius_px)
    y, x = np.ogrid[-3:4, -3:4]
    disc = np.clip(radius_px * factor + 0.5 - np.hypot(x, y), 0, 1)
    height, width = scaled_shape(canvas.pixels, factor)
    coarse = cv2.resize(canvas.pixels, (width, height), interpolation=cv2.INTER_AREA)
    return resized(cv2.filter2D(coarse, -1, disc / disc.sum()), canvas.pixels.shape), None


def motion_blur(canvas: Canvas, length: float) -> Painted:
    """Smear along a line that wobbles about a steady direction."""
    angle = canvas.steady.uniform(0, math.pi) + canvas.episode.frame_rng().normal(0, 0.12)
    angle %= math.pi
    length_px = max(length * size_of(canvas.pixels), 2.0)
    # Averaging two copies L/2 apart, then L/4 apart and so on, makes L taps in log2(L) passes.
    steps = length_px / 2 ** np.arange(1, round(math.log2(length_px)) + 1)
    shifts = np.rint(np.outer(steps, [math.sin(angle), abs(math.cos(angle))])).astype(int)
    rows, columns = shifts.sum(axis=0).tolist()
    border = (rows // 2, rows - rows // 2, columns // 2, columns - columns // 2)
    smeared = cv2.copyMakeBorder(canvas.pixels, *border, cv2.BORDER_REPLICATE)
    for down, across in shifts:
        height, width = smeared.shape[0] - down, smeared.shape[1] - across
        upper, lower = (0, across) if angle < math.pi / 2 else (across, 0)
        smeared = cv2.addWeighted(
            smeared[:height, upper : upper + width],
            0.5,
            smeared[down:, lower : lower + width],
            0.5,
            0,
        )
    return smeared, None
