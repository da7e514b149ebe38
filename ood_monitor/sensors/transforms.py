"""Coordinate frames: rigid transforms, and a buffer of /tf and /tf_static for topics and bags."""

import math
from bisect import bisect_left, insort
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ood_monitor.errors import InvalidFrameError
from ood_monitor.sensors.messages import stamp_ns

TF_MESSAGE = "tf2_msgs/msg/TFMessage"
TF_TOPIC = "/tf"
TF_STATIC_TOPIC = "/tf_static"
HISTORY_NS = 10_000_000_000
MAX_HISTORY = 10_000
"""Transforms kept for one frame, however close their stamps."""
MAX_FRAMES = 2_000
MAX_GAP_NS = 1_000_000_000
"""Across a longer silence, a straight line says little of where a vehicle was."""

Matrix = NDArray[np.float64]
"""4×4: takes a point in one frame, as (x, y, z, 1), to another frame."""
_Stamped = tuple[int, tuple[float, ...]]


class MissingTransformError(InvalidFrameError):
    """Two frames are not linked at the time asked for."""

    def __init__(self, target: str, source: str, reason: str) -> None:
        super().__init__("no_transform", f"No transform from {source!r} to {target!r}: {reason}.")


def rotation_matrices(quaternions: ArrayLike) -> NDArray[np.float64]:
    """From (x, y, z, w). All zeros, as in a message that was left unset, is no rotation."""
    from scipy.spatial.transform import Rotation

    unit = np.array(quaternions, np.float64)
    unit[np.abs(unit).max(axis=-1) < 1e-9] = (0, 0, 0, 1)
    return np.asarray(Rotation.from_quat(unit).as_matrix())


def rigid(translation: ArrayLike, quaternion: ArrayLike) -> Matrix:
    """A rotation by (x, y, z, w), then a translation."""
    matrix = np.eye(4)
    matrix[:3, :3] = rotation_matrices(quaternion)
    matrix[:3, 3] = translation
    return matrix


def pose_numbers(position: Any, orientation: Any) -> tuple[float, ...]:
    """The seven numbers of a Pose or Transform message: x, y, z, then the quaternion."""
    q = orientation
    return position.x, position.y, position.z, q.x, q.y, q.z, q.w


def frame_name(frame_id: str) -> str:
    """ROS 1 allowed a leading slash, which tf2 ignores."""
    return frame_id.removeprefix("/")


@dataclass
class _Link:
    parent: str
    is_static: bool
    history: list[_Stamped]


class TransformBuffer:
    """The last ten seconds of a transform tree. It interpolates, and never extrapolates."""

    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}
        self._lock = Lock()

    def add(self, message: Any, *, is_static: bool) -> None:
        """Take an rclpy or rosbags TFMessage. Like tf2, drop any transform that is not rigid."""
        for stamped in message.transforms:
            pose = pose_numbers(stamped.transform.translation, stamped.transform.rotation)
            parent, child = frame_name(stamped.header.frame_id), frame_name(stamped.child_frame_id)
            if (
                parent != child
                and math.isfinite(sum(pose))
                and abs(math.hypot(*pose[3:]) - 1) < 0.1
            ):
                with self._lock:
                    self._insert(parent, child, (stamp_ns(stamped), pose), is_static=is_static)

    def lookup(self, target: str, source: str, at_ns: int) -> Matrix:
        """What takes points in `source` to `target`. Raises MissingTransformError."""
        target, source = frame_name(target), frame_name(source)
        with self._lock:
            up, down = self._ancestry(source), self._ancestry(target)
            shared = next((frame for frame in up if frame in down), None)
            if shared is None:
                reason = f"nothing on {TF_TOPIC} or {TF_STATIC_TOPIC} links them"
                raise MissingTransformError(target, source, reason)
            try:
                from_source = self._climb(up[: up.index(shared)], at_ns)
                from_target = self._climb(down[: down.index(shared)], at_ns)
            except LookupError as error:
                raise MissingTransformError(target, source, str(error)) from error
        return np.asarray(np.linalg.solve(from_target, from_source), np.float64)

    def _insert(self, parent: str, child: str, entry: _Stamped, *, is_static: bool) -> None:
        link = self._links.get(child)
        if link is None and len(self._links) >= MAX_FRAMES:
            # Some trackers name a frame after every object. The longest silent one makes room.
            moving = [(v.history[-1][0], k) for k, v in self._links.items() if not v.is_static]
            del self._links[min(moving)[1] if moving else next(iter(self._links))]
        if (
            link is None
            or is_static
            or (link.parent, link.is_static) != (parent, is_static)
            or entry[0] < link.history[-1][0] - HISTORY_NS  # Time went back, as when a bag loops.
        ):
            self._links[child] = _Link(parent, is_static, [entry])
            return
        history = link.history
        insort(history, entry, key=itemgetter(0))
        expired = bisect_left(history, history[-1][0] - HISTORY_NS, key=itemgetter(0))
        del history[: max(expired, len(history) - MAX_HISTORY)]

    def _ancestry(self, frame: str) -> list[str]:
        path = {frame: None}
        while (link := self._links.get(frame)) and link.parent not in path:
            frame = link.parent
            path[frame] = None
        return list(path)

    def _climb(self, children: Sequence[str], at_ns: int) -> Matrix:
        matrix = np.eye(4)
        for child in children:
            link = self._links[child]
            pose = link.history[0][1] if link.is_static else _interpolate(link.history, at_ns)
            if pose is None:
                raise LookupError(
                    f"{link.parent!r} to {child!r} is not known at {at_ns / 1e9:.3f} s "
                    f"(the latest is from {link.history[-1][0] / 1e9:.3f} s)"
                )
            matrix = rigid(pose[:3], pose[3:]) @ matrix
        return matrix


def _interpolate(history: Sequence[_Stamped], at_ns: int) -> tuple[float, ...] | None:
    from scipy.spatial.transform import Rotation, Slerp

    index = bisect_left(history, at_ns, key=itemgetter(0))
    if index < len(history) and history[index][0] == at_ns:
        return history[index][1]
    if index in (0, len(history)):
        return None
    (start, before), (end, after) = history[index - 1 : index + 1]
    if end - start > MAX_GAP_NS:
        return None
    share = (at_ns - start) / (end - start)
    turn = Slerp([0, 1], Rotation.from_quat([before[3:], after[3:]]))(share)
    return *((1 - share) * np.array(before[:3]) + share * np.array(after[:3])), *turn.as_quat()
