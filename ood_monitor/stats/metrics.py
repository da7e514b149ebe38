"""How well scores separate shifted from nominal frames. Invalid frames, at +inf, rank highest."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ood_monitor.schema import Floats


class CurveMetrics(NamedTuple):
    auroc: Floats
    aupr: Floats
    fpr95: Floats


def auroc(nominal: ArrayLike, shifted: ArrayLike) -> float:
    """The chance that a shifted frame scores above a nominal one, a tie counting half."""
    return float(curve_metrics(*_flagged_counts(nominal, shifted)).auroc)


def aupr(nominal: ArrayLike, shifted: ArrayLike) -> float:
    """Average precision, with shifted frames as the positives."""
    return float(curve_metrics(*_flagged_counts(nominal, shifted)).aupr)


def fpr95(nominal: ArrayLike, shifted: ArrayLike) -> float:
    """The share of nominal frames flagged when at least 95% of the shifted ones are."""
    return float(curve_metrics(*_flagged_counts(nominal, shifted)).fpr95)


def curve_metrics(false: Floats, true: Floats) -> CurveMetrics:
    """From the nominal and shifted weight flagged as the threshold falls, along the last axis."""
    nominal, shifted = false[..., -1], true[..., -1]
    area = np.einsum("...i,...i", np.diff(false), true[..., 1:] + true[..., :-1]) / 2
    precision = true / np.maximum(true + false, np.finfo(float).tiny)
    at_95 = np.argmax(true / true[..., -1:] >= 0.95, axis=-1, keepdims=True)
    return CurveMetrics(
        area / (nominal * shifted),
        np.einsum("...i,...i", np.diff(true), precision[..., 1:]) / shifted,
        np.take_along_axis(false, at_95, axis=-1)[..., 0] / nominal,
    )


def _flagged_counts(nominal: ArrayLike, shifted: ArrayLike) -> tuple[Floats, Floats]:
    """Nominal and shifted frames flagged as the threshold falls past each distinct score."""
    sides = [np.sort(-np.asarray(scores, dtype=np.float64)) for scores in (nominal, shifted)]
    if any(not side.size or np.isnan(side[-1]) for side in sides):
        raise ValueError("a metric needs both nominal and shifted scores, and none that is NaN")
    thresholds = np.union1d(*sides)
    false, true = (np.append(0.0, side.searchsorted(thresholds, "right")) for side in sides)
    return false, true
