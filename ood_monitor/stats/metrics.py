"""How well scores separate shifted from nominal frames. Invalid frames, at +inf, rank highest."""

import numpy as np
from numpy.typing import ArrayLike

from ood_monitor.schema import Floats


def auroc(nominal: ArrayLike, shifted: ArrayLike) -> float:
    """The chance that a shifted frame scores above a nominal one, a tie counting half."""
    false, true = _flagged_counts(nominal, shifted)
    return float(np.diff(false) @ (true[1:] + true[:-1]) / (2 * false[-1] * true[-1]))


def aupr(nominal: ArrayLike, shifted: ArrayLike) -> float:
    """Average precision, with shifted frames as the positives."""
    false, true = _flagged_counts(nominal, shifted)
    return float(np.diff(true) @ (true[1:] / (true[1:] + false[1:])) / true[-1])


def fpr95(nominal: ArrayLike, shifted: ArrayLike) -> float:
    """The share of nominal frames flagged when at least 95% of the shifted ones are."""
    false, true = _flagged_counts(nominal, shifted)
    return float(false[np.argmax(true / true[-1] >= 0.95)] / false[-1])


def _flagged_counts(nominal: ArrayLike, shifted: ArrayLike) -> tuple[Floats, Floats]:
    """Nominal and shifted frames flagged as the threshold falls past each distinct score."""
    sides = [np.sort(-np.asarray(scores, dtype=np.float64)) for scores in (nominal, shifted)]
    if any(not side.size or np.isnan(side[-1]) for side in sides):
        raise ValueError("a metric needs both nominal and shifted scores, and none that is NaN")
    thresholds = np.union1d(*sides)
    false, true = (np.append(0.0, side.searchsorted(thresholds, "right")) for side in sides)
    return false, true
