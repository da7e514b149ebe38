"""3D boxes, from the messages that detectors publish. One adapter serves live topics and bags."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ood_monitor.errors import InvalidFrameError
from ood_monitor.sensors.messages import stamp_ns
from ood_monitor.sensors.transforms import Matrix, frame_name, pose_numbers, rotation_matrices

DETECTIONS = "vision_msgs/msg/Detection3DArray"
AUTOWARE_OBJECTS = "autoware_perception_msgs/msg/DetectedObjects"
MARKER_ARRAY = "visualization_msgs/msg/MarkerArray"
PROPOSALS = "proposals"
"""In place of a topic: the monitor finds objects by itself."""
MAX_BOXES = 2_000
"""In one message. A crowded street has about 200."""
CUBE, ADD, DELETE_ALL = 1, 0, 3
"""Of `visualization_msgs/Marker`."""

_MAX_NUMBER = 1e9
_CYLINDER, _POLYGON = 1, 2
_AUTOWARE_CLASSES = (
    *("unknown", "car", "truck", "bus", "trailer", "motorcycle", "bicycle", "pedestrian"),
    *("animal", "hazard", "over_drivable", "under_drivable"),
)


@dataclass(frozen=True)
class Boxes:
    """The boxes of one moment, a row each, in metres."""

    centers: NDArray[np.float64]
    """N×3: the middle of each box, not of its floor."""
    sizes: NDArray[np.float64]
    """N×3: length, width and height, along the box's own x, y and z."""
    rotations: NDArray[np.float64]
    """N×3×3: the box's axes, as columns."""
    labels: tuple[str, ...] = ()
    """A class for each box, "" where it has none. Empty where none has one."""
    frame_id: str = ""
    stamp_ns: int = 0

    def __post_init__(self) -> None:
        count = len(self.centers)
        _check_count(count)
        shapes = (self.centers.shape, self.sizes.shape, self.rotations.shape)
        if shapes != ((count, 3), (count, 3), (count, 3, 3)) or len(self.labels) not in (0, count):
            raise InvalidFrameError(
                "malformed", "N boxes need N×3 centers and sizes, N×3×3 rotations, N or no labels."
            )
        _check_finite(self.centers, self.sizes, self.rotations)

    def __len__(self) -> int:
        return len(self.centers)

    @classmethod
    def upright(cls, rows: NDArray[Any], labels: Sequence[str] = ()) -> "Boxes":
        """From N×7 numbers: the middle's x, y and z, length, width, height, and yaw in radians."""
        rows = np.asarray(rows, np.float64)
        if rows.size and (rows.ndim != 2 or rows.shape[1] != 7):
            raise InvalidFrameError(
                "unsupported", f"Boxes are N×7 (x, y, z, l, w, h, yaw), not {rows.shape}."
            )
        rows = rows.reshape(-1, 7)
        _check_finite(rows)
        cos, sin, zero = np.cos(rows[:, 6]), np.sin(rows[:, 6]), np.zeros(len(rows))
        rotations = np.stack([cos, -sin, zero, sin, cos, zero, zero, zero, zero + 1], axis=1)
        return cls(rows[:, :3], rows[:, 3:6], rotations.reshape(-1, 3, 3), tuple(labels))

    def moved(self, transform: Matrix, frame_id: str) -> "Boxes":
        """The same boxes, seen from another frame."""
        turn, shift = transform[:3, :3], transform[:3, 3]
        centers, rotations = self.centers @ turn.T + shift, turn @ self.rotations
        return replace(self, centers=centers, rotations=rotations, frame_id=frame_id)

    def quaternions(self) -> NDArray[np.float64]:
        """N×4: x, y, z, w."""
        from scipy.spatial.transform import Rotation

        if not len(self):
            return np.empty((0, 4))
        return np.asarray(Rotation.from_matrix(self.rotations).as_quat())


class _Box(NamedTuple):
    pose: Any
    size: tuple[float, float, float]
    label: str
    offset: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """Of the middle from the pose, along the box's own axes."""


