"""Drives through the production monitors, as recorded and with faults injected."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np
import xxhash

from ood_monitor.calibration.drives import Drive
from ood_monitor.calibration.plan import Rows, Timeline, build_timelines
from ood_monitor.calibration.survey import Surveyed
from ood_monitor.errors import InvalidFrameError
from ood_monitor.evaluation.replays.runs import Condition, Run
from ood_monitor.faults.fault import Episode
from ood_monitor.faults.registry import FAULTS
from ood_monitor.monitor.monitor import Monitor
from ood_monitor.monitor.reading import Reading
from ood_monitor.parallel import ordered_map
from ood_monitor.progress import Progress
from ood_monitor.recordings.recording import Sample
from ood_monitor.recordings.rig import Sensor

# Long enough for the slowest alarm, and short enough to try every fault on every drive.
FAULT_S = 3.0
LEAST_FAULTED_FRAMES = 10


@dataclass(frozen=True)
class Stretch:
    """The rows of a sensor's timeline that a run judges."""

    run: Run
    rows: Rows
    seed: int
    period_s: float

    def holds(self, row: int) -> bool:
        index = self.rows.searchsorted(row)
        return bool(index < len(self.rows) and self.rows[index] == row)

    def episode(self, severity: int, row: int) -> Episode:
        """Stills stay independent only if each gets mud of its own."""
        seed = self.seed + row * self.run.condition.stills
        return Episode(severity, seed, float(row - self.rows[0]) * self.period_s)


def play_drives(
    drives: Sequence[Drive[Surveyed]],
    numbers: Mapping[str, int],
    sensors: Mapping[str, Sensor],
    monitors: Mapping[str, Monitor],
    conditions: Mapping[str, Sequence[Condition]],
    progress: Progress,
    title: str,
) -> None:
    """Add a run per drive to each sensor's conditions. `numbers` gives each recording's drive."""
    plans = []
    for drive in drives:
        first = drive.recordings[0]
        timelines = build_timelines([drive], sensors)
        stretches = {
            name: [
                _stretch(
                    Run(condition, numbers[first.name], Path(first.name).name, monitors[name]),
                    timeline,
                )
                for condition in conditions[name]
            ]
            for name, timeline in timelines.items()
        }
        plans.append((drive, timelines, stretches))
    total = sum(len(s.rows) for *_, by_sensor in plans for each in by_sensor.values() for s in each)
    tasks = (task for plan in plans for task in _tasks(*plan))
    with progress(title, total) as advance:
        for run, stamp_ns, reading in ordered_map(_read, tasks):
            if reading is not None:
                run.add(reading, stamp_ns)
            advance()


def _stretch(run: Run, timeline: Timeline) -> Stretch:
    """The whole drive or, for a fault, a few seconds at a place that the drive's id picks."""
    [drive] = timeline.drives
    seed = xxhash.xxh32_intdigest(f"{drive.id}/{run.condition.name}".encode())
    if not run.condition.fault:
        return Stretch(run, drive.rows, seed, timeline.period_s)
    length = max(round(FAULT_S / timeline.period_s), LEAST_FAULTED_FRAMES)
    start = np.random.default_rng(seed).integers(max(len(drive.rows) - length, 0) + 1)
    return Stretch(run, drive.rows[start : start + length], seed, timeline.period_s)


def _tasks(
    drive: Drive[Surveyed],
    timelines: Mapping[str, Timeline],
    stretches: Mapping[str, Sequence[Stretch]],
) -> Iterator[tuple[Stretch, Sample, int]]:
    rows = {name: count() for name in timelines}
    for source in drive.recordings:
        sensors = {
            stream.topic: name
            for name, timeline in timelines.items()
            for stream in timeline.streams
            if stream.source is source
        }
        for sample in source.recording.samples(list(sensors)):
            name = sensors[sample.topic]
            row = next(rows[name])
            for stretch in stretches[name]:
                if stretch.holds(row):
                    yield stretch, sample, row


def _read(
    task: tuple[Stretch, Sample, int],
) -> tuple[Run, int, Reading | InvalidFrameError | None]:
    """No reading where a fault cannot strike: a frame already damaged is no catch of that fault."""
    stretch, sample, row = task
    run, choice = stretch.run, stretch.run.condition.fault
    if choice is None:
        return run, sample.stamp_ns, run.monitor.read(sample.decode)
    try:
        clean = sample.decode()
    except InvalidFrameError:
        return run, sample.stamp_ns, None
    fault = FAULTS[run.monitor.settings.kind][choice.name]
    faulted = fault.apply(clean, stretch.episode(choice.severity, row)).frame
    return run, sample.stamp_ns, None if faulted is clean else run.monitor.read(lambda: faulted)
