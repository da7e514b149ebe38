"""Paired tests of every candidate against the deployed fusion and against each single score."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from ood_monitor.evaluation.audit.frames import Frames
from ood_monitor.evaluation.audit.result import Standing
from ood_monitor.schema import Floats
from ood_monitor.stats.bootstrap import Interval, Scored, paired_p_values
from ood_monitor.stats.delong import Placements, delong_p_values, error_terms
from ood_monitor.stats.multiplicity import holm

MIN_DRIVES = 5
MIN_STILLS = 20

Placed = Sequence[Placements]


def has_enough_units(frames: Frames, shift: int) -> bool:
    units = frames.by_side(frames.unit)
    return all(
        len(np.unique(units[side])) >= (MIN_STILLS if frames.stills[side] else MIN_DRIVES)
        for side in (0, 1 + shift)
    )


class Comparison:
    """On the mean AUROC over some shifts. It keeps little of each candidate, as there are many."""

    def __init__(
        self, frames: Frames, shifts: Sequence[int], deployed: Placed, singles: Sequence[Placed]
    ) -> None:
        self._shifts = shifts
        self._stills = all(frames.stills)
        self._testable = all(has_enough_units(frames, shift) for shift in shifts)
        units = frames.by_side(frames.unit)
        self._units = [units[0], *(units[1 + shift] for shift in shifts)]
        self._unit_count = int(frames.unit.max()) + 1
        self._reference_aurocs = np.array([self._auroc(p) for p in (deployed, *singles)])
        self._reference_terms = [self._terms(p) for p in (deployed, *singles) if self._testable]
        self._aurocs: list[float] = []
        self._errors: list[list[float]] = []
        self._drive_terms: list[Floats] = []

    def add(self, placed: Placed) -> None:
        self._aurocs.append(self._auroc(placed))
        if not self._testable:
            return
        terms = self._terms(placed)
        self._errors.append([float(np.linalg.norm(terms - r)) for r in self._reference_terms])
        if not self._stills:
            self._drive_terms.append(terms)

    def standings(self, seed: int) -> list[Standing]:
        """In the order added."""
        gains = np.subtract.outer(self._aurocs, self._reference_aurocs)
        p = self._p_values(gains, seed) if self._testable else None
        return [
            Standing(
                auroc=self._aurocs[row],
                over_deployed=interval,
                p_deployed=None if p is None else p[row, 0],
                over_best_single=gains[row, 1:].min(),
                p_best_single=None if p is None else p[row, 1:].max(),
            )
            for row, interval in enumerate(self._intervals(gains[:, 0]))
        ]

    def _auroc(self, placed: Placed) -> float:
        return sum(placed[shift].auroc for shift in self._shifts) / len(self._shifts)

    def _terms(self, placed: Placed) -> Floats:
        chosen = [placed[shift] for shift in self._shifts]
        if self._stills:
            return error_terms(chosen)
        nominal = np.sum([p.nominal for p in chosen], axis=0)
        return np.asarray(self._by_drive([nominal, *(p.shifted for p in chosen)]).sum(axis=0))

    def _by_drive(self, sides: Sequence[Floats]) -> Floats:
        """Each drive's part in each side's mean, and so in the mean over shifts."""
        parts = [
            np.bincount(units, values, self._unit_count) / len(units)
            for units, values in zip(self._units, sides, strict=True)
        ]
        return np.array(parts) / len(self._shifts)

    def _p_values(self, gains: Floats, seed: int) -> Floats:
        """A row per candidate and a column per reference."""
        if self._stills:
            raw = delong_p_values(gains, np.array(self._errors))
            return np.column_stack([holm(column) for column in raw.T])
        shares = self._by_drive([np.ones(len(units)) for units in self._units])
        weights = np.hypot(shares[0] * len(self._shifts), shares[1:].sum(axis=0))
        terms = np.array(self._drive_terms)
        p = np.column_stack(
            [
                paired_p_values(gain, terms - reference, weights, seed=seed)
                for gain, reference in zip(gains.T, self._reference_terms, strict=True)
            ]
        )
        # A gain on injected faults rests on the nominal drives, however many others there are.
        return np.asarray(np.maximum(p, 0.5 ** len(np.unique(self._units[0]))))

    def _intervals(self, gains: Floats) -> list[Interval]:
        if not self._testable:
            return [Interval(value=gain) for gain in gains]
        sides = (Scored(np.empty(len(u)), None if self._stills else u) for u in self._units)
        units = max(2.0, min(side.effective_units() for side in sides))
        reach = stdtrit(units - 1, 0.975) * (1 if self._stills else math.sqrt(units / (units - 1)))
        return [
            Interval(value=gain, low=max(gain - margin, -1), high=min(gain + margin, 1))
            for gain, margin in zip(gains, reach * np.array(self._errors)[:, 0], strict=True)
        ]
