"""When the frames in a folder were taken."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

# Ten digits of seconds (from 2001 on), then a fraction: after a dot, or as ms, µs or ns.
_EPOCH = re.compile(r"(?<!\d)([12]\d{9})(\.\d+|[_-]\d{9}|(?:\d{3}){1,3})?(?!\d)")
_DATE = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d{1,9})?")
_END_OF_ROS_TIME_NS = 2**31 * 10**9


def find_stamps(files: Sequence[Path]) -> list[int] | None:
    """A stamp for each of one sensor's files, from timestamps.txt or from their names."""
    return _listed_stamps(files) or _named_stamps(files)


def timestamps_file(frame: Path) -> Path:
    """KITTI keeps it beside the `data` folder."""
    folder = frame.absolute().parent
    return (folder.parent if folder.name == "data" else folder) / "timestamps.txt"


def _listed_stamps(files: Sequence[Path]) -> list[int] | None:
    try:
        lines = timestamps_file(files[0]).read_text("utf-8-sig").splitlines()
        listed = [_parse_time(line) for line in lines]
        stamps = [stamp for stamp in listed if stamp is not None]
        if len(stamps) == len(files):
            return stamps
        # Where frames are missing, a file's number is its line.
        by_number = (listed[int(file.stem)] for file in files)
        stamps = [stamp for stamp in by_number if stamp is not None]
    except (OSError, ValueError, IndexError):
        return None
    return stamps if len(stamps) == len(files) else None


def _named_stamps(files: Sequence[Path]) -> list[int] | None:
    stamps = [stamp for file in files if (stamp := _parse_epoch(file.stem)) is not None]
    # A time that several names share is when the recording began, not when each frame was taken.
    return stamps if len(set(stamps)) == len(files) else None


def _parse_time(line: str) -> int | None:
    if not (date := _DATE.search(line)):
        return _parse_epoch(line)
    stamp = int(np.datetime64(date[0], "ns").astype(np.int64))
    return stamp if 0 <= stamp < _END_OF_ROS_TIME_NS else None


def _parse_epoch(text: str) -> int | None:
    if not (matches := _EPOCH.findall(text)):
        return None
    seconds, fraction = matches[-1]
    stamp = int(seconds + fraction.lstrip("._-")[:9].ljust(9, "0"))
    return stamp if stamp < _END_OF_ROS_TIME_NS else None
