"""Intervals from a bootstrap over drives.

Each round gives every drive a random exponential weight (Rubin's Bayesian bootstrap). A drive has
one weight wherever it appears, so faulted copies move with their originals, and no round leaves a
side empty. A still is a drive of one frame.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

from ood_monitor.schema import Floats, Schema
from ood_monitor.stats.metrics import aupr, auroc, curve_metrics, fpr95
from ood_monitor.stats.multiplicity import max_t

Groups = NDArray[np.integer[Any]]

# Rounds work on bins of scores, which are finest in each side's tails and where FPR95 is read.
_EDGE_LEVELS = np.sin(np.linspace(0, np.pi / 2, 256)) ** 2
_FPR95_LEVELS = np.linspace(0.04, 0.06, 128)
_WEIGHTS_AT_ONCE = 2_000_000


@dataclass(frozen=True, eq=False)
class Scored:
    scores: Floats
    """A value or a row per frame. Invalid frames score +inf."""
    groups: Groups | None = None
    """Each frame's drive, or None for independent stills."""

    def __post_init__(self) -> None:
        if self.groups is not None and len(self.groups) != len(self.scores):
            raise ValueError(f"{len(self.scores)} scores need as many drive ids")

    def effective_units(self) -> float:
        """How many drives of equal length these are worth. It is 1 only for a single one."""
        if self.groups is None:
            return len(self.scores)
        sizes = np.unique(self.groups, return_counts=True)[1]
        return float(sizes.sum() ** 2 / (sizes @ sizes))


class Interval(Schema):
    """There are no ends with fewer than two drives, since one says nothing about the next."""

    value: float
    low: float | None = None
    high: float | None = None


class Separation(Schema):
    auroc: Interval
    aupr: Interval
    fpr95: Interval
    caught: Interval | None
    """The share of shifted frames above the threshold, if there is one."""
    false_alarms: Interval | None
    """The same share of nominal frames."""


def separation(
    nominal: Scored,
    shifted: Scored,
    threshold: float | None,
    *,
    rounds: int = 1000,
    seed: int = 0,
    confidence: float = 0.95,
) -> Separation:
    """How well one score tells shifted from nominal frames. Every frame counts the same."""
    if rounds < 2 or not 0 < confidence < 1:
        raise ValueError("a bootstrap needs at least two rounds and a confidence between 0 and 1")
    values = [metric(nominal.scores, shifted.scores) for metric in (auroc, aupr, fpr95)]
    edges = _bin_edges(nominal.scores, shifted.scores, threshold)
    rng = np.random.default_rng(seed)
    false, true = (
        np.cumsum(np.pad(mass, ((0, 0), (1, 0))), axis=1)
        for mass in _resampled_bins((nominal, shifted), edges, rounds, rng)
    )
    units = min(nominal.effective_units(), shifted.effective_units())
    area, precision, false_at_95 = (
        _interval(value, draws, units, confidence)
        for value, draws in zip(values, curve_metrics(false, true), strict=True)
    )

    def flagged(side: Scored, counts: Floats) -> Interval | None:
        if threshold is None:
            return None
        above = counts[:, (edges >= threshold).sum()]
        return _share_interval(above, counts[:, -1], side.effective_units(), confidence, rng)

    return Separation(
        auroc=area,
        aupr=precision,
        fpr95=false_at_95,
        caught=flagged(shifted, true),
        false_alarms=flagged(nominal, false),
    )


def paired_p_values(
    gains: Floats, terms: Floats, weights: Floats, *, rounds: int = 2000, seed: int = 0
) -> Floats:
    """One-sided, against no gain, and corrected for the number of gains: a wild bootstrap.

    `terms` has a row per gain and a column per drive: how far that drive pulls the gain from its
    value. `weights` says how much each drive counts. With no gain a drive is as likely to speak
    for as against, so each round flips whole drives' signs, for all rows alike. m drives can
    therefore give no p-value much under 2^-m.
    """
    # By least squares, this is what each drive would have to be off by were there no gain.
    pulls = terms + np.outer(gains, weights**2 / (weights @ weights))
    pulls /= np.maximum(np.linalg.norm(pulls, axis=1, keepdims=True), 1e-12)
    signs = np.random.default_rng(seed).choice([-1.0, 1.0], (len(weights), rounds))
    return max_t(pulls.sum(axis=1), pulls @ signs)


