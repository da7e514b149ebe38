"""A LiDAR's scored objects as numbered rows, so that they are fitted as a sensor's frames are."""

from array import array
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice

import numpy as np

from ood_monitor.calibration.extraction import Extraction, Injection
from ood_monitor.calibration.plan import Part, Timeline
from ood_monitor.calibration.table import FeatureTable
from ood_monitor.calibration.traces import Trace
from ood_monitor.config import ObjectChain
from ood_monitor.errors import InvalidFrameError
from ood_monitor.faults.fault import SEVERITIES, Episode
from ood_monitor.features.objects.cropping import Crop
from ood_monitor.features.objects.distortions import OBJECT_FAULTS, distorted
from ood_monitor.features.objects.setup import ObjectFeatures
from ood_monitor.monitor.objects import read_crop
from ood_monitor.monitor.reading import Reading
from ood_monitor.monitor.scorer import Scorer

KEPT_CROPS = 2000
"""Faulted copies are made from a uniform sample of the fitting objects."""
_TRIES = 30
"""To find an object that is still scored after a fault, as few are after heavy dropout."""


class ObjectRows:
    """Each object belongs to a row of its LiDAR's timeline, and so shares that row's split."""

    def __init__(self, features: ObjectFeatures, sweeps: Timeline, seed: int) -> None:
        self._features, self._sweeps = features, sweeps
        self._rng = np.random.default_rng(seed)
        self._table = FeatureTable()
        self._sweep_of, self._class_of = array("q"), array("q")
        self._classes: dict[str, int] = {}
        self._unscored = np.zeros(len(sweeps.frames), np.int64)
        self._kept: list[tuple[int, Crop]] = []
        self._offered = 0

    def add(
        self, sweep: int, reading: Reading | InvalidFrameError | None, label: str, *, fits: bool
    ) -> None:
        """One box, as `read_crop` saw it."""
        if reading is None:
            self._unscored[sweep] += 1
            return
        if fits and isinstance(reading, Reading) and isinstance(reading.frame, Crop):
            self._offered += 1
            if len(self._kept) < KEPT_CROPS:
                self._kept.append((len(self._table), reading.frame))
            elif (slot := self._rng.integers(self._offered)) < KEPT_CROPS:
                self._kept[slot] = len(self._table), reading.frame
        self._table.append(reading)
        self._sweep_of.append(sweep)
        self._class_of.append(self._classes.setdefault(label, len(self._classes)))

    def parts(self, of_sweeps: Sequence[Part]) -> list[Part]:
        """The same parts with their objects' rows, less those that have none."""
        owner = np.full(len(self._sweeps.frames), len(of_sweeps))
        for index, part in enumerate(of_sweeps):
            owner[part.rows] = index
        owners = owner[np.array(self._sweep_of, np.intp)]
        ends = np.bincount(owners, minlength=len(of_sweeps)).cumsum()
        pieces = zip(of_sweeps, np.split(owners.argsort(kind="stable"), ends), strict=False)
        return [replace(part, rows=rows) for part, rows in pieces if len(rows)]

    def traces(self, of_sweeps: Sequence[Part], scorer: Scorer) -> list[Trace]:
        unscored = {part.id: int(self._unscored[part.rows].sum()) for part in of_sweeps}
        traces = self.extraction().scored_traces(self.parts(of_sweeps), scorer)
        return [replace(trace, unscored=unscored[trace.unit]) for trace in traces]

    def extraction(self) -> Extraction:
        ranks = np.argsort(np.argsort(list(self._classes)))
        sweep_of = np.array(self._sweep_of, np.intp)
        seen_s = len(np.unique(sweep_of)) * self._sweeps.period_s
        timeline = replace(
            self._sweeps,
            frames=self._sweeps.frames[sweep_of],
            period_s=seen_s / len(sweep_of) if len(sweep_of) else self._sweeps.period_s,
            labels=ranks[np.array(self._class_of, np.intp)] if len(ranks) > 1 else None,
        )
        return Extraction(timeline, self._features, frames=self._table)

    def with_copies(self, chain: ObjectChain) -> Extraction:
        """Copies teach the fault heads, and show which of the other detectors are blind."""
        data = self.extraction()
        faults = [OBJECT_FAULTS[name] for name in chain.faults or OBJECT_FAULTS]
        variants = [(fault, severity) for severity in SEVERITIES for fault in faults]
        copies = min(chain.faulted_copies, len(variants) * -(-len(self._kept) // 2))
        for fault, severity in islice(cycle(variants), copies):
            episode = Episode(severity, int(self._rng.integers(2**32)))
            for slot in self._rng.integers(len(self._kept), size=_TRIES):
                row, crop = self._kept[slot]
                copy = distorted(crop, fault, episode)
                if copy and isinstance(reading := read_crop(self._features, copy), Reading):
                    data.copies.append(reading)
                    data.injections.append(Injection(row, fault, episode))
                    break
        return data
