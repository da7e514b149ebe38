"""DeLong's comparison of AUROCs that were measured on the same frames, in O(n log n)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from ood_monitor.schema import Floats


@dataclass(frozen=True, eq=False)
class Placements:
    """An AUROC, and how far each frame's own share of rightly ordered pairs lies from it."""

    auroc: float
    nominal: Floats
    shifted: Floats


def place(nominal: Floats, shifts: Sequence[Floats]) -> list[Placements]:
    """Rank each shift's scores against the same nominal ones. A tie counts half."""
    levels, level_of, counts = np.unique(nominal, return_inverse=True, return_counts=True)
    below = np.append(0, counts.cumsum())
    placed = []
    for shifted in shifts:
        order = np.argsort(shifted)  # Searching for sorted keys is several times faster.
        left, right = (levels.searchsorted(shifted[order], side) for side in ("left", "right"))
        beats = np.empty(len(shifted))
        beats[order] = (below[left] + below[right]) / (2 * len(nominal))
        passed = np.bincount(np.append(left, right), minlength=len(below)).cumsum()
        area = float(beats.mean())
        beaten = 1 - area - passed / (2 * len(shifted))
        placed.append(Placements(area, beaten[level_of], beats - area))
    return placed


def error_terms(placed: Sequence[Placements]) -> Floats:
    """A term per independent still, whose squares add up to the variance of the mean AUROC.

    One score's terms less another's are those of the difference between their AUROCs.
    """
    sides = [np.sum([p.nominal for p in placed], axis=0), *(p.shifted for p in placed)]
    return np.concatenate([s / (len(placed) * math.sqrt(len(s) * (len(s) - 1))) for s in sides])


def delong_p_values(gains: Floats, errors: Floats) -> Floats:
    """One-sided, against no gain, from differences of AUROC and their standard errors."""
    return np.asarray(ndtr(-gains / np.maximum(errors, 1e-12)))
