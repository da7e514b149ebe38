"""A first pass, which decodes nothing: when each frame was taken, and its hash."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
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
    return Surveyed(
        name=str(recording.path.resolve()),
        digest=hashlib.sha256(np.sort(fingerprints).tobytes()).hexdigest()[:32],
        span_ns=_span(list(frames.values())) if recording.has_stamps else None,
        fingerprints=distinct[counts == 1],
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
    times = dated if len(dated) else frames["received_ns"]
    return (int(times.min()), int(times.max())) if times.any() else None
