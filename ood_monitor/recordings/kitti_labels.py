"""The boxes of KITTI's object layout: `label_2/N.txt` and `calib/N.txt` beside `velodyne/N.bin`."""

from pathlib import Path

import numpy as np

from ood_monitor.errors import InvalidFrameError
from ood_monitor.sensors.boxes import Boxes
from ood_monitor.sensors.transforms import Matrix

LABELS_TOPIC = "/lidar/boxes"
"""Made up, as the sweeps' topic is, so that one profile serves a folder, a bag and a vehicle."""
_MAX_BYTES = 1 << 20
# Labels are in the rectified camera's frame: x right, y down, z ahead.
_UPRIGHT_TO_CAMERA = np.array([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]])


def has_kitti_labels(sweep_file: Path) -> bool:
    return all(file.is_file() for file in _files_of(sweep_file))


def read_kitti_boxes(sweep_file: Path) -> Boxes:
    """In the sweep's frame. `DontCare` regions are no boxes. Raises InvalidFrameError."""
    label_file, calibration_file = _files_of(sweep_file)
    try:
        rows = [row for row in _words(label_file) if row[0] != "DontCare"]
        numbers = np.array([row[8:15] for row in rows], np.float64).reshape(len(rows), 7)
        to_sensor = np.linalg.solve(_sensor_to_camera(calibration_file), _UPRIGHT_TO_CAMERA)
    except (OSError, ValueError, KeyError) as error:
        raise InvalidFrameError(
            "malformed", f"The KITTI labels of {sweep_file.name} cannot be read: {error}"
        ) from error
    height, width, length, right, floor, ahead, heading = numbers.T
    upright = [ahead, -right, height / 2 - floor, length, width, height, -heading - np.pi / 2]
    return Boxes.upright(np.column_stack(upright), [row[0] for row in rows]).moved(to_sensor, "")


def _files_of(sweep_file: Path) -> list[Path]:
    root = sweep_file.absolute().parent.parent
    return [root / folder / f"{sweep_file.stem}.txt" for folder in ("label_2", "calib")]


def _words(file: Path) -> list[list[str]]:
    if file.stat().st_size > _MAX_BYTES:
        raise ValueError(f"{file} is over {_MAX_BYTES:,} bytes")
    return [line.split() for line in file.read_text("utf-8-sig").splitlines() if line.strip()]


def _sensor_to_camera(file: Path) -> Matrix:
    numbers = {key: values for key, *values in _words(file)}
    rectify, to_camera = np.eye(4), np.eye(4)
    rectify[:3, :3] = np.array(numbers["R0_rect:"], np.float64).reshape(3, 3)
    to_camera[:3] = np.array(numbers["Tr_velo_to_cam:"], np.float64).reshape(3, 4)
    return rectify @ to_camera
