"""Several detectors' scores as one.

Detectors are dependent, so no fused score has a textbook distribution. Each is judged against an
empirical null of its own.
"""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri_exp

from ood_monitor.schema import Floats
from ood_monitor.stats.null import EmpiricalNull

FusionMethod = Literal["fisher", "stouffer", "min_p", "z_mean"]


def fuse(
    method: FusionMethod,
    nulls: Sequence[EmpiricalNull],
    scores: ArrayLike,
    weights: ArrayLike | None = None,
) -> Floats:
    """Fuse N×k scores into N, higher being more unusual.

    Only the weights' ratios matter, and a weight of 0 drops its detector.
    """
    columns = np.asarray(scores, dtype=np.float64).T
    votes = np.ones(len(nulls)) if weights is None else np.asarray(weights, dtype=np.float64)
    if columns.ndim != 2 or not len(columns) == len(votes) == len(nulls):
        raise ValueError(f"{len(nulls)} nulls need as many columns of scores and as many weights")
    if not (votes.min() >= 0 and 0 < votes.max() < np.inf):
        raise ValueError("weights must be finite, none negative and at least one positive")
    (used,) = votes.nonzero()
    standardise, combine = _METHODS[method]
    evidence = np.array([standardise(nulls[i], columns[i]) for i in used.tolist()])
    return combine(evidence, votes[used] * (len(used) / votes.sum()))


def _normal_score(null: EmpiricalNull, scores: Floats) -> Floats:
    # A p-value of 1 would be -inf and outvote every other detector.
    log_p = np.minimum(null.log_p(scores), np.log1p(-null.least_p_value))
    return np.asarray(-ndtri_exp(log_p))


_METHODS: dict[
    FusionMethod,
    tuple[Callable[[EmpiricalNull, Floats], Floats], Callable[[Floats, Floats], Floats]],
] = {
    "fisher": (EmpiricalNull.log_p, lambda log_p, w: -2 * _weighted_sum(log_p, w)),
    "stouffer": (_normal_score, lambda z, w: _weighted_sum(z, w) / np.sqrt(w @ w)),
    "min_p": (EmpiricalNull.log_p, lambda log_p, w: (np.log(w)[:, None] - log_p).max(axis=0)),
    "z_mean": (EmpiricalNull.z, lambda z, w: _weighted_sum(z, w) / len(w)),
}


def _weighted_sum(evidence: Floats, weights: Floats) -> Floats:
    # Added row by row: a frame then gets the same bits alone as in a batch, which decides ties.
    return np.asarray((weights[:, None] * evidence).cumsum(axis=0)[-1])
