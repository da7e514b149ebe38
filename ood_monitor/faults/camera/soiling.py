"""Mud on the lens, and objects stuck over it."""

import math

import numpy as np

from ood_monitor.faults.camera.canvas import Canvas, Painted, coloured, softened, top_share

_EARTHS = ((0.4, 0.3, 0.2), (0.24, 0.18, 0.12), (0.58, 0.5, 0.38), (0.3, 0.29, 0.27))
_COVERS = (
    (0.05, 0.05, 0.05),
    (0.14, 0.13, 0.13),
    (0.2, 0.3, 0.09),
    (0.42, 0.24, 0.1),
    (0.75, 0.77, 0.8),
    (0.4, 0.4, 0.42),
)
"""Tape, a glove, a green leaf, a dead one, packed snow or paper, a bag."""


def mud(canvas: Canvas, share: float) -> Painted:
    """Splashes that are dark where thick, and let a blurred, stained scene through where thin."""
    rng = canvas.steady
    depth = canvas.clouds(rng.uniform(0.08, 0.3), 4, tall=rng.uniform(0.7, 1.8))
    depth += 0.5 * canvas.clouds(0.6)
    blur = rng.uniform(0.003, 0.014)
    opacity = softened(top_share(depth, 0.9 * share, edge=0.25), blur)
    thick = softened(top_share(depth, rng.uniform(0.5, 0.9) * share, edge=0.7), blur)
    earth = np.array(rng.choice(_EARTHS)) * canvas.tint(0.06)
    lit = canvas.daylight * (1.2 - 0.6 * thick + 0.06 * canvas.clouds(0.04, 2))
    behind = softened(canvas.scene, 0.012) * coloured(0.6 * (1 - thick) * opacity)
    return canvas.covered_locally(
        opacity, behind + coloured(lit * (0.4 + 0.6 * thick) * opacity, earth)
    )


def blockage(canvas: Canvas, share: float) -> Painted:
    """One opaque object, too near to be in focus, with a round or a straight edge."""
    rng = canvas.steady
    x, y = canvas.offsets_from(rng.uniform(), rng.uniform())
    angle = rng.uniform(0, 2 * math.pi)
    along = x * math.cos(angle) + y * math.sin(angle)
    aside = (y * math.cos(angle) - x * math.sin(angle)) * rng.uniform(1, 2)
    outlines = (np.hypot(along, aside), np.maximum(abs(along), abs(aside)), along)
    distance = outlines[rng.integers(3)] + rng.uniform(0.002, 0.03) * canvas.clouds(0.2, 2)
    opacity = softened(top_share(-distance, share, edge=0.005), rng.uniform(0.004, 0.02))
    colour = np.array(rng.choice(_COVERS)) * canvas.tint(0.08) * rng.uniform(0.6, 1.1)
    lit = canvas.daylight * (1 + 0.1 * canvas.clouds(0.25, 3))
    return canvas.covered_locally(opacity, coloured(lit * opacity, colour))
