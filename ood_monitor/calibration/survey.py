"""A first pass, which decodes nothing: when each frame was taken, and its hash."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ood_monitor.calibration.drives import RecordingFacts
from ood_monitor.calibration.manifest import Labels, Manifest
from ood_monitor.errors import RecordingError
from ood_monitor.progress import Progress
from ood_monitor.recordings.labels import read_labels
from ood_monitor.recordings.opening import open_recording, require_sensors
from ood_monitor.recordings.recording import Recording

YEAR_2000_NS = 946_684_800 * 10**9
DAY_NS = 86_400 * 10**9
NAMED_TIME = re.compile(r"(?<!\d)(20\d\d)[-_.]?(\d\d)[-_.]?(\d\d)[-_ T]?(\d\d)[-_.:]?(\d\d)")
# A driver may send each frame a few times. A frame that comes more often is blank or frozen.
MOST_REPEATS = 8
FRAME_FACTS = np.dtype([("stamp_ns", "i8"), ("received_ns", "i8"), ("fingerprint", "u8")])


@dataclass(frozen=True, eq=False, kw_only=True)
class Surveyed(RecordingFacts):
    recording: Recording
    frames: Mapping[str, NDArray[np.void]] = field(repr=False)
    """By topic, a FRAME_FACTS row for each message."""
    labels: Mapping[str, NDArray[np.str_] | None] = field(repr=False)
    """By topic, each message's class."""


def survey(paths: Sequence[Path], manifest: Manifest | None, progress: Progress) -> list[Surveyed]:
    # Open and label everything first, so that a mistyped last argument fails at once.
    recordings = [open_recording(path) for path in paths]
    for recording in recordings:
        require_sensors(recording)
    labels = [manifest.labels(path) if manifest else Labels("", {}) for path in paths]
    surveyed = []
    with progress("Reading recordings", len(recordings)) as advance:
        for recording, label in zip(recordings, labels, strict=True):
            surveyed.append(_survey_one(recording, label))
            advance()
    return surveyed


def _survey_one(recording: Recording, labels: Labels) -> Surveyed:
    rows: dict[str, list[tuple[int, int, int]]] = {
        name: [] for name, topic in recording.topics.items() if topic.kind
    }
    for sample in recording.samples(list(rows)):
        rows[sample.topic].append((sample.stamp_ns, sample.received_ns, sample.fingerprint()))
    frames = {topic: np.array(found, FRAME_FACTS) for topic, found in rows.items() if found}
    if not frames:
        raise RecordingError(f"{recording.path} holds no camera or LiDAR frame.")
    fingerprints = np.concatenate([facts["fingerprint"] for facts in frames.values()])
    distinct, counts = np.unique(fingerprints, return_counts=True)
    name = str(recording.path.resolve())
    span_ns = _span(list(frames.values())) if recording.has_stamps else _named_time(recording.path)
    content = np.sort(fingerprints).tobytes()
    # Two outings with a dead sensor look alike, and both must count against the certificate.
    is_dead = len(distinct) <= len(frames) < len(fingerprints)
    return Surveyed(
        name=name,
        digest=hashlib.sha256(content + repr(span_ns or name).encode() * is_dead).hexdigest()[:32],
        span_ns=span_ns,
        fingerprints=distinct[:0] if is_dead else distinct[counts <= MOST_REPEATS],
        group=labels.group,
        strata=labels.strata,
        recording=recording,
        frames=frames,
        labels={
            topic: read_labels(recording, topic, facts["received_ns"])
            for topic, facts in frames.items()
        },
    )


def _span(topics: list[NDArray[np.void]]) -> tuple[int, int] | None:
    """When it was recorded: by the headers, unless those count from a device's boot."""
    frames = np.concatenate(topics)
    dated = frames["stamp_ns"][frames["stamp_ns"] >= YEAR_2000_NS]
    times = frames["received_ns"]
    if len(dated):
        # A sensor's default date, before it has the time, must not tie all drives together.
        middle = np.sort(dated)[len(dated) // 2]
        times = dated[np.abs(dated - middle) <= np.ptp(times) + DAY_NS]
    return (int(times.min()), int(times.max())) if times.any() else None


def _named_time(path: Path) -> tuple[int, int] | None:
    """Dashcams and recorders put the start in the name, as in 20240501_1030.mp4."""
    if found := NAMED_TIME.search(path.resolve().name):
        with suppress(ValueError):
            start = datetime.strptime("".join(found.groups()) + "Z", "%Y%m%d%H%M%z")
            return (int(start.timestamp()) * 10**9,) * 2
    return None
