"""Diagnostics of dependence between detectors and along a stream. No guarantee rests on them."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from ood_monitor.schema import Floats, Schema

DEPENDENT_CORRELATION = 0.3
_QQ_POINTS = 99


class DetectorPair(Schema):
    first: str
    second: str
    pearson: float
    spearman: float
    dependent: bool


class ChiSquareFit(Schema):
    """How well `scale` × χ²(`degrees`) describes Fisher's statistic on nominal frames."""

    scale: float
    degrees: float
    ks_distance: float
    reference_quantiles: tuple[float, ...]
    observed_quantiles: tuple[float, ...]


class FisherDiagnostics(Schema):
    independent: ChiSquareFit
    brown: ChiSquareFit
    pairs: tuple[DetectorPair, ...]


def diagnose_fisher(names: Sequence[str], p_values: ArrayLike) -> FisherDiagnostics:
    """Q–Q, Kolmogorov–Smirnov and pairwise checks on the N×k p-values of nominal frames."""
    p = np.asarray(p_values, dtype=np.float64)
    statistic = -2 * np.log(p).sum(axis=1)
    return FisherDiagnostics(
        independent=_chi_square_fit(statistic, 1.0, 2.0 * len(names)),
        brown=_chi_square_fit(statistic, *brown_correction(_correlations(p))),
        pairs=tuple(correlated_pairs(names, p)),
    )


def brown_correction(correlations: ArrayLike) -> tuple[float, float]:
    """The scale and degrees of freedom of the χ² with the mean and variance of Fisher's statistic.

    The covariances come from a k×k correlation matrix, by Kost and McDermott's polynomial.
    """
    r = np.asarray(correlations, dtype=np.float64)
    pairs = r[np.triu_indices(len(r), 1)]
    mean = 2 * len(r)
    variance = 2 * mean + 2 * float((3.263 * pairs + 0.710 * pairs**2 + 0.027 * pairs**3).sum())
    return variance / (2 * mean), 2 * mean**2 / variance


def correlated_pairs(names: Sequence[str], columns: ArrayLike) -> list[DetectorPair]:
    from scipy.stats import rankdata

    values = np.asarray(columns, dtype=np.float64)
    pearson, spearman = _correlations(values), _correlations(rankdata(values, axis=0))
    return [
        DetectorPair(
            first=names[i],
            second=names[j],
            pearson=pearson[i, j],
            spearman=spearman[i, j],
            dependent=bool(max(abs(pearson[i, j]), abs(spearman[i, j])) >= DEPENDENT_CORRELATION),
        )
        for i, j in combinations(range(len(names)), 2)
    ]


def lag_autocorrelation(series: Sequence[ArrayLike], lag: int = 1) -> float | None:
    """Within each series, about the mean of all. None where nothing varies or all are too short."""
    runs = [np.asarray(run, dtype=np.float64) for run in series]
    pooled = np.concatenate(runs)
    if not np.ptp(pooled) or all(len(run) <= lag for run in runs):
        return None
    mean = pooled.mean()
    products = sum((run[lag:] - mean) @ (run[:-lag] - mean) for run in runs)
    return float(products / (len(pooled) * pooled.var()))


def between_group_share(groups: Sequence[ArrayLike]) -> float | None:
    """The share of variance that lies between groups, by one-way analysis of variance.

    None where nothing varies, or there is one group, or one value in each.
    """
    runs = [np.asarray(group, dtype=np.float64) for group in groups]
    pooled, sizes = np.concatenate(runs), np.array([len(run) for run in runs])
    if not 1 < len(runs) < len(pooled) or not np.ptp(pooled):
        return None
    means = np.array([run.mean() for run in runs])
    between = sizes @ (means - pooled.mean()) ** 2 / (len(runs) - 1)
    within = sum(len(run) * run.var() for run in runs) / (len(pooled) - len(runs))
    typical_size = (len(pooled) - sizes @ sizes / len(pooled)) / (len(runs) - 1)
    return max(0.0, float((between - within) / (between + (typical_size - 1) * within)))


def _correlations(columns: Floats) -> Floats:
    """Pearson's, with 0 for a constant column."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.atleast_2d(np.nan_to_num(np.corrcoef(columns, rowvar=False))).astype(np.float64)


def _chi_square_fit(statistic: Floats, scale: float, degrees: float) -> ChiSquareFit:
    from scipy.stats import chi2, kstest

    reference = chi2(degrees, scale=scale)
    levels = np.arange(1, _QQ_POINTS + 1) / (_QQ_POINTS + 1)
    return ChiSquareFit(
        scale=scale,
        degrees=degrees,
        ks_distance=kstest(statistic, reference.cdf).statistic,
        reference_quantiles=reference.ppf(levels).tolist(),
        observed_quantiles=np.quantile(statistic, levels).tolist(),
    )
