"""From a sweep to its features, and to the sector where its trouble is."""

import numpy as np

from ood_monitor.errors import InvalidFrameError
from ood_monitor.faults.lidar.rays import Rays
from ood_monitor.features.extractor import Features
from ood_monitor.features.lidar.geometry import Geometry
from ood_monitor.features.lidar.statistics import Surveyor
from ood_monitor.sensors.frames import Frame, Sweep

MIN_RETURNS = 32
_MIN_SHARE_OF_RETURNS = 0.03


class LidarExtractor:
    """Describes the sweeps of one calibrated sensor."""

    def __init__(self, geometry: Geometry) -> None:
        self._geometry = geometry
        self._surveyor = Surveyor(geometry)

    def extract(self, frame: Frame) -> Features:
        rays = self._rays(frame)
        statistics = self._surveyor.survey(rays).statistics
        return {
            "sweep": np.array(list(statistics.values()), np.float32),
            "count": np.array([np.log(len(rays) / self._geometry.returns)], np.float32),
        }

    def locate(self, frame: Frame, cause: str) -> tuple[float, float] | None:
        """The azimuths from and to which the trouble reaches, or None where it is all round."""
        return None

    def _rays(self, frame: Frame) -> Rays:
        if not isinstance(frame, Sweep):
            raise InvalidFrameError("wrong_sensor", "a picture was given to a LiDAR's monitor")
        rays, usual = Rays.of(frame), self._geometry.returns
        if len(rays) < max(MIN_RETURNS, _MIN_SHARE_OF_RETURNS * usual):
            raise InvalidFrameError(
                "empty", f"the sweep has {len(rays):,} returns, and calibration saw {usual:,.0f}"
            )
        if self._geometry.bright and not (frame.has_intensity and np.ptp(rays.intensity)):
            raise InvalidFrameError(
                "intensity", "the sweep's intensity is missing or constant, unlike at calibration"
            )
        return rays
