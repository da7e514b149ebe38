"""Faults for single objects: a degraded sensor, or a shape that no known object has."""

from dataclasses import replace
from functools import partial

import numpy as np

from ood_monitor.faults.fault import SEVERITIES, Episode, Fault, Faulted
from ood_monitor.faults.lidar.catalog import LIDAR_FAULTS
from ood_monitor.features.objects.cropping import Crop
from ood_monitor.sensors.frames import Sweep

_STRETCHES = (1.5, 2.0, 3.0)


def _scaled(axes: list[int], power: int, sweep: Sweep, episode: Episode) -> Faulted[Sweep]:
    points = sweep.points.copy()
    points[:, axes] *= np.float32(_STRETCHES[SEVERITIES.index(episode.severity)] ** power)
    return Faulted(Sweep(points))


OBJECT_FAULTS: dict[str, Fault[Sweep]] = {
    **{name: LIDAR_FAULTS[name] for name in ("dropout", "intensity_noise", "intensity_zeroing")},
    **{
        name: Fault(name, "unfamiliar", partial(_scaled, axes, power))
        for name, axes, power in (("wider", [0, 1], 1), ("taller", [2], 1), ("lower", [2], -1))
    },
}


def distorted(crop: Crop, fault: Fault[Sweep], episode: Episode) -> Crop | None:
    """None where the fault cannot apply, as to the intensity of a sensor that has none."""
    faulted = fault.apply(crop, episode).frame
    return None if faulted is crop else replace(crop, points=faulted.points)
