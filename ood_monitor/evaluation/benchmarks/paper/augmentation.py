"""Test-time augmentation: a random crop, a flip and a mild change of colour."""

from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np

from ood_monitor.calibration.plan import Rows
from ood_monitor.evaluation.benchmarks.paper.stills import Decode, Stills
from ood_monitor.sensors.frames import Picture

# The paper names the three changes, and gives no strengths.
_LEAST_SIDE = 0.8
_MOST_GAIN = 0.1


def augmented(stills: Stills, seed: int, view: int) -> Stills:
    def pictures(rows: Rows) -> Iterator[Decode]:
        for row, decode in zip(rows.tolist(), stills.pictures(rows), strict=True):
            yield partial(_changed, decode, [seed, view, row])

    return Stills(stills.labels, pictures)


def _changed(decode: Decode, seed: list[int]) -> Picture:
    rng, pixels = np.random.default_rng(seed), decode().pixels
    whole = np.array(pixels.shape[:2])
    kept = np.ceil(whole * rng.uniform(_LEAST_SIDE, 1)).astype(int)
    top, left = rng.integers(whole - kept + 1)
    crop = pixels[top : top + kept[0], left : left + kept[1]][:, :: rng.choice([1, -1])]
    gains = 1 + rng.uniform(-_MOST_GAIN, _MOST_GAIN, 3).astype(np.float32)
    view = cv2.resize(crop, whole[::-1].tolist()) * gains
    return Picture(np.clip(np.rint(view), 0, 255).astype(np.uint8))
