"""Camera faults made by Kornia. They only judge: no head ever trains on them."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ood_monitor.detectors.detector import UNFAMILIAR
from ood_monitor.errors import ConfigError
from ood_monitor.faults.camera.canvas import Pixels, white_level
from ood_monitor.faults.fault import SEVERITIES, Episode, Fault, Faulted
from ood_monitor.sensors.compressed import delivered_like
from ood_monitor.sensors.frames import Picture

# Kornia draws from torch's one global generator.
_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class _Augmented:
    make: Callable[[Any], Any]
    strengths: tuple[float, float, float]

    def __call__(self, picture: Picture, episode: Episode) -> Faulted[Picture]:
        import torch

        white = white_level(picture.pixels)
        planes = torch.from_numpy(picture.pixels.transpose(2, 0, 1) / np.float32(white))
        with _one_at_a_time, torch.random.fork_rng(devices=[]):
            torch.manual_seed(episode.seed)
            augmented = self.make(self.strengths[SEVERITIES.index(episode.severity)])(planes[None])
        levels: Pixels = np.rint(augmented[0].clamp(0, 1).numpy().transpose(1, 2, 0) * white)
        pixels: Pixels = levels.astype(picture.pixels.dtype, order="C")
        return Faulted(delivered_like(picture, pixels))


def outside_faults() -> dict[str, Fault[Picture]]:
    """Set by eye, as the built-in severities are. Lengths are in pixels."""
    try:
        import kornia.augmentation as kornia
    except ImportError as error:
        raise ConfigError(
            "The camera benchmark needs Kornia. "
            "Run `scripts/setup benchmark`, or: pip install kornia"
        ) from error

    recipes = {
        "gaussian_blur": _Augmented(
            lambda sigma: kornia.RandomGaussianBlur(int(3 * sigma) * 2 + 1, (sigma, sigma), p=1),
            (0.7, 1.8, 4.0),
        ),
        "rain_streaks": _Augmented(
            lambda drops: kornia.RandomRain((drops, drops + 1), p=1), (80, 500, 2000)
        ),
        "snow_cover": _Augmented(
            lambda level: kornia.RandomSnow((level, level), p=1), (0.1, 0.25, 0.5)
        ),
        "plasma_shadow": _Augmented(
            lambda shade: kornia.RandomPlasmaShadow((0.3, 0.7), (-shade, -shade), (0.4, 0.5), p=1),
            (0.08, 0.25, 0.7),
        ),
        "erased_box": _Augmented(
            lambda share: kornia.RandomErasing((share, share), p=1), (0.02, 0.1, 0.3)
        ),
        "salt_and_pepper": _Augmented(
            lambda share: kornia.RandomSaltAndPepperNoise((share, share), p=1), (0.001, 0.01, 0.08)
        ),
        "posterize": _Augmented(lambda bits: kornia.RandomPosterize((bits, bits), p=1), (5, 4, 2)),
        "hue_shift": _Augmented(
            lambda turn: kornia.RandomHue((turn, turn), p=1), (0.05, 0.15, 0.4)
        ),
    }
    return {name: Fault(name, UNFAMILIAR, recipe) for name, recipe in recipes.items()}
