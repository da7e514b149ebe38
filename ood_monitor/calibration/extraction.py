"""The streaming pass that turns recordings into feature tables."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count, cycle, islice
from typing import Any

import numpy as np

from ood_monitor.calibration.drives import Drive
from ood_monitor.calibration.plan import Part, Plan, Stream, Timeline, rows_of, spread
from ood_monitor.calibration.survey import Surveyed
from ood_monitor.calibration.table import FeatureTable
from ood_monitor.calibration.traces import Trace
from ood_monitor.config import Chain
from ood_monitor.errors import InvalidFrameError, RecordingError
from ood_monitor.faults.fault import SEVERITIES, Episode, Fault
from ood_monitor.faults.registry import FAULTS
from ood_monitor.features.extractor import Extractor
from ood_monitor.features.lidar.extractor import LidarExtractor
from ood_monitor.monitor.reading import FrozenWatch, Reading, read_frame
from ood_monitor.monitor.scorer import Scorer
from ood_monitor.parallel import ordered_map
from ood_monitor.progress import Progress
from ood_monitor.recordings.recording import Sample
from ood_monitor.schema import Floats
from ood_monitor.sensors.frames import Frame, SensorKind

GEOMETRY_FRAMES = 60
# Geometry is learned from the start of each recording, to spare a pass over all of it.
GEOMETRY_REACH = 300


@dataclass(frozen=True)
class Injection:
    """A faulted copy to make of one row."""

    row: int
    fault: Fault[Any]
    episode: Episode


@dataclass
class Extraction:
    """One sensor's work and, once done, its features."""

    timeline: Timeline
    extractor: Extractor
    wanted: Sequence[Injection] = ()
    last_layers: Mapping[str, tuple[Floats, Floats]] = field(default_factory=dict)
    frames: FeatureTable = field(default_factory=FeatureTable)
    copies: FeatureTable = field(default_factory=FeatureTable)
    injections: list[Injection] = field(default_factory=list)
    """What each row of `copies` is."""

    def traces(self, parts: Sequence[Part], scores: Floats) -> list[Trace]:
        """The parts as the certificate sees them, given a score for each of their rows."""
        stamps_ns = self.timeline.frames["stamp_ns"]
        pieces = np.split(scores, np.cumsum([len(part.rows) for part in parts]))
        return [
            Trace(part.id, part.strata, stamps_ns[part.rows], piece, part.drive)
            for part, piece in zip(parts, pieces, strict=False)
        ]

    def scored_traces(self, parts: Sequence[Part], scorer: Scorer) -> list[Trace]:
        return self.traces(parts, self.frames.scores(scorer.score, rows_of(parts)))


def geometry_sample(plan: Plan) -> Iterator[Frame]:
    """Some frames from each fitting recording, and none from a certifying one."""
    fitting = np.zeros(len(plan.timeline.frames), bool)
    fitting[rows_of(plan.fitting)] = True
    streams = [stream for stream in plan.timeline.streams if fitting[stream.rows].any()]
    for stream in streams:
        early = np.flatnonzero(fitting[stream.rows])[:GEOMETRY_REACH]
        chosen = set(spread(early, -(-GEOMETRY_FRAMES // len(streams))).tolist())
        samples = islice(stream.source.recording.samples([stream.topic]), max(chosen) + 1)
        for index, sample in enumerate(samples):
            if index in chosen:
                with suppress(InvalidFrameError):
                    yield sample.decode()


def plan_injections(
    parts: Sequence[Part], chain: Chain, kind: SensorKind, seed: int
) -> list[Injection]:
    """Faulted copies spread evenly over the parts, the faults and the severities."""
    if not any(detector.learns_from_faults for detector in chain.detectors.values()):
        return []
    rng = np.random.default_rng(seed)
    faults = [FAULTS[kind][name] for name in chain.faults or FAULTS[kind]]
    variants = [(fault, severity) for severity in SEVERITIES for fault in faults]
    # A few frames cannot teach more through ever more copies of themselves.
    copies = min(chain.faulted_copies, len(variants) * -(-len(rows_of(parts)) // 2))
    owners = rng.permutation(np.resize(rng.permutation(len(parts)), copies))
    return [
        Injection(
            int(rng.choice(parts[owner].rows)), fault, Episode(severity, int(rng.integers(2**32)))
        )
        for owner, (fault, severity) in zip(owners, cycle(variants))
    ]


@dataclass(frozen=True)
class _Task:
    job: Extraction
    sample: Sample
    injection: Injection | None = None

    def run(self) -> "tuple[_Task, Reading | InvalidFrameError]":
        return self, read_frame(self.job.extractor, self._frame)

    def _frame(self) -> Frame:
        frame = self.sample.decode()
        if not self.injection:
            return frame
        fault, episode = self.injection.fault, self.injection.episode
        if isinstance(self.job.extractor, LidarExtractor):
            faulted = self.job.extractor.struck(frame, fault, episode)
        else:
            faulted = fault.apply(frame, episode).frame
        if faulted is frame:
            raise InvalidFrameError("unchanged", "This fault does not apply to this sensor.")
        return faulted


def extract(
    drives: Sequence[Drive[Surveyed]], jobs: Mapping[str, Extraction], progress: Progress
) -> None:
    """Fill every job's tables, reading each recording once for all its sensors."""
    frozen = {id(job): FrozenWatch(job.timeline.period_s) for job in jobs.values()}
    total = sum(len(job.timeline.frames) + len(job.wanted) for job in jobs.values())
    with progress("Describing frames", total) as advance:
        for task, reading in ordered_map(_Task.run, _tasks(drives, jobs)):
            job = task.job
            if not task.injection:
                job.frames.append(frozen[id(job)].check(reading))
            elif isinstance(reading, Reading):
                job.copies.append(reading)
                job.injections.append(task.injection)
            advance()
    for name, job in jobs.items():
        if len(job.frames) != len(job.timeline.frames):
            raise RecordingError(f"A recording of {name} changed while it was being read.")


def _tasks(drives: Sequence[Drive[Surveyed]], jobs: Mapping[str, Extraction]) -> Iterator[_Task]:
    by_source: dict[Surveyed, list[tuple[str, Stream]]] = defaultdict(list)
    wanted: dict[tuple[str, int], list[Injection]] = defaultdict(list)
    for name, job in jobs.items():
        for stream in job.timeline.streams:
            by_source[stream.source].append((name, stream))
        for injection in job.wanted:
            wanted[name, injection.row].append(injection)
    for source in (r for drive in drives for r in drive.recordings if r in by_source):
        rows = {name: count(int(stream.rows[0])) for name, stream in by_source[source]}
        sensors = {stream.topic: name for name, stream in by_source[source]}
        for sample in source.recording.samples(list(sensors)):
            name = sensors[sample.topic]
            yield _Task(jobs[name], sample)
            for injection in wanted.get((name, next(rows[name])), ()):
                yield _Task(jobs[name], sample, injection)
