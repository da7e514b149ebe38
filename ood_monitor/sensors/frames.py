"""What a sensor delivers once decoded."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

SensorKind = Literal["camera", "lidar"]


@dataclass(frozen=True)
class Picture:
    """H×W×3 RGB. Deep pixels stay uint16, because their scale is fixed at calibration."""

    pixels: NDArray[np.uint8] | NDArray[np.uint16]
    jpeg: NDArray[np.uint8] | None = field(default=None, compare=False, repr=False)
    """The JPEG that it was decoded from, if any, which tells how the camera compresses."""


@dataclass(frozen=True)
class Sweep:
    """N×4 returns (x, y, z, intensity), all finite. Intensity keeps the driver's own scale."""

    points: NDArray[np.float32]
    has_intensity: bool = True
    no_returns: int = 0


Frame = Picture | Sweep
