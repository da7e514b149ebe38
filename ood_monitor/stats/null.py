"""The distribution of a score on nominal data: p-values and conformal thresholds."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ood_monitor.schema import Arrays, Floats

MAX_KNOTS = 20_000
_TAIL_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class EmpiricalNull:
    """A step function: a score in (knots[i - 1], knots[i]] has the p-value levels[i]."""

    knots: Floats
    levels: Floats
    mean: float
    std: float
    tail_scale: float
    """How far past the last knot a score must lie for its p-value to fall by a factor of e."""

    @classmethod
    def fit(cls, scores: ArrayLike, groups: ArrayLike | None = None) -> "EmpiricalNull":
        """Each group (drive) weighs the same. Invalid frames, scored +inf, are left out."""
        values = np.asarray(scores, dtype=np.float64)
        valid = values != np.inf
        values = values[valid]
        if not values.size or not np.isfinite(values).all():
            raise ValueError("a null needs at least one finite score, and none that is NaN or -inf")
        weights = np.ones(len(values)) if groups is None else _weights(np.asarray(groups)[valid])
        knots, knot_of = np.unique(values, return_inverse=True)
        mass = np.bincount(knot_of, weights).astype(np.float64)
        at_least = np.append(np.cumsum(mass[::-1])[::-1], 0.0)
        at_least[0] = len(values)  # As the weights add up to, but for rounding.
        levels = (1 + at_least) / (1 + len(values))
        mean = float(np.average(values, weights=weights))
        std = float(np.sqrt(np.average((values - mean) ** 2, weights=weights)))
        std = std if len(knots) > 1 else 1.0
        kept = _knots_to_keep(levels)
        return cls(
            knots=knots[kept],
            # A dropped knot's scores move up to the next one kept, so no p-value falls.
            levels=levels[np.append(0, kept + 1)],
            mean=mean,
            std=std,
            tail_scale=_mean_excess(knots, mass, levels) or std,
        )

    @property
    def least_p_value(self) -> float:
        """1 / (n + 1), which is also the least α that has a threshold."""
        return float(self.levels[-1])

    def p_value(self, scores: ArrayLike) -> Floats:
        """(1 + the number of nominal scores at least as high) / (n + 1)."""
        return self.levels[self.knots.searchsorted(np.asarray(scores, dtype=np.float64))]

    def log_p(self, scores: ArrayLike) -> Floats:
        """ln p, with an exponential tail past the last knot to keep far scores in order."""
        values = np.asarray(scores, dtype=np.float64)
        beyond = np.maximum(values - self.knots[-1], 0.0) / self.tail_scale
        log_p: Floats = np.log(self.p_value(values)) - beyond
        return log_p

    def z(self, scores: ArrayLike) -> Floats:
        """The raw score in nominal standard deviations from the nominal mean."""
        return (np.asarray(scores, dtype=np.float64) - self.mean) / self.std

    def threshold(self, alpha: float) -> float:
        """The conformal quantile: `score > threshold` exactly when `p_value(score) <= alpha`."""
        if not 0 < alpha < 1:
            raise ValueError(f"α must lie between 0 and 1, not {alpha}")
        if alpha < self.least_p_value:
            raise ValueError(
                f"α = {alpha:g} needs at least {np.ceil(1 / alpha) - 1:.0f} nominal scores, "
                f"and there are {1 / self.least_p_value - 1:.0f}"
            )
        return float(self.knots[np.argmax(self.levels <= alpha) - 1])

    def arrays(self) -> Arrays:
        moments = np.array([self.mean, self.std, self.tail_scale])
        return {"knots": self.knots, "levels": self.levels, "moments": moments}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "EmpiricalNull":
        return cls(arrays["knots"], arrays["levels"], *arrays["moments"].tolist())


def _weights(groups: NDArray[np.generic]) -> Floats:
    """Weights that sum to the number of scores, and to the same within each group."""
    _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return np.asarray(len(groups) / (len(sizes) * sizes[group_of]))


def _knots_to_keep(levels: Floats) -> NDArray[np.intp]:
    """Every knot of the upper tail, where thresholds lie, and the rest at even steps of p."""
    count = len(levels) - 1
    if count <= MAX_KNOTS:
        return np.arange(count)
    half = MAX_KNOTS // 2
    steps = np.linspace(levels[1], levels[count - half], half)
    body = np.searchsorted(-levels[1:], -steps)
    return np.union1d(body, np.arange(count - half, count))


def _mean_excess(knots: Floats, mass: Floats, levels: Floats) -> float:
    """The scale of an exponential fitted to the upper tail; 0 where all scores are equal."""
    first = min(int((levels > _TAIL_SHARE).sum()), len(knots) - 1)
    if first == 0:
        return 0.0
    return float(np.average(knots[first:] - knots[first - 1], weights=mass[first:]))
