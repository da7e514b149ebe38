"""The monitor's answer for one frame."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Status = Literal["ok", "borderline", "ood", "invalid"]


@dataclass(frozen=True)
class Verdict:
    """An invalid frame has an infinite score and a p-value of 0, so no test on them passes it."""

    sensor: str
    stamp_ns: int
    status: Status
    score: float
    p_value: float
    detector_scores: Mapping[str, float]
    detector_p_values: Mapping[str, float]
    cause: str
    """One word for why the frame is flagged. Empty if it is not."""
    detail: str
    """More on the cause, in plain words. May be empty."""
    sector_deg: tuple[float, float] | None
    """LiDAR: where the trouble is, anticlockwise from the sensor's x axis. None if all round."""
    alarm: bool
    drift: bool
    """The flagged share has stayed above what calibration expects."""
    bound: float | None
    profile_id: str

    @property
    def flagged(self) -> bool:
        return self.status in ("ood", "invalid")
