"""What surfaces look like. Each texel holds red, green, blue and the reflectance a LiDAR sees."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ood_monitor.recordings.synthetic import world as layout
from ood_monitor.recordings.synthetic.world import LANE_M, LOOP_M, Solid, World

Texture = NDArray[Any]

TILE = 96
GROUND_HALF_WIDTH_M = 16.0
TEXELS_ALONG, TEXELS_ACROSS = 5, 16
"""Of the ground, to a metre."""

_WALLS = ((165, 92, 70), (205, 188, 155), (218, 214, 204), (140, 138, 136), (190, 150, 110))
_PAINTS = ((225, 225, 228), (40, 42, 48), (150, 154, 160), (165, 38, 35), (40, 72, 140))
_GLASS = (48, 62, 78, 14)
_MARKING = (222, 222, 214, 190)


def make_atlas(world: World, rng: np.random.Generator) -> Texture:
    """Every tile side by side, in the order that `world` numbers them."""
    palette = rng.dirichlet(np.full(len(_WALLS), 3.0))
    tiles = [_facade(rng, rng.choice(_WALLS, p=palette), floors) for floors in world.floors]
    for _ in range(layout.CAR_PAINTS):
        tiles += _car(rng)
    green = rng.normal((72, 108, 50, 85), (10, 8, 5, 5))
    tiles.append(_mottled(rng, green, 0.3, (TILE, TILE), 4))
    tiles.append(_mottled(rng, (78, 62, 48, 60), 0.15, (TILE, TILE), 6))
    tiles += [_plain((88, 92, 96, 90)), _plain((24, 24, 26, 10)), _plain((30, 80, 170, 245))]
    cv2.circle(tiles[-1], (TILE // 2, TILE // 2), TILE // 4, (235, 235, 235, 245), -1)
    return np.hstack(tiles)


def make_ground(world: World, rng: np.random.Generator, sun: NDArray[np.float64]) -> Texture:
    """One loop of the street from above: a row for each x, a column for each y."""
    shape = (int(LOOP_M * TEXELS_ALONG), int(2 * GROUND_HALF_WIDTH_M * TEXELS_ACROSS))
    grey = rng.uniform(92, 122)
    ground = np.tile(np.array((150, 146, 138, 75), np.uint8), (shape[0], shape[1], 1))
    ground[::8] = (128, 124, 118, 65)
    ground[:, _strip(0, world.kerb + 0.2)] = (182, 180, 174, 90)
    ground[:, _strip(0, world.kerb)] = (grey, grey, grey + 4, 0.3 * grey)
    for side in (-1, 1):
        ground[:, _strip(side * LANE_M, 0.07)] = _MARKING
    ground[np.arange(shape[0]) % (8 * TEXELS_ALONG) < 3 * TEXELS_ALONG, _strip(0, 0.08)] = _MARKING
    crossing = int(rng.integers(shape[0] - 4 * TEXELS_ALONG))
    for y in np.arange(-3, 3.1, 1.0):
        ground[crossing : crossing + 4 * TEXELS_ALONG, _strip(y, 0.25)] = _MARKING

    wear = cv2.resize(rng.normal(235, 7, (60, 48)).clip(0, 255).astype(np.uint8), shape[::-1])
    wear = cv2.subtract(wear, rng.integers(0, 20, shape, np.uint8))
    light = cv2.multiply(wear, _shadows(world, sun, shape), scale=1 / 255)
    return cv2.multiply(ground, cv2.merge([light, light, light, wear]), scale=1 / 225)


def _strip(y: float, half_width: float) -> slice:
    low, high = (GROUND_HALF_WIDTH_M + y + sign * half_width for sign in (-1, 1))
    return slice(round(low * TEXELS_ACROSS), round(high * TEXELS_ACROSS))


def _shadows(world: World, sun: NDArray[np.float64], shape: tuple[int, int]) -> Texture:
    light = np.full(shape, 255, np.uint8)
    corners = np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)])
    for solid in map(Solid._make, world.solids.tolist()):
        if solid.speed or solid.tile == layout.TYRE:
            continue
        plan = corners * (solid.half_length, solid.half_width) + (solid.x, solid.y)
        cast = np.vstack([plan - sun[:2] / sun[2] * z for z in (solid.bottom, solid.top)])
        texels = (cast[:, ::-1] + (GROUND_HALF_WIDTH_M, 0)) * (TEXELS_ACROSS, TEXELS_ALONG)
        cv2.fillConvexPoly(light, cv2.convexHull(texels.astype(np.int32)), 165)
    return cv2.blur(light, (5, 3))


def _plain(colour: Any) -> Texture:
    return np.tile(np.clip(colour, 0, 255).astype(np.uint8), (TILE, TILE, 1))


def _mottled(
    rng: np.random.Generator, colour: Any, depth: float, shape: tuple[int, int], grain: int
) -> Texture:
    shades: Texture = rng.normal(1, depth, (shape[0] // grain, shape[1] // grain, 1)) * colour
    return cv2.resize(shades.clip(0, 255).astype(np.uint8), shape[::-1])


def _facade(rng: np.random.Generator, wall: NDArray[np.int64], floors: int) -> Texture:
    colour = np.append(wall * rng.uniform(0.85, 1.1) + rng.normal(0, 5, 3), rng.uniform(70, 130))
    tile = _mottled(rng, colour, 0.035, (TILE, TILE), 3)
    bays = int(rng.integers(3, 7))
    storey, bay, pane = TILE / floors, TILE / bays, rng.uniform(0.2, 0.32)
    tile[:2] = tile[-2:] = (0.5 * colour).astype(np.uint8)
    for floor in range(floors):
        is_shop = floor == floors - 1 and rng.random() < 0.5
        half, low = (0.42, 0.9) if is_shop else (pane, 0.72)
        top, bottom = int((floor + 0.28) * storey), int((floor + low) * storey)
        if is_shop:
            tile[top - 4 : top - 1, 2:-2, :3] = rng.integers(30, 190, 3)
        for centre in (np.arange(bays) + 0.5) * bay:
            left, right = int(centre - half * bay), int(centre + half * bay)
            tile[top - 1 : bottom + 1, max(0, left - 1) : right + 1] = (208, 206, 200, 120)
            tile[top:bottom, left:right] = np.multiply(_GLASS, rng.uniform(0.6, 1.8))
    return tile


def _car(rng: np.random.Generator) -> list[Texture]:
    paint = np.append(rng.choice(_PAINTS) * rng.uniform(0.85, 1.1), rng.uniform(30, 110))
    body, cabin = _plain(paint), _plain(paint)
    body[68:] = (0.4 * paint).astype(np.uint8)
    body[18:38, 2:16] = body[18:38, -16:-2] = (190, 45, 35, 220)
    body[44:60, 38:58] = (215, 212, 190, 200)
    cabin[16:88, 8:-8] = _GLASS
    return [body, cabin]
