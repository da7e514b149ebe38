"""Object verdicts for recordings, as a CSV file."""

import csv
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TextIO

from ood_monitor.errors import ProfileError, RecordingError
from ood_monitor.monitor.objects import BOX_COLUMNS, NO_OBJECTS, ObjectMonitor, SceneVerdict
from ood_monitor.monitor.replay import replay_objects
from ood_monitor.profile.profile import Profile, objects_of
from ood_monitor.recordings.boxes import box_sources
from ood_monitor.recordings.recording import Recording
from ood_monitor.sensors.boxes import PROPOSALS
from ood_monitor.spreadsheet import as_text

COLUMNS = (
    *("drive", "sensor", "stamp_ns", "object", "label", "status", "score", "p_value", "cause"),
    *("detail", "points", *BOX_COLUMNS),
)


@dataclass(frozen=True)
class ObjectJob:
    drive: str
    recording: Recording
    monitor: ObjectMonitor
    topic: str
    source: str


def plan_objects(
    profile: Profile,
    recordings: Mapping[str, Recording],
    topics: Mapping[str, Mapping[str, str]],
    box_topics: Mapping[str, str],
) -> list[ObjectJob]:
    """`topics` gives each drive's sensors. It refuses before any frame is scored."""
    lidars = [name for name, sensor in profile.sensors.items() if sensor.objects]
    if not lidars:
        raise ProfileError(NO_OBJECTS.format("any sensor"))
    jobs = []
    for monitor in (ObjectMonitor(profile, name) for name in sorted({*lidars, *box_topics})):
        source = monitor.settings.source
        if source != PROPOSALS and monitor.sensor in box_topics:
            source = "/" + box_topics[monitor.sensor].lstrip("/")
        for drive, recording in recordings.items():
            if monitor.sensor not in topics[drive]:
                continue
            if source not in (PROPOSALS, *(found := box_sources(recording))):
                raise RecordingError(
                    f"{drive} has no boxes on {source}. Box topics: {', '.join(found) or 'none'}. "
                    f"Name another with --topic {objects_of(monitor.sensor)}=TOPIC."
                )
            jobs.append(ObjectJob(drive, recording, monitor, topics[drive][monitor.sensor], source))
    return jobs


def write_objects(jobs: list[ObjectJob], file: TextIO) -> Iterator[str]:
    """A row per box, and one per box message that is of no use. Yields each job's summary."""
    detectors = {f"p_{key}": None for job in jobs for key in job.monitor.settings.chain.detectors}
    table = csv.DictWriter(file, [*COLUMNS, *detectors])
    table.writeheader()
    for job in jobs:
        statuses: Counter[object] = Counter()
        for scene in replay_objects(job.recording, job.topic, job.source, job.monitor):
            where = {
                "drive": as_text(job.drive),
                "sensor": scene.sensor,
                "stamp_ns": scene.stamp_ns,
            }
            for row in _rows(scene):
                table.writerow(where | row)
                statuses[row["status"]] += 1
        counts = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
        yield f"{job.drive}, {objects_of(job.monitor.sensor)}: {counts or 'no boxes'}."


def _rows(scene: SceneVerdict) -> Iterator[dict[str, object]]:
    if scene.status == "invalid" and not scene.objects:
        yield {"status": scene.status, "cause": scene.cause, "detail": as_text(scene.detail)}
    for number, row in enumerate(scene.rows("p_")):
        yield row | {"object": number, "label": as_text(str(row["label"]))}
