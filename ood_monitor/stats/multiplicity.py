"""p-values that allow for the number of things tried: they bound the chance of any false find."""

import numpy as np

from ood_monitor.schema import Floats

_ROUNDING = 1e-9


def holm(p_values: Floats) -> Floats:
    """Holds under any dependence."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)


def max_t(statistics: Floats, null_draws: Floats) -> Floats:
    """Westfall and Young's step-down, from a row of draws for each statistic.

    Unlike Holm's, it charges next to nothing for trying near copies of one thing.
    """
    order = np.argsort(statistics)
    highest_so_far = np.maximum.accumulate(null_draws[order], axis=0)
    reached = (highest_so_far >= statistics[order, None] - _ROUNDING).sum(axis=1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(reached[::-1])[::-1]
    return (1 + adjusted) / (1 + int(null_draws.shape[1]))
