"""Where in a picture the evidence against it lies.

A pooled feature is the mean of its patches. So each cell of a grid is asked how the scores would
move if the picture held a little more of that cell. Any detector can answer that.
"""

from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ood_monitor.faults.camera.canvas import resized, scaled_shape, white_level
from ood_monitor.monitor.reading import Reading
from ood_monitor.monitor.scorer import Scorer
from ood_monitor.schema import Floats
from ood_monitor.sensors.frames import Picture

if TYPE_CHECKING:
    from ood_monitor.features.camera.extractor import CameraExtractor

GRID = 14
OVERLAY_SIDE = 480
_STEP = 0.02
# Heat passes a half where a cell lies this many nominal deviations out.
_HALF_HEAT_Z, _RAMP_Z = 7.0, 3.0
# Every street has an odd corner. It counts for less while the frame as a whole is usual.
_USUAL_GAIN, _UNUSUAL_P = 0.4, 0.05
_CLEAR_BELOW, _OPACITY = 0.25, 0.55


def heat_map(scorer: Scorer, extractor: "CameraExtractor", reading: Reading) -> Floats:
    """GRID × GRID, from 0 to 1 on one scale for all frames. Even, if no feature has a map."""
    pooled = {name: vector[None] for name, vector in reading.features.items()}
    scores = scorer.detector_scores(pooled)
    nudged = {name: np.repeat(row, GRID * GRID, axis=0) for name, row in pooled.items()}
    maps = extractor.extract_maps(reading.frame)
    for name, patches in maps.items():
        nudged[name] += _STEP * (_cells(patches) - pooled[name])
    cell_scores = scores + (scorer.detector_scores(nudged) - scores) / _STEP

    columns = dict(zip(scorer.nulls, cell_scores.T, strict=True))
    voters = [name for name in columns if scorer.chain.weight(name)]
    placing = [name for name in voters if maps.keys() & scorer.chain.detectors[name].features]
    z_scores = [scorer.nulls[name].z(columns[name]) for name in placing or voters]
    evidence = cv2.GaussianBlur(np.mean(z_scores, axis=0).reshape(GRID, GRID), (0, 0), 0.8)
    p_value = np.exp(scorer.fused_null.log_p(scorer.fuse(scores))[0])
    evidence *= _USUAL_GAIN + (1 - _USUAL_GAIN) / (1 + (p_value / _UNUSUAL_P) ** 2)
    heat: Floats = 0.5 + np.arctan((evidence - _HALF_HEAT_Z) / _RAMP_Z) / np.pi
    return heat


def with_heat(picture: Picture, heat: Floats) -> NDArray[np.uint8]:
    """A small 8-bit RGB copy of the picture: untouched where cold, then red, then yellow."""
    pixels = picture.pixels
    shape = scaled_shape(pixels, min(1.0, OVERLAY_SIDE / max(pixels.shape[:2])))
    small = cv2.convertScaleAbs(resized(pixels, shape), alpha=255 / white_level(pixels))
    level = resized(heat.astype(np.float32), shape)
    colours = cv2.applyColorMap(cv2.convertScaleAbs(level**4, alpha=200), cv2.COLORMAP_AUTUMN)
    opacity = _OPACITY * np.clip((level - _CLEAR_BELOW) / 0.4, 0, 1)
    rgb = cv2.cvtColor(colours, cv2.COLOR_BGR2RGB)
    return np.asarray(cv2.blendLinear(rgb, small, opacity, 1 - opacity), np.uint8)


def _cells(patches: NDArray[Any]) -> Floats:
    """The mean features of each cell, row by row. OpenCV's resize takes too few channels."""
    down, across = (
        cv2.resize(np.eye(side, dtype=np.float32), (side, GRID), interpolation=cv2.INTER_AREA)
        for side in patches.shape[:2]
    )
    cells: NDArray[Any] = across @ np.tensordot(down, patches, axes=1)
    return cells.reshape(GRID * GRID, -1)
