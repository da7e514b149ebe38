"""The synthetic street as a ROS 2 bag."""

from collections.abc import Callable
from pathlib import Path

from ood_monitor.errors import ConfigError
from ood_monitor.recordings.synthetic.street import street_frames
from ood_monitor.recordings.writing import BagWriter
from ood_monitor.sensors.frames import Frame
from ood_monitor.sensors.messages import DEFAULT_TOPICS

_FIRST_START_S = 1_000_000_000
_DAY_S = 86_400
LAST_SEED = (2**31 - _FIRST_START_S) // _DAY_S - 1
"""A later day would not fit a ROS stamp."""


def write_street_drive(
    path: Path, seed: int, frames: int, *, alter: Callable[[float, Frame], Frame] | None = None
) -> None:
    """Write a drive at 10 Hz on the default topics, stamped on a day of its own.

    `alter` gets each frame with its time in seconds, and returns the frame to write.
    """
    if not 0 <= seed <= LAST_SEED:
        raise ConfigError(f"A synthetic drive's seed lies from 0 to {LAST_SEED}, unlike {seed}.")
    start_ns = (_FIRST_START_S + seed * _DAY_S) * 10**9
    with BagWriter(path) as writer:
        for time_s, picture, sweep in street_frames(seed, frames):
            stamp_ns = start_ns + round(time_s * 1e9)
            pair: tuple[Frame, Frame] = (picture, sweep)
            for (kind, topic), frame in zip(DEFAULT_TOPICS.items(), pair, strict=True):
                writer.write_frame(topic, alter(time_s, frame) if alter else frame, stamp_ns, kind)
