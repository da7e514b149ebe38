"""From an object's points to its features."""

import numpy as np

from ood_monitor.features.extractor import Features
from ood_monitor.features.objects.cropping import Crop
from ood_monitor.schema import Floats

FEATURE_NAMES = ("descriptor", "size", "texture", "points", "count")
SAMPLED_POINTS = 64

_PROBED_POINTS = 256
_ANGLES = np.linspace(0, np.pi, 36, endpoint=False)
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)]).astype(np.float32)
_SMALL_M = 0.05


def describe_object(crop: Crop) -> Features:
    """The crop needs at least four points."""
    points = crop.points
    aligned = _aligned(_spread(points, _PROBED_POINTS)[:, :3])
    features = {
        "descriptor": _paper_descriptor(points),
        "size": _size(aligned),
        "texture": _texture(crop),
        "points": np.resize(_spread(aligned, SAMPLED_POINTS), SAMPLED_POINTS * 3),
        "count": np.log([len(points)]),
    }
    return {name: np.asarray(values, np.float32) for name, values in features.items()}


def _spread(points: Floats, most: int) -> Floats:
    if len(points) <= most:
        return points
    # A golden-ratio stride, because a whole one can keep landing on the same few beams.
    return points[(np.arange(most) * 0.6180339887 % 1 * len(points)).astype(np.intp)]


def _aligned(points: Floats) -> Floats:
    """Turned so that x runs along the smallest rectangle round the origin that holds them all,
    and mirrored so that most have a positive x and y. It needs no heading from the box."""
    reach = np.abs(points[:, :2] @ _DIRECTIONS).max(axis=0)
    across = np.roll(reach, len(reach) // 2)
    cos, sin = _DIRECTIONS[:, np.where(reach >= across, reach * across, np.inf).argmin()]
    aligned = points.copy()
    turned = points[:, :2] @ np.array([[cos, -sin], [sin, cos]])
    aligned[:, :2] = turned * np.where(turned.sum(axis=0) < 0, -1, 1)
    return aligned


def _paper_descriptor(points: Floats) -> Floats:
    """Count, extent, spread, height, eigenvalue ratios, density and intensity: 16 numbers."""
    columns = np.ascontiguousarray(points.T, np.float64)
    extent, mean, covariance = np.ptp(columns[:3], axis=1), columns.mean(axis=1), np.cov(columns)
    spread = np.sqrt(covariance.diagonal())
    least, middle, most = np.linalg.eigvalsh(covariance[:3, :3]) + 1e-9
    count = np.log(len(points))
    return np.array(
        [
            *(count, *extent, *spread[:3], mean[2], columns[2].max()),
            *((most - middle) / most, (middle - least) / most, least / most),
            *(count - np.log(extent + _SMALL_M).sum(), mean[3], spread[3], columns[3].max()),
        ]
    )


def _quantiles(values: Floats, *shares: float) -> Floats:
    """Along the first axis. For so few values, `np.quantile` spends its time on its arguments."""
    return np.sort(values, axis=0)[[round(share * (len(values) - 1)) for share in shares]]


def _size(aligned: Floats) -> Floats:
    """The usual and the greatest reach from the middle, half the width, and the height."""
    reach = _quantiles(np.hypot(aligned[:, 0], aligned[:, 1]), 0.5, 1)
    return np.log1p([*reach, *np.abs(aligned[:, 1:]).max(axis=0)])


def _texture(crop: Crop) -> Floats:
    """How the returns are spaced, and how their intensity varies from one to the next.

    A beam leaves evenly spaced returns side by side, and lost returns break that pattern. Where
    the range is known, spacing and count are also given as the sensor sees them, per angle.
    """
    from scipy.spatial import KDTree

    points, probes = crop.points, _spread(crop.points, _PROBED_POINTS)
    tree = KDTree(points[:, :3], balanced_tree=False, compact_nodes=False)
    distances, neighbours = tree.query(probes[:, :3], k=[2, 3])
    gaps = np.log(distances + 1e-3)
    steps = np.abs(points[neighbours[:, 0]] - probes)
    low, usual, high = _quantiles(gaps[:, 0], 0.1, 0.5, 0.9)
    area = np.log(np.ptp(probes[:, 1:3], axis=0) + _SMALL_M).sum()
    count = np.log(len(points))
    per_angle = [0.0, 0.0]
    if crop.range_m is not None:
        log_range = np.log(max(crop.range_m, 1.0))
        per_angle = [usual - log_range, count - area + 2 * log_range]
    rise = steps[:, 2] / (distances[:, 0] + 1e-3)
    intensity = probes[:, 3]
    return np.array(
        [
            *(count, area, low, usual, high, gaps[:, 0].std(), *per_angle),
            *_quantiles(gaps[:, 1] - gaps[:, 0], 0.25, 0.5, 0.75),
            *(rise.mean(), (rise > 0.5).mean()),
            *(intensity.mean(), intensity.std(), (intensity == 0).mean()),
            *(*_quantiles(steps[:, 3], 0.25, 0.5), steps[:, 3].mean()),
        ]
    )
