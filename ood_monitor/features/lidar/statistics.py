"""Statistics of one sweep that tell of the sensor more than of the street."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from ood_monitor.faults.lidar.rays import GROUND_BAND_M, Rays, fit_ground
from ood_monitor.features.lidar.geometry import BANDS, ROWS, SECTORS, Geometry, banded, tally
from ood_monitor.schema import Floats

_MAX_COLUMNS = 2048


@dataclass(frozen=True)
class Survey:
    statistics: dict[str, float]
    sector_fill: Floats
    sector_clutter: Floats


def _quantile(values: Floats, share: float) -> float:
    if not len(values):
        return 0.0
    values = values[:: len(values) // 8192 + 1]
    rank = int(share * (len(values) - 1))
    return float(np.partition(values, rank)[rank])


def _low_mean(values: Floats, share: float) -> float:
    """The mean of the smallest values. Unlike a quantile it moves smoothly on quantised data."""
    if not len(values):
        return 0.0
    values = values[:: len(values) // 8192 + 1]
    rank = int(share * (len(values) - 1))
    return float(np.partition(values, rank)[: rank + 1].mean())


def _share(chosen: NDArray[np.bool_], among: NDArray[np.bool_]) -> float:
    return np.count_nonzero(chosen & among) / max(np.count_nonzero(among), 1)


def _around(by_sector: Floats, width: int) -> Floats:
    padded = np.concatenate(
        [by_sector[..., SECTORS - width // 2 :], by_sector, by_sector[..., : (width - 1) // 2]],
        axis=-1,
    )
    return np.lib.stride_tricks.sliding_window_view(padded, width, axis=-1).sum(axis=-1)


class Surveyor:
    def __init__(self, geometry: Geometry) -> None:
        self._geometry = geometry
        self._rows = np.array(geometry.row_returns)
        self._cells = np.reshape(geometry.cell_returns, (BANDS, SECTORS))
        self._busy = self._cells >= 0.3 * np.median(self._cells[self._cells > 0])
        self._road = self._busy & (np.reshape(geometry.cell_ground, (BANDS, SECTORS)) > 0.6)
        if self._road.sum() < SECTORS:
            self._road = self._busy

    def survey(self, rays: Rays) -> Survey:
        g = self._geometry
        rows, around, inside = g.view.place(rays)
        far = rays.range_m > g.view.near_m
        counts = tally(rows, around, inside & far)
        cells = banded(counts)
        s = {}
        fill = cells / np.maximum(self._cells, 1)
        s["fill"] = _quantile(fill[self._busy], 0.75)
        s["road_fill"] = _quantile(fill[self._road], 0.6)
        pair, expected = _around(cells, 2), _around(self._cells, 2)
        ok = _around(self._busy * 1.0, 2) == 2
        best = np.sort(np.where(ok, np.minimum(pair / np.maximum(expected, 1), 1), 0), axis=0)[
            -3:
        ].sum(axis=0) / np.clip(ok.sum(axis=0), 1, 3)
        sector_fill = np.where(ok.any(axis=0), best, 1)
        s["worst_sector"] = float(sector_fill.min())
        s["outside"] = float(np.sqrt(_share(~inside, far)))
        s["near"] = float(np.sqrt(1 - far.mean()))
        by_row = counts.sum(axis=1)
        for w in (3, 5):
            now, usual = (
                np.convolve(by_row, np.ones(w), "same"),
                np.convolve(self._rows, np.ones(w), "same"),
            )
            live = now > 0.5 * usual * s["fill"]
            enclosed = np.maximum.accumulate((live & (usual > 0))[::-1])[::-1]
            s[f"silent{w}"] = float(
                np.sqrt(
                    self._rows[(now < 0.15 * usual * s["fill"]) & enclosed].sum() / self._rows.sum()
                )
            )
        s["reach"] = np.log(_quantile(rays.range_m, 0.99) / g.range_m)

        image = np.full(ROWS * _MAX_COLUMNS, -1, np.int32)
        image[rows * _MAX_COLUMNS + (around * _MAX_COLUMNS).astype(np.int32)] = np.arange(
            len(rays), dtype=np.int32
        )
        at = np.flatnonzero(image >= 0)
        order = image[at]
        r, i = rays.range_m[order], rays.intensity[order] / (g.bright or np.inf)
        gap = np.diff(at)
        step = max(_quantile(gap, 0.5), 1)
        close = gap <= 2.5 * step
        triple = close[1:] & close[:-1] & (r[1:-1] > g.view.near_m)
        a, b, c = r[:-2], r[1:-1], r[2:]
        flat = triple & (np.abs(a - c) < 0.05 * a + 0.1)
        nearby = triple & (b < g.range_m)
        bend = np.abs(a + c - 2 * b)
        s["rough"] = np.log(_low_mean(bend[nearby], 0.5) + 2e-3)
        front = triple & (b < 0.8 * np.minimum(a, c))
        behind = flat & (b > 1.25 * np.maximum(a, c))
        s["front"] = np.sqrt(_share(front, flat))
        s["behind"] = np.sqrt(_share(behind, flat))
        weak = i[1:-1] < 0.08
        s["weak_front"] = np.sqrt(_share(front & weak & (b < 12), triple))
        s["close_front"] = np.sqrt(_share(front & (b < 3.5), triple))
        sectors = at[1:-1] % _MAX_COLUMNS * SECTORS // _MAX_COLUMNS
        clutter = np.bincount(sectors[front & weak & (b < 12)], minlength=SECTORS)
        total = np.bincount(sectors[triple], minlength=SECTORS)
        s["plume"] = np.sqrt((_around(clutter, 10) / (_around(total, 10) + 20)).max())
        s["haze"] = np.sqrt(np.quantile(_around(clutter, 6) / (_around(total, 6) + 20), 0.25))
        smooth = flat & (bend < 0.02 * b)
        ib = i[1:-1]
        s["level"] = np.log(_low_mean(i, 0.95) + 0.01)
        s["zeros"] = _share(ib <= 0, smooth)
        s["flicker"] = _share((ib <= 0) != (i[2:] <= 0), smooth)
        lit = smooth & (ib > 0)
        s["speckle"] = np.log(_low_mean(np.abs(i[2:] + i[:-2] - 2 * ib)[lit], 0.7) + 0.01)
        s["fade"] = np.log(
            (_low_mean(ib[lit & (b > 1.5 * g.range_m)], 0.95) + 0.01)
            / (_low_mean(ib[lit & nearby], 0.95) + 0.01)
        )
        s["holes"] = _share(gap[1:] > 1.6 * gap[:-1], nearby & smooth)
        if g.ground is not None:
            usual_plane = g.ground.plane()
            plane = fit_ground(rays.xyz, usual_plane.normal) or usual_plane
            s["tilt"] = np.degrees(np.arccos(min(plane.normal @ usual_plane.normal, 1)))
            s["height"] = plane.height_m - usual_plane.height_m
            h = plane.heights(rays.xyz)[order][1:-1]
            road = np.abs(h) < GROUND_BAND_M
            s["road_level"] = np.log(_low_mean(ib[road], 0.95) + 0.01)
            s["road_holes"] = _share(gap[1:] > 1.6 * gap[:-1], road & smooth)
            s["road_rough"] = np.log(_low_mean(bend[road & nearby], 0.5) + 2e-3)
            s["road_speckle"] = np.log(
                _low_mean(np.abs(i[2:] + i[:-2] - 2 * ib)[lit & road], 0.7) + 0.01
            )
            s["sunken"] = np.sqrt(_share(behind & (h < -0.5), flat))
        return Survey(s, sector_fill, clutter / (total + 5))
