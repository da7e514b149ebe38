"""Verdicts for recordings, as a CSV file."""

import csv
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

from ood_monitor.errors import OutputError
from ood_monitor.evaluation.benchmarks.object_file import plan_objects, write_objects
from ood_monitor.files import staged
from ood_monitor.monitor.monitor import Monitor
from ood_monitor.monitor.replay import replay, require_topics, sensors_on_topics
from ood_monitor.monitor.verdict import Verdict
from ood_monitor.parallel import WORKERS
from ood_monitor.profile.profile import Profile, objects_of
from ood_monitor.progress import Progress, silent
from ood_monitor.recordings.opening import open_recording
from ood_monitor.recordings.recording import gathered_notes
from ood_monitor.spreadsheet import as_text

COLUMNS = (
    *("drive", "sensor", "stamp_ns", "status", "score", "p_value", "alarm", "cause"),
    *("detail", "sector_from_deg", "sector_to_deg", "drift"),
)


@dataclass
class Tally:
    """What one sensor did on one recording."""

    statuses: Counter[str] = field(default_factory=Counter)
    causes: Counter[str] = field(default_factory=Counter)
    in_alarm: int = 0

    def add(self, verdict: Verdict) -> None:
        self.statuses[verdict.status] += 1
        self.causes.update([verdict.cause] if verdict.flagged else [])
        self.in_alarm += verdict.alarm


@dataclass(frozen=True)
class Scored:
    tallies: dict[tuple[str, str], Tally]
    notes: list[str]


def score_to_csv(
    profile: Profile,
    drives: Sequence[str],
    output: Path,
    *,
    topics: Mapping[str, str] | None = None,
    objects: Path | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Scored:
    """A row per frame and sensor. `topics` names other topics than those seen at calibration.

    `objects` is a second file, for object verdicts. Their boxes' topic is that of `SENSOR/objects`.
    """
    if objects and objects.resolve() == output.resolve():
        raise OutputError("The verdicts of frames and of objects need a file each.")
    others = dict(topics or {})
    box_topics = {
        name: others.pop(objects_of(name)) for name in profile.sensors if objects_of(name) in others
    }
    recordings = {drive: open_recording(Path(drive)) for drive in drives}
    sensors = sensors_on_topics(profile, others, list(recordings.values()))
    found = {drive: require_topics(sensors, recording) for drive, recording in recordings.items()}
    jobs = plan_objects(profile, recordings, found, box_topics) if objects else []
    present = [name for name in sensors if any(name in each for each in found.values())]
    monitors = {name: Monitor(profile, name, WORKERS) for name in present}
    detectors = {
        f"p_{key}": None for name in present for key in profile.sensors[name].chain.detectors
    }
    total = sum(recordings[d].topics[topic].messages for d in found for topic in found[d].values())

    tallies = {(drive, name): Tally() for drive in found for name in found[drive]}
    with _new_csv(output, overwrite) as file, progress("Scoring frames", total) as advance:
        table = csv.DictWriter(file, [*COLUMNS, *detectors])
        table.writeheader()
        for drive, recording in recordings.items():
            by_topic = {topic: monitors[name] for name, topic in found[drive].items()}
            for verdict in replay(recording, by_topic):
                table.writerow(_row(drive, verdict))
                tallies[drive, verdict.sensor].add(verdict)
                advance()

    notes = list(gathered_notes(recordings.values()))
    for drive in found:
        if missing := [name for name in sensors if name not in found[drive]]:
            notes.append(f"{drive}: no frames of {', '.join(missing)}, so no verdicts for them.")
    if objects:
        with (
            _new_csv(objects, overwrite) as file,
            progress("Scoring objects", len(jobs)) as advance,
        ):
            for summary in write_objects(jobs, file):
                notes.append(summary)
                advance()
    return Scored(tallies, notes)


@contextmanager
def _new_csv(path: Path, overwrite: bool) -> Iterator[TextIO]:
    with (
        staged(path, overwrite=overwrite) as draft,
        draft.open("w", newline="", encoding="utf-8", errors="surrogateescape") as file,
    ):
        yield file


def _row(drive: str, verdict: Verdict) -> dict[str, object]:
    values = (
        *(as_text(drive), verdict.sensor, verdict.stamp_ns, verdict.status),
        *(verdict.score, verdict.p_value, str(verdict.alarm).lower(), verdict.cause),
        *(as_text(verdict.detail), *(verdict.sector_deg or ("", "")), str(verdict.drift).lower()),
    )
    p_values = {f"p_{name}": p for name, p in verdict.detector_p_values.items()}
    return p_values | dict(zip(COLUMNS, values, strict=True))
