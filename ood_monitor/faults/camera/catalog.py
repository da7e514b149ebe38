"""Every camera fault, its cause, and the numbers that its three severities stand for."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from ood_monitor.faults.camera import electronics, light, optics, soiling, water, weather
from ood_monitor.faults.camera.canvas import Canvas, Painted, Pixels
from ood_monitor.faults.fault import SEVERITIES, Episode, Fault, Faulted
from ood_monitor.sensors.compressed import delivered_like
from ood_monitor.sensors.frames import Picture

STRENGTH_SPREAD = 0.15
"""Each episode's strength lies within this share of its severity's number."""


@dataclass(frozen=True)
class _Recipe:
    paint: Callable[[Canvas, float], Painted]
    cause: str
    strengths: tuple[float, float, float]

    def __call__(self, picture: Picture, episode: Episode) -> Faulted[Picture]:
        canvas = Canvas(np.ascontiguousarray(picture.pixels), episode, episode.steady_rng())
        strength = self.strengths[SEVERITIES.index(episode.severity)]
        strength *= 1 + canvas.steady.uniform(-STRENGTH_SPREAD, STRENGTH_SPREAD)
        pixels, mask = self.paint(canvas, strength)
        # Colour in a mono camera's picture would give a fault away, as no real one does.
        if self.cause != "colour" and _is_grey(canvas.pixels):
            pixels = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        if pixels.dtype == np.uint16:
            pixels = np.minimum(pixels, canvas.white)
        # A real fault comes before the codec. Without its traces, a head would spot any copy.
        return Faulted(delivered_like(picture, pixels), mask)


def _is_grey(pixels: Pixels) -> bool:
    sample = pixels[::16, ::16]
    return bool((sample == sample[..., :1]).all())


# Set by eye, never by a detector: 1 is only just visible at native size, 3 is plainly unusable.
# Lengths are shares of sqrt(width × height).
_RECIPES = (
    _Recipe(optics.defocus, "blur", (0.0025, 0.008, 0.024)),  # radius of the blur disc
    _Recipe(optics.motion_blur, "blur", (0.008, 0.03, 0.1)),  # length of the smear
    _Recipe(water.drops, "drops", (0.06, 0.3, 0.75)),  # wet share of the picture
    _Recipe(soiling.mud, "soiling", (0.03, 0.22, 0.65)),  # covered share
    _Recipe(soiling.blockage, "soiling", (0.03, 0.22, 0.65)),  # covered share
    _Recipe(weather.fog, "fog", (0.25, 1.3, 4.5)),  # optical depth to the horizon
    _Recipe(weather.snow, "snow", (150, 1800, 6000)),  # flakes in view
    _Recipe(light.low_light, "dark", (1.1, 3.5, 6.5)),  # stops under
    _Recipe(light.overexposure, "glare", (0.8, 2.4, 5.5)),  # stops over
    _Recipe(light.glare, "glare", (0.06, 0.2, 0.55)),  # radius of the halo
    _Recipe(electronics.noise, "noise", (0.015, 0.07, 0.35)),  # deviation, as a share of white
    _Recipe(light.colour_cast, "colour", (0.06, 0.25, 0.9)),  # largest log gain of a channel
    _Recipe(electronics.compression, "compression", (25, 10, 2)),  # JPEG quality
    _Recipe(electronics.dead_rows, "dead_rows", (0.005, 0.06, 0.4)),  # dead share of the rows
)

CAMERA_FAULTS: dict[str, Fault[Picture]] = {
    recipe.paint.__name__: Fault(recipe.paint.__name__, recipe.cause, recipe) for recipe in _RECIPES
}