def _bin_edges(nominal: Floats, shifted: Floats, threshold: float | None) -> Floats:
    """A bin holds the scores above one edge, up to and including the next."""
    edges = [np.array([] if threshold is None else [threshold])]
    for scores, levels in (
        (nominal, _EDGE_LEVELS),
        (shifted, np.append(_EDGE_LEVELS, _FPR95_LEVELS)),
    ):
        ordered = np.sort(scores).astype(np.float64)
        ranks = np.rint(levels * (len(ordered) - 1)).astype(int)
        # A tied score gets a bin to itself, or its neighbours would count as tied with it.
        tied = ordered[ranks][ordered[ranks] == ordered[ranks - 1]]
        edges += [ordered[ranks], np.nextafter(tied, -np.inf)]
    return np.unique(np.concatenate(edges))


def _resampled_bins(
    sides: Sequence[Scored], edges: Floats, rounds: int, rng: np.random.Generator
) -> list[Floats]:
    """For each side, the weight in each bin from the highest down, a row per round.

    Row 0 is the data as they are.
    """
    from scipy.sparse import csr_array

    drives = np.unique(np.concatenate([[], *(s.groups for s in sides if s.groups is not None)]))
    masses: list[Floats] = []
    by_drive = []
    for side in sides:
        bins = len(edges) - edges.searchsorted(side.scores)
        mass = np.empty((1 + rounds, len(edges) + 1))
        mass[0] = np.bincount(bins, minlength=len(edges) + 1)
        masses.append(mass)
        if side.groups is None:
            # The exponential weights of a bin's stills add up to one gamma draw.
            rng.standard_gamma(mass[0], out=mass[1:])
        else:
            cells = (np.ones(len(bins)), (bins, drives.searchsorted(side.groups)))
            by_drive.append((mass, csr_array(cells, shape=(len(edges) + 1, len(drives)))))
    step = 1 + _WEIGHTS_AT_ONCE // (1 + len(drives))
    for start in range(1, 1 + rounds, step):
        weights = rng.standard_exponential((len(drives), min(step, 1 + rounds - start)))
        for mass, counts in by_drive:
            mass[start : start + step] = (counts @ weights).T
    return masses


def _interval(value: float, draws: Floats, units: float, confidence: float) -> Interval:
    """Percentiles, stretched as Student's t stretches a normal interval, on the arcsine scale."""
    if units <= 1:
        return Interval(value=value)
    units, level = max(units, 2), (1 + confidence) / 2
    stretch = stdtrit(units - 1, level) / ndtri(level) * math.sqrt((units + 1) / (units - 1))
    angles = np.arcsin(np.sqrt(np.clip(draws, 0, 1)))
    # Measured from the binned data's own value, so that the error of binning cancels.
    reach = stretch * (np.quantile(angles[1:], [1 - level, level]) - angles[0])
    low, high = np.sin(np.clip(math.asin(math.sqrt(min(value, 1))) + reach, 0, np.pi / 2)) ** 2
    return Interval(value=value, low=min(low, value), high=max(high, value))


def _share_interval(
    part: Floats, whole: Floats, units: float, confidence: float, rng: np.random.Generator
) -> Interval:
    """Each end allows for one unseen drive, all of it flagged or none.

    Most false alarms come from a rare bad drive, which resampling alone cannot imagine. For stills
    this is Clopper and Pearson's interval.
    """
    share = float(part[0] / whole[0])
    if units <= 1:
        return Interval(value=share)
    unseen = rng.standard_exponential(len(part) - 1) * whole[0] / units
    low = np.quantile(part[1:] / (whole[1:] + unseen), (1 - confidence) / 2)
    high = np.quantile((part[1:] + unseen) / (whole[1:] + unseen), (1 + confidence) / 2)
    return Interval(value=share, low=min(float(low), share), high=max(float(high), share))
