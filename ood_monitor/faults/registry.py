"""Every fault, by the kind of sensor that it strikes and by name."""

from collections.abc import Mapping
from typing import Any

from ood_monitor.faults.camera.catalog import CAMERA_FAULTS
from ood_monitor.faults.fault import Fault
from ood_monitor.faults.lidar.catalog import LIDAR_FAULTS
from ood_monitor.sensors.frames import SensorKind

FAULTS: dict[SensorKind, Mapping[str, Fault[Any]]] = {
    "camera": CAMERA_FAULTS,
    "lidar": LIDAR_FAULTS,
}
