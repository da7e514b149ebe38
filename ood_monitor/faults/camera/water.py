"""Water on the lens or the windscreen: a film, runs, and drops that act as small lenses."""

import math

import cv2
import numpy as np

from ood_monitor.faults.camera.canvas import (
    GRID_SIZE,
    Canvas,
    Field,
    Painted,
    coloured,
    softened,
    top_share,
)

Layer = tuple[Field, Field]
"""Opacity, and light already multiplied by it."""

_MOST_DROPS = 250


def drops(canvas: Canvas, share: float) -> Painted:
    """Wet `share` of the glass. The nearer the glass, the larger and softer its drops."""
    rng = canvas.steady
    nearness = rng.uniform() ** 0.5
    radius = 0.016 * 4.5**nearness * (0.75 + share)
    blur = radius * (0.12 + nearness * rng.uniform(0.15, 0.4))
    film_part = rng.uniform(0.1, 0.65)
    # Patches overlap at random, so their areas must sum to more than the share that they cover.
    area = -math.log(1 - min(share, 0.95))

    opacity, light = _film(canvas, 1 - math.exp(-area * film_part))
    beads, seen = _beads(canvas, area * (1 - film_part), radius)
    beads, seen = softened(beads, blur), softened(seen, blur)
    return canvas.covered_locally(beads + opacity * (1 - beads), seen + light * coloured(1 - beads))


def _film(canvas: Canvas, share: float) -> Layer:
    """Patches or streaks through which the scene is rippled, blurred and washed out."""
    rng = canvas.steady
    tall = rng.choice([0.4, 1.0, 1.0, 3.0])
    opacity = top_share(canvas.clouds(rng.uniform(0.12, 0.4), 2, tall), share, edge=0.5)
    ripple = rng.uniform(0.002, 0.012) * GRID_SIZE
    y, x = np.indices(canvas.grid, np.float32)
    x += ripple * canvas.clouds(0.08)
    y += ripple * canvas.clouds(0.08)
    seen = softened(_seen_at(canvas, x, y), rng.uniform(0.004, 0.016))
    veil = rng.uniform(0.03, 0.25)
    return opacity, (seen * (1 - veil) + veil * 0.8 * canvas.daylight) * coloured(opacity)


def _beads(canvas: Canvas, area: float, typical_radius: float) -> Layer:
    """Drops that each show a wide view upside down. Large ones creep, and some have run."""
    rng = canvas.steady
    height, width = canvas.grid
    radii = typical_radius * np.exp(rng.normal(0, 0.45, _MOST_DROPS).clip(-1, 0.9))
    stretches = np.where(rng.random(_MOST_DROPS) < 0.12, 3.0, 1.0) * rng.uniform(0.85, 1.35)
    count = 1 + int(np.searchsorted(np.cumsum(math.pi * radii**2 * stretches), area))
    view, glow = rng.uniform(0.02, 0.3), rng.uniform(0.05, 0.3)

    outline = 1 + 0.18 * canvas.clouds(1.2 * typical_radius)
    opacity = np.zeros(canvas.grid, np.float32)
    shade = np.zeros(canvas.grid, np.float32)
    y, x = np.indices(canvas.grid, np.float32)
    for radius, stretch in zip(radii[:count] * GRID_SIZE, stretches, strict=False):
        across, down, pace, zoom = rng.random(4)
        creep = 0.25 * radius * pace**3 * canvas.episode.time_s
        centre_x, centre_y = across * width, (down * height + creep) % height
        rows, columns = _reach(centre_y, radius * stretch, height), _reach(centre_x, radius, width)
        u = (np.arange(width)[None, columns] - centre_x) / radius
        v = (np.arange(height)[rows, None] - centre_y) / (radius * stretch)
        rim = (u * u + v * v) * outline[rows, columns]
        inside = rim < 1
        reach = GRID_SIZE * view * (0.5 + zoom)
        np.copyto(x[rows, columns], centre_x - reach * u, where=inside)
        np.copyto(y[rows, columns], 0.7 * centre_y + 0.1 * height - reach * v, where=inside)
        np.copyto(shade[rows, columns], 1 - 0.3 * rim**3, where=inside)
        opacity[rows, columns][inside] = 1
    seen = _seen_at(canvas, x, y) * (1 - glow) + glow * canvas.daylight
    return opacity, seen * coloured(shade)


def _reach(centre: float, radius: float, limit: int) -> slice:
    return slice(max(0, int(centre - 1.4 * radius)), min(limit, int(centre + 1.4 * radius) + 2))


def _seen_at(canvas: Canvas, x: Field, y: Field) -> Field:
    return cv2.remap(canvas.scene, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
