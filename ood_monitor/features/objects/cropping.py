"""The points of a sweep that lie in each box."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ood_monitor.sensors.boxes import Boxes
from ood_monitor.sensors.frames import Sweep

_CELL_M = 1.0
_CELLS = 256
"""Along x and y. The grid wraps round, so that it has a cell for a point at any range."""


@dataclass(frozen=True)
class Crop(Sweep):
    """One object's returns, from the middle of its box's floor, with x away from the sensor."""

    range_m: float | None = None
    """None where it is not known."""


def points_in_boxes(points: NDArray[np.float32], boxes: Boxes) -> list[NDArray[np.intp]]:
    """For each box, the rows of `points` that lie in it or on it, in rising order."""
    reach = np.einsum("nij,nj->ni", np.abs(boxes.rotations[:, :2]), boxes.sizes / 2) + 1e-3
    low, high = (_cell(boxes.centers[:, :2] + side * reach) for side in (-1, 1))
    spans = np.minimum(high - low + 1, _CELLS)
    covered = [
        (
            (x + np.arange(columns))[:, None] % _CELLS * _CELLS + (y + np.arange(rows)) % _CELLS
        ).ravel()
        for (x, y), (columns, rows) in zip(low.tolist(), spans.tolist(), strict=True)
    ]
    wanted = np.zeros(_CELLS**2, bool)
    for cells in covered:
        wanted[cells] = True

    # One pass over the sweep leaves the points near any box, sorted by cell.
    cell_of = _cell(points[:, 0]).astype(np.uint8).astype(np.uint16) << 8
    cell_of |= _cell(points[:, 1]).astype(np.uint8)
    near = np.flatnonzero(wanted.take(cell_of))
    near = near[cell_of[near].argsort(kind="stable")]
    sorted_cells = cell_of[near]

    inside = []
    geometry = zip(covered, boxes.centers, boxes.rotations, boxes.sizes / 2, strict=True)
    for cells, center, rotation, half in geometry:
        rows = near[_runs(sorted_cells, cells.astype(np.uint16))]
        offsets = points.take(rows, axis=0)[:, :3] - center
        fits = np.abs(rotation.T @ offsets.T) <= half[:, None]
        inside.append(np.sort(rows[fits[0] & fits[1] & fits[2]]))
    return inside


def crop_boxes(points: NDArray[np.float32], boxes: Boxes) -> list[Crop]:
    """`boxes` must be in the sensor's frame. An object looks the same at any bearing."""
    ups = boxes.rotations[:, :, 2]
    floors = boxes.centers - ups * boxes.sizes[:, 2:] / 2
    away = boxes.centers - ups * np.einsum("ni,ni->n", boxes.centers, ups)[:, None]
    lengths = np.linalg.norm(away, axis=1, keepdims=True)
    away = np.where(lengths > 1e-6, away / np.maximum(lengths, 1e-6), boxes.rotations[:, :, 0])
    axes = np.stack([away, np.cross(ups, away), ups], axis=2)
    ranges = np.linalg.norm(boxes.centers, axis=1).tolist()
    crops = []
    for index, rows in enumerate(points_in_boxes(points, boxes)):
        own = points.take(rows, axis=0)
        own[:, :3] = (own[:, :3] - floors[index]) @ axes[index]
        crops.append(Crop(own, range_m=ranges[index]))
    return crops


def _cell(coordinates: NDArray[np.floating]) -> NDArray[np.int32]:
    return np.asarray(np.floor(np.clip(coordinates / _CELL_M, -1e9, 1e9)), np.int32)


def _runs(sorted_cells: NDArray[np.integer], cells: NDArray[np.uint16]) -> NDArray[np.intp]:
    """Where each of these cells stands among the sorted ones."""
    starts = sorted_cells.searchsorted(cells)
    counts = sorted_cells.searchsorted(cells, "right") - starts
    ends = counts.cumsum()
    return np.asarray(np.repeat(starts - ends + counts, counts) + np.arange(ends[-1]))
