"""One-sided upper confidence bounds on a share. Each fails with probability at most δ."""

import math
from bisect import bisect_left

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainccinv

from ood_monitor.schema import Floats

USEFUL_BOUND = 0.2

# One bet suits each of these standard deviations of the shares. They and their weights change how
# tight the bound is, never whether it holds.
_SPREADS = np.array([0.025, 0.06, 0.12, 0.25, 0.5])
_LOG_WEIGHTS = np.log([0.3, 0.3, 0.25, 0.1, 0.05])
_LOG_WEALTH_SOUGHT = 3.0
_HALVINGS = 30
_MOST_UNITS = 10**9


def clopper_pearson(events: int, trials: int, delta: float) -> float:
    """The exact bound on the chance of an event, from independent trials."""
    _check(trials, delta)
    if not 0 <= events <= trials:
        raise ValueError(f"{events} events cannot come from {trials} trials")
    return 1.0 if events == trials else float(betainccinv(events + 1, trials - events, delta))


def hoeffding_margin(units: int, delta: float, claims: int = 1) -> float:
    """What the paper adds to the empirical share, with δ split evenly over joint claims."""
    _check(units, delta)
    return math.sqrt(math.log(claims / delta) / (2 * units))


def bound_floor(units: int, delta: float) -> float:
    """No valid bound is lower: with this share of bad units, all may be missed with chance δ."""
    _check(units, delta)
    return -math.expm1(math.log(delta) / units)


def useful_units(delta: float) -> int:
    """The fewest units whose floor is at most `USEFUL_BOUND`."""
    _check(1, delta)
    return math.ceil(math.log(delta) / math.log1p(-USEFUL_BOUND))


def mean_bound(shares: ArrayLike, delta: float) -> float:
    """A variance-adaptive bound on the mean of independent shares, whatever their order.

    A gambler stakes a fixed part c of their wealth on each share x being below m, which multiplies
    it by 1 - c + c (1 - x) / (1 - m). If the mean is at least m the expected wealth is at most 1,
    and so is that of a fixed mixture of gamblers. By Markov's inequality it reaches 1 / δ with
    probability at most δ. The bound is the least m at which it does. This is the capital process
    of Waudby-Smith and Ramdas, "Estimating means of bounded random variables by betting".
    """
    values, counts = _tally(shares)
    _check(counts.sum(), delta)
    low, high = 0.0, 1.0
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (low, middle) if _refutes(values, counts, middle, delta) else (middle, high)
    return high


def units_needed(
    bound: float, delta: float, shares: ArrayLike = (0.0,), *, yes_or_no: bool = False
) -> int | None:
    """How many units like `shares` bring `mean_bound` down to `bound`. None if no number does.

    By default the units are spotless, which gives the fewest that could ever do. With `yes_or_no`
    the bound is `clopper_pearson`.
    """
    values, counts = _tally(shares)
    _check(counts.sum(), delta)
    if not 0 < bound < 1:
        raise ValueError(f"a bound must lie between 0 and 1, not {bound}")
    mix = counts / counts.sum()
    mean = float(values @ mix)

    def enough(units: int) -> bool:
        if yes_or_no:
            return clopper_pearson(round(units * mean), units, delta) <= bound
        return _refutes(values, units * mix, bound, delta)

    units = bisect_left(range(_MOST_UNITS), True, lo=1, key=enough)
    return units if units < _MOST_UNITS else None


def _refutes(values: Floats, counts: Floats, mean: float, delta: float) -> bool:
    kept = np.exp(-math.sqrt(2 * _LOG_WEALTH_SOUGHT / counts.sum()) / _SPREADS)[:, None]
    log_wealth = np.log(kept + (1 - kept) * ((1 - values) / (1 - mean))) @ counts
    return bool(np.logaddexp.reduce(log_wealth + _LOG_WEIGHTS) >= -math.log(delta))


def _tally(shares: ArrayLike) -> tuple[Floats, Floats]:
    values, counts = np.unique(np.asarray(shares, dtype=np.float64), return_counts=True)
    if not ((values >= 0) & (values <= 1)).all():
        raise ValueError("shares must lie between 0 and 1")
    return values, counts.astype(np.float64)


def _check(units: float, delta: float) -> None:
    if units < 1:
        raise ValueError("a bound needs at least one unit")
    if not 0 < delta < 1:
        raise ValueError(f"δ must lie between 0 and 1, not {delta}")