def decode_boxes(message: Any, msgtype: str) -> Boxes:
    """Decode an rclpy or rosbags message of one of BOX_TYPES. Raises InvalidFrameError.

    The stamp is 0 where the message has none, as a MarkerArray without markers.
    """
    try:
        header, boxes = BOX_TYPES[msgtype](message)
    except (AttributeError, KeyError) as error:
        raise InvalidFrameError("unsupported", f"An unknown form of {msgtype}: {error}") from error
    frame_id, stamp = (frame_name(header.header.frame_id), stamp_ns(header)) if header else ("", 0)
    if not boxes:
        return replace(Boxes.upright(np.empty((0, 7))), frame_id=frame_id, stamp_ns=stamp)
    poses = np.array([pose_numbers(box.pose.position, box.pose.orientation) for box in boxes])
    _check_finite(poses)
    rotations = rotation_matrices(poses[:, 3:])
    centers = poses[:, :3] + np.einsum("nij,nj->ni", rotations, [box.offset for box in boxes])
    sizes = np.abs(np.array([box.size for box in boxes], np.float64))
    return Boxes(centers, sizes, rotations, tuple(box.label for box in boxes), frame_id, stamp)


def _markers(message: Any) -> tuple[Any, list[_Box]]:
    cubes = [m for m in message.markers if m.type == CUBE and m.action == ADD]
    _check_count(len(cubes))
    if not cubes and any(marker.action == ADD for marker in message.markers):
        raise InvalidFrameError("unsupported", "Only cubes are boxes, and these markers have none.")
    frames = sorted({frame_name(cube.header.frame_id) for cube in cubes})
    if len(frames) > 1:
        raise InvalidFrameError(
            "unsupported", f"The cubes lie in several frames, as {frames[0]!r} and {frames[1]!r}."
        )
    stamped = max(cubes or message.markers, key=stamp_ns, default=None)
    return stamped, [_Box(cube.pose, _xyz(cube.scale), cube.ns) for cube in cubes]


def _detections(message: Any) -> tuple[Any, list[_Box]]:
    _check_count(len(message.detections))
    return message, [
        _Box(found.bbox.center, _xyz(found.bbox.size), _likeliest_class(found.results))
        for found in message.detections
    ]


def _likeliest_class(results: Sequence[Any]) -> str:
    # Up to Foxy, a result was its own hypothesis, and its class was called `id`.
    hypotheses = [getattr(result, "hypothesis", result) for result in results]
    best = max(hypotheses, key=lambda hypothesis: hypothesis.score, default=None)
    if best is None:
        return ""
    return str(best.class_id if hasattr(best, "class_id") else best.id)


def _autoware_objects(message: Any) -> tuple[Any, list[_Box]]:
    _check_count(len(message.objects))
    return message, [_autoware_box(found) for found in message.objects]


def _autoware_box(found: Any) -> _Box:
    best = max(found.classification, key=lambda guess: guess.probability, default=None)
    label = dict(enumerate(_AUTOWARE_CLASSES)).get(best.label, str(best.label)) if best else ""
    pose, shape = found.kinematics.pose_with_covariance.pose, found.shape
    length, width, height = _xyz(shape.dimensions)
    if shape.type == _POLYGON and len(shape.footprint.points):
        outline = np.array([(corner.x, corner.y) for corner in shape.footprint.points])
        (length, width), (x, y) = np.ptp(outline, axis=0), (outline.min(0) + outline.max(0)) / 2
        return _Box(pose, (length, width, height), label, (x, y, 0.0))
    return _Box(pose, (length, length if shape.type == _CYLINDER else width, height), label)


BOX_TYPES: dict[str, Callable[[Any], tuple[Any, list[_Box]]]] = {
    DETECTIONS: _detections,
    AUTOWARE_OBJECTS: _autoware_objects,
    MARKER_ARRAY: _markers,
}


def _xyz(vector: Any) -> tuple[float, float, float]:
    return vector.x, vector.y, vector.z


def _check_count(count: int) -> None:
    if count > MAX_BOXES:
        raise InvalidFrameError(
            "too_large", f"There are {count:,} boxes; the limit is {MAX_BOXES:,}."
        )


def _check_finite(*arrays: NDArray[Any]) -> None:
    if not all((np.abs(array) < _MAX_NUMBER).all() for array in arrays):
        raise InvalidFrameError("malformed", "A box's pose or size is not finite, or is absurd.")
