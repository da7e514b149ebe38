"""The frames that an audit judges on, and the independent units that they come in."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from ood_monitor.errors import ConfigError
from ood_monitor.schema import Floats
from ood_monitor.stats.bootstrap import Scored
from ood_monitor.stats.fusion import FusionMethod, fuse
from ood_monitor.stats.null import EmpiricalNull

Rows = NDArray[np.intp]

# Any more are dealt into this many lots, which are as independent as what they hold.
MAX_UNITS = 500


@dataclass(frozen=True, eq=False)
class Frames:
    """The nominal frames (side 0), then each shift's, end to end."""

    detectors: tuple[str, ...]
    scores: Floats
    evidence: dict[FusionMethod, Floats]
    """A row per detector: its score on the scale on which that method combines them."""
    side: Rows
    unit: Rows
    stills: tuple[bool, ...]
    """For each side."""

    @classmethod
    def of(
        cls, nulls: Mapping[str, EmpiricalNull], nominal: Scored, shifts: Mapping[str, Scored]
    ) -> "Frames":
        if not shifts:
            raise ConfigError("A fusion audit needs shifted frames: name a shift or inject faults.")
        for name, scored in (("nominal", nominal), *shifts.items()):
            _check(name, scored.scores, len(nulls))
        sides = [nominal, *shifts.values()]
        scores = np.concatenate([scored.scores for scored in sides], dtype=np.float64)
        scores[np.isinf(scores).any(axis=1)] = np.inf
        side = np.repeat(np.arange(len(sides)), [len(scored.scores) for scored in sides])
        evidence = {
            method: np.array(
                [fuse(method, [null], scores[:, [i]]) for i, null in enumerate(nulls.values())]
            )
            for method in get_args(FusionMethod)
        }
        stills = tuple(scored.groups is None for scored in sides)
        return cls(tuple(nulls), scores, evidence, side, _units(sides, side), stills)

    def by_side(self, values: NDArray[Any]) -> list[NDArray[Any]]:
        return np.split(values, self.side.searchsorted(np.arange(1, len(self.stills))))


def _check(name: str, scores: Floats, detectors: int) -> None:
    if scores.ndim != 2 or scores.shape[1] != detectors or not scores.size:
        raise ConfigError(
            f"{name} needs a row of {detectors} scores for each of one or more frames, "
            f"not the shape {scores.shape}."
        )
    if not (scores > -np.inf).all():
        raise ConfigError(f"{name} has a score that is NaN or -inf. Invalid frames score +inf.")


def _units(sides: list[Scored], side: Rows) -> Rows:
    """Drives numbered from 0, with the same number on every side, and then the stills."""
    driven = np.array([scored.groups is not None for scored in sides])[side]
    ids = np.concatenate([np.empty(0, int), *(s.groups for s in sides if s.groups is not None)])
    drives, drive_of = np.unique(ids, return_inverse=True)
    unit = np.empty(len(side), np.intp)
    unit[driven] = drive_of % MAX_UNITS
    unit[~driven] = min(len(drives), MAX_UNITS) + np.arange((~driven).sum()) % MAX_UNITS
    return unit
