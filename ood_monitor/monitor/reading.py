"""Frame to features, the same for calibration, offline scoring and the live nodes."""

import logging
import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ood_monitor.errors import InvalidFrameError
from ood_monitor.features.camera.setup import CameraSetup
from ood_monitor.features.extractor import Extractor, Features
from ood_monitor.features.lidar.setup import LidarSetup
from ood_monitor.sensors.frames import Frame
from ood_monitor.sensors.messages import frame_fingerprint

FROZEN_AFTER_S = 0.4
# A stuck driver may go on cycling through its last few buffers.
DRIVER_BUFFERS = 4

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reading:
    frame: Frame
    fingerprint: int
    features: Features


def load_extractor(
    setup: CameraSetup | LidarSetup, parallel_frames: int, *, remember: bool = False
) -> Extractor:
    if isinstance(setup, CameraSetup):
        return setup.load(parallel_frames, remember=remember)
    return setup.load()


def read_frame(extractor: Extractor, decode: Callable[[], Frame]) -> Reading | InvalidFrameError:
    """Holds no state, so many frames can be read at once."""
    try:
        frame = decode()
        features = extractor.extract(frame)
    except InvalidFrameError as error:
        return error
    for name, vector in features.items():
        if not np.isfinite(vector).all():
            return InvalidFrameError("model_error", f"The feature {name} is not finite.")
    return Reading(frame, frame_fingerprint(frame), features)


def model_failure(error: Exception) -> InvalidFrameError:
    """A monitor that cannot score must say so on every frame, and carry on."""
    logger.debug("Scoring failed", exc_info=error)
    return InvalidFrameError("model_error", f"{type(error).__name__}: {error}")


class FrozenWatch:
    """Notices a driver that repeats old frames. A parked car's frames differ by their noise."""

    def __init__(self, period_s: float) -> None:
        # Some drivers repeat a frame now and then to keep their rate.
        self._limit = max(2, math.ceil(FROZEN_AFTER_S / period_s))
        self._recent: deque[int] = deque(maxlen=DRIVER_BUFFERS)
        self._repeats = 0

    def check(self, reading: Reading | InvalidFrameError) -> Reading | InvalidFrameError:
        """The reading, or an error in its place once the data has been the same for too long."""
        if isinstance(reading, InvalidFrameError):
            return reading
        self._repeats = self._repeats + 1 if reading.fingerprint in self._recent else 0
        self._recent.append(reading.fingerprint)
        if self._repeats < self._limit:
            return reading
        return InvalidFrameError("frozen", "The sensor keeps sending the very same data.")
