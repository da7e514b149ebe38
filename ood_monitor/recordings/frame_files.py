"""A file that holds one frame, as the message that a driver would have sent."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ood_monitor.errors import InvalidFrameError
from ood_monitor.recordings.encoding import POINT_COLUMNS, cloud_message, compressed_message
from ood_monitor.sensors.clouds import find_columns
from ood_monitor.sensors.frames import SensorKind
from ood_monitor.sensors.limits import MAX_FRAME_BYTES, check_point_count
from ood_monitor.sensors.protocols import Header, SensorMessage

_CODECS = {
    ".jpg": "jpeg",
    ".jpeg": "jpeg",
    ".png": "png",
    ".tif": "tiff",
    ".tiff": "tiff",
    ".bmp": "bmp",
    ".webp": "webp",
    ".ppm": "ppm",
    ".pgm": "pgm",
}
_Columns = Sequence[NDArray[Any]]


def file_kind(path: Path) -> SensorKind | None:
    """The kind of sensor whose frames have this file ending."""
    suffix = path.suffix.lower()
    if suffix in _CODECS:
        return "camera"
    return "lidar" if suffix == ".bin" or suffix in _POINT_READERS else None


def load_message(path: Path, header: Header) -> SensorMessage:
    """Images and .bin files travel untouched. Raises InvalidFrameError."""
    suffix = path.suffix.lower()
    try:
        if path.stat().st_size > MAX_FRAME_BYTES:
            raise InvalidFrameError("too_large", f"{path} is over {MAX_FRAME_BYTES:,} bytes.")
        if suffix in _CODECS:
            return compressed_message(header, np.fromfile(path, np.uint8), _CODECS[suffix])
        if suffix == ".bin":
            is_nuscenes = path.name.lower().endswith(".pcd.bin")
            names = (*POINT_COLUMNS, "ring") if is_nuscenes else POINT_COLUMNS
            check_point_count(path.stat().st_size // (4 * len(names)))
            return cloud_message(header, np.fromfile(path, np.uint8), names)
        columns = _POINT_READERS[suffix](path)
        check_point_count(len(columns[0]))
        data = np.column_stack(columns).astype("<f4").ravel().view(np.uint8)
        return cloud_message(header, data, POINT_COLUMNS[: len(columns)])
    except InvalidFrameError:
        raise
    except Exception as error:
        raise InvalidFrameError("malformed", f"{path} cannot be read: {error}") from error


def stand_in_message(path: Path, header: Header) -> SensorMessage:
    """What is sent for a file that cannot be read: a message that decodes as invalid, too."""
    if file_kind(path) == "camera":
        return compressed_message(header, np.zeros(1, np.uint8), _CODECS[path.suffix.lower()])
    return cloud_message(header, np.zeros(1, np.uint8), POINT_COLUMNS)


def _read_npy(path: Path) -> _Columns:
    return _columns_of(np.load(path, mmap_mode="r", allow_pickle=False))


def _read_csv(path: Path) -> _Columns:
    with path.open(encoding="utf-8-sig") as file:
        first_row = [cell.strip().strip('"') for cell in file.readline().split(",")]
        has_names = "x" in map(str.lower, first_row)
        if not has_names:
            file.seek(0)
        used = find_columns(first_row) if has_names else None
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # An empty file is reported as a frame, not on stderr.
            return _columns_of(np.loadtxt(file, delimiter=",", usecols=used, ndmin=2))


def _read_pcd(path: Path) -> _Columns:
    from pypcd4.pypcd4 import MetaData, PointCloud

    with path.open("rb") as file:
        head = file.read(4096).decode(errors="replace").partition("\nDATA")[0]
    check_point_count(MetaData.parse_header(head.splitlines()).points)
    cloud = PointCloud.from_path(path)
    points = np.atleast_1d(cloud.pc_data)
    if len(points) != cloud.points:
        raise ValueError(f"it holds {len(points):,} of its {cloud.points:,} points")
    return _columns_of(points)


def _columns_of(array: NDArray[Any]) -> _Columns:
    if names := array.dtype.names:
        return [array[names[index]].ravel() for index in find_columns(names)]
    if array.ndim != 2 or array.shape[1] < 3:
        raise ValueError(f"it needs the columns x, y, z, but has the shape {array.shape}")
    return list(array.T[:4])


_POINT_READERS: dict[str, Callable[[Path], _Columns]] = {
    ".npy": _read_npy,
    ".csv": _read_csv,
    ".pcd": _read_pcd,
}
