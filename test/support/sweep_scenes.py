"""Simple streets, ray-cast for LiDARs of different builds."""

import numpy as np

from ood_monitor.sensors.frames import Sweep

HEIGHT_M = 1.8


def directions(azimuth_deg, elevation_deg):
    azimuth, elevation = np.radians(azimuth_deg), np.radians(elevation_deg)
    flat = np.cos(elevation)
    return np.column_stack([flat * np.cos(azimuth), flat * np.sin(azimuth), np.sin(elevation)])


def spinning(rng):
    azimuth, elevation = np.meshgrid(np.arange(0.2, 360, 0.8), np.linspace(-24, 7, 32))
    return directions(azimuth.ravel(), elevation.ravel())


def solid_state(rng):
    """It looks backwards, across the seam of azimuth, and never repeats its pattern."""
    return directions(rng.uniform(130, 230, 20_000), rng.uniform(-20, 8, 20_000))


def street(seed, pattern=spinning, *, walls_m=None, wall_height_m=8.0, scale=1.0):
    """A road between two walls, under open sky. `scale` is that of intensity: 0 for none."""
    rng = np.random.default_rng(seed)
    rays = pattern(rng)
    left, right = walls_m or rng.uniform(7, 12, 2)
    to_road = HEIGHT_M / np.maximum(-rays[:, 2], 1e-9)
    to_wall = np.where(rays[:, 1] > 0, left, right) / np.maximum(np.abs(rays[:, 1]), 1e-9)
    to_wall[to_wall * rays[:, 2] + HEIGHT_M > wall_height_m] = np.inf
    range_m = np.minimum(to_road, to_wall) + rng.normal(0, 0.01, len(rays))
    intensity = np.where(to_road < to_wall, 0.3, 0.45) + rng.normal(0, 0.01, len(rays))
    seen = range_m < 80
    points = np.column_stack([rays[seen] * range_m[seen, None], scale * intensity[seen]])
    return Sweep(points.astype(np.float32), has_intensity=scale > 0)


def azimuths(sweep):
    return np.degrees(np.arctan2(sweep.points[:, 1], sweep.points[:, 0]))


def ranges(sweep):
    return np.linalg.norm(sweep.points[:, :3], axis=1)


def write_drive(folder, seeds, **options):
    folder.mkdir()
    for number, seed in enumerate(seeds):
        street(seed, **options).points.tofile(folder / f"{number:06}.bin")
    return folder


def kitti_sweeps(folder):
    return [
        Sweep(np.fromfile(file, np.float32).reshape(-1, 4))
        for file in sorted(folder.rglob("*.bin"))
    ]
