"""Casting a grid of rays into the street.

A level camera and a spinning LiDAR both send rays whose heading depends only on the column and
whose slope only on the row. So solids are cut in plan, once a column, and only the rows that a cut
spans are tested for depth.
"""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ood_monitor.recordings.synthetic import textures
from ood_monitor.recordings.synthetic.textures import TILE, Texture
from ood_monitor.recordings.synthetic.world import LEAVES, LOOP_M

Array = NDArray[Any]

REACH_M = 115.0
_CUT_BITS = 14
_DEPTH_STEPS_PER_M = 500


@dataclass(frozen=True)
class Rays:
    """The ray of a row and a column reaches origin + depth × (forward, left, slope)."""

    origin: tuple[float, float, float]
    forward: Array
    left: Array
    slope: Array
    """One for each row, falling."""


@dataclass(frozen=True)
class Hits:
    depth: Array
    """REACH_M where a ray meets nothing."""
    texels: Texture
    is_foliage: Array


@dataclass(frozen=True)
class _Cuts:
    """Where the rays of a column cross a solid's plan. Heights are from the rays' origin."""

    column: Array
    near: Array
    far: Array
    bottom: Array
    top: Array
    atlas_column: Array
    light: Array
    is_foliage: Array


def cast(rays: Rays, solids: Array, atlas: Texture, ground: Texture, sun: Array) -> Hits:
    """What each ray meets first. `solids` are placed relative to the origin along x."""
    cuts = _cut(rays, solids, sun)
    ground_depth = (rays.origin[2] / np.maximum(-rays.slope, 1e-6)).clip(max=REACH_M)
    depth, cut = _nearest(rays, cuts, ground_depth)

    height = cuts.top - cuts.bottom
    below_top = np.append(cuts.top, np.float32(0)).take(cut) - depth * rays.slope[:, None]
    atlas_row = below_top * np.append((TILE - 1) / height, np.float32(0)).take(cut)
    atlas_column = np.append(cuts.atlas_column, np.float32(0)).take(cut)
    texels = cv2.remap(
        atlas, atlas_column, atlas_row, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    light = np.append(cuts.light, np.uint8(0)).take(cut)
    texels = cv2.multiply(
        texels, cv2.merge([light] * 3 + [np.full_like(light, 255)]), scale=1 / 255
    )
    low = slice(np.count_nonzero(rays.slope >= 0), None)
    on_ground = (cut[low] == len(cuts.near)).view(np.uint8)
    cv2.copyTo(_ground_texels(rays, ground, ground_depth[low]), on_ground, texels[low])
    return Hits(depth, texels, np.append(cuts.is_foliage, False).take(cut))


def _cut(rays: Rays, solids: Array, sun: Array) -> _Cuts:
    x, y, half_length, half_width, bottom, top, tile, _ = solids.T
    y = y - np.float32(rays.origin[1])
    forward, left = (np.where(d == 0, np.float32(1e-9), d) for d in (rays.forward, rays.left))
    middle_x, reach_x = np.outer(x, 1 / forward), np.outer(half_length, 1 / abs(forward))
    middle_y, reach_y = np.outer(y, 1 / left), np.outer(half_width, 1 / abs(left))
    enter_x = middle_x - reach_x
    near = np.maximum(enter_x, middle_y - reach_y)
    far = np.minimum(middle_x + reach_x, middle_y + reach_y)
    pair = np.flatnonzero((near < far) & (near > 0.3) & (near < REACH_M))
    solid, column = np.divmod(pair, len(forward))
    near, far = near.take(pair), far.take(pair)
    meets_end = enter_x.take(pair) == near
    x, y, forward, left = x[solid], y[solid], forward[column], left[column]
    across = np.where(
        meets_end, (near * left - y) / half_width[solid], (near * forward - x) / half_length[solid]
    )
    facing = -np.where(meets_end, np.sign(forward) * sun[0], np.sign(left) * sun[1])

    # A crown is a ball: rays that pass off its centre meet it later, and over a smaller height.
    is_foliage = tile[solid] == LEAVES
    length = np.hypot(forward, left)
    miss = (x * left - y * forward) / (length * half_width[solid])
    chord = np.sqrt(np.clip(1 - miss**2, 1e-6, 1))
    ragged = chord * (1 + 0.07 * np.sin(11 * miss + 40 * top[solid]) + 0.04 * np.sin(29 * miss))
    ball_near = ((x * forward + y * left) / length - chord * half_width[solid]) / length
    near, far = np.where(is_foliage, ball_near, near), np.where(is_foliage, ball_near, far)
    across = np.where(is_foliage, miss, across).clip(-1, 1)
    facing = np.where(is_foliage, 0.4 + miss * sun[1], facing)
    middle = (top + bottom)[solid] / 2 - rays.origin[2]
    half_height = (top - bottom)[solid] / 2 * np.where(is_foliage, ragged, 1)
    return _Cuts(
        column,
        near,
        far,
        middle - half_height,
        middle + half_height,
        tile[solid] * TILE + (across + 1) * ((TILE - 1) / 2),
        (190 + 65 * facing.clip(-0.4, 1)).astype(np.uint8),
        is_foliage,
    )


def _nearest(rays: Rays, cuts: _Cuts, ground_depth: Array) -> tuple[Array, Array]:
    """Each ray's depth and cut. The number after the last cut stands for the ground and the sky."""
    highest = np.maximum(cuts.top / cuts.near, cuts.top / cuts.far)
    lowest = np.minimum(cuts.bottom / cuts.near, cuts.bottom / cuts.far)
    first = np.searchsorted(-rays.slope, -highest)
    spans = np.searchsorted(-rays.slope, -lowest) - first
    row = np.arange(spans.sum()) - np.repeat(np.cumsum(spans) - spans - first, spans)
    # A ray that passes over or under the near face meets the top or the bottom.
    run = (1 / np.where(rays.slope == 0, np.float32(1e-9), rays.slope)).take(row)
    to_lid = np.minimum(np.repeat(cuts.top, spans) * run, np.repeat(cuts.bottom, spans) * run)
    depth = np.maximum(np.repeat(cuts.near, spans), to_lid)

    # With the depth in the high bits and the cut in the low, one minimum finds both.
    count, columns = len(cuts.near), len(rays.forward)
    keys = _depth_bits(depth) | np.repeat(np.arange(count, dtype=np.int32), spans)
    nearest = np.repeat(_depth_bits(ground_depth) | count, columns)
    np.minimum.at(nearest, row * columns + np.repeat(cuts.column, spans), keys)
    grid = nearest.reshape(-1, columns)
    cut = (grid & ((1 << _CUT_BITS) - 1)).astype(np.intp)
    return (grid >> _CUT_BITS).astype(np.float32) / _DEPTH_STEPS_PER_M, cut


def _depth_bits(depth: Array) -> Array:
    return (depth * _DEPTH_STEPS_PER_M).astype(np.int32) << _CUT_BITS


def _ground_texels(rays: Rays, ground: Texture, depth: Array) -> Texture:
    along = np.outer(depth, rays.forward) + rays.origin[0] % LOOP_M
    across = np.outer(depth, rays.left) + (rays.origin[1] + textures.GROUND_HALF_WIDTH_M)
    column = (across * textures.TEXELS_ACROSS).clip(0, ground.shape[1] - 1)
    row = along * textures.TEXELS_ALONG
    return cv2.remap(ground, column, row, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
