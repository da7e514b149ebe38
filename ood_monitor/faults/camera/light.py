"""Too little light, too much of it, and light of the wrong colour."""

import math

import cv2
import numpy as np

from ood_monitor.faults.camera.canvas import LUMA, Canvas, Field, Painted, coloured, softened
from ood_monitor.faults.camera.electronics import with_noise

_GAMMA = 2.2
_LAMPS = ((1, 0.75, 0.4), (1, 0.95, 0.85), (0.85, 0.92, 1), (1, 0.25, 0.15))


def low_light(canvas: Canvas, stops: float) -> Painted:
    """A dark picture with little colour, lit by the last of the sky or by lamps.

    Half of all cameras show its noise. The others smooth that away, and fine detail with it.
    """
    rng = canvas.steady
    gain = 2 ** (-stops / _GAMMA)
    night = (1 - gain) ** 2
    fading = night * rng.uniform(0.2, 0.9)
    mix = (1 - fading) * np.eye(3) + fading * LUMA
    faded = cv2.transform(canvas.pixels, mix * canvas.tint(0.2 * night)[:, None])

    light = np.full_like(canvas.scene, night * rng.uniform(0, 0.04))
    x, y = canvas.offsets_from(rng.uniform(0.35, 0.65), rng.uniform(0.75, 1.0))
    if rng.random() < 0.55:
        pool = np.exp(-((x / rng.uniform(0.3, 0.8)) ** 2) - (y / rng.uniform(0.2, 0.4)) ** 2)
        relief = 3 * pool - 0.9
        light += night * _lamps(canvas, int(rng.integers(14)))
    else:
        sky = softened(canvas.scene[..., 2] / max(canvas.daylight, 0.1), 0.004).clip(0, 1) ** 4
        relief = rng.uniform(0, 3) * sky * np.clip(-3 * y - 0.3, 0, 1) - 0.3
    lighting = gain * (1 + night * relief) * np.exp(0.2 * night * canvas.clouds(0.4))
    dark = canvas.covered(1 - lighting, light, faded)
    sigma = night * rng.uniform(0.004, 0.03)
    if rng.random() < 0.5:
        return with_noise(canvas, dark, sigma), None
    return softened(dark, 0.06 * sigma), None


def _lamps(canvas: Canvas, count: int) -> Field:
    rng = canvas.steady
    height, width = canvas.grid
    bulbs = np.zeros((height, width, 3), np.float32)
    for _ in range(count):
        centre = int(rng.uniform() * width), int(rng.uniform(0.2, 0.58) * height)
        cv2.circle(bulbs, centre, int(rng.integers(1, 4)), rng.choice(_LAMPS).tolist(), -1)
    lamps: Field = 2.2 * softened(bulbs, 0.004) + 7 * softened(bulbs, 0.025)
    return lamps


def overexposure(canvas: Canvas, stops: float) -> Painted:
    """Too long an exposure: highlights clip and bloom into what lies beside them."""
    rng = canvas.steady
    gain = 2 ** (stops / _GAMMA)
    excess = np.clip(canvas.scene[..., 1] * gain - 1, 0, 2)
    bloom = np.minimum(softened(excess, rng.uniform(0.008, 0.03)) * rng.uniform(0.1, 0.3), 1)
    bright = cv2.transform(canvas.pixels, np.diag(gain * canvas.tint(0.01 * stops)))
    return canvas.covered(bloom, coloured(bloom), bright), None


def glare(canvas: Canvas, radius: float) -> Painted:
    """The sun or a headlamp in view: a burnt-out core, rays, a veil, and ghosts along the axis."""
    rng = canvas.steady
    across, down = rng.uniform(0.1, 0.9), rng.uniform(0.15, 0.55)
    across += 0.03 * math.sin(0.4 * canvas.episode.time_s)
    x, y = canvas.offsets_from(across, down)
    distance = np.sqrt(x * x + y * y) / radius
    angle = np.arctan2(y, x)
    rays = sum(
        np.cos(int(rng.integers(2, 18)) * angle + rng.uniform(0, 2 * math.pi)) for _ in range(4)
    )
    veil = 1.3 * (1 + rng.uniform(0.01, 0.08) * rays * np.minimum(distance, 1)) / (1 + distance**2)
    for _ in range(rng.integers(0, 4)):
        along = rng.uniform(0.6, 2.2)
        x, y = canvas.offsets_from(across + along * (0.5 - across), down + along * (0.5 - down))
        ghost = (rng.uniform(0.1, 0.35) * radius - np.sqrt(x * x + y * y)) / 0.01
        veil += rng.uniform(0.05, 0.15) * np.clip(ghost, 0, 1)
    opacity = np.minimum(veil, 1)
    warmth = rng.uniform(-0.04, 0.2)
    return canvas.covered_locally(opacity, coloured(veil, (1, 1 - 0.4 * abs(warmth), 1 - warmth)))


def colour_cast(canvas: Canvas, log_gain: float) -> Painted:
    """A failed white balance or infrared filter, toward any hue, at much the same brightness."""
    hue = canvas.steady.uniform(0, 2 * math.pi)
    gains = np.exp(log_gain * np.cos(hue + np.arange(3) * 2 * math.pi / 3))
    return cv2.transform(canvas.pixels, np.diag(gains / (gains @ LUMA))), None
