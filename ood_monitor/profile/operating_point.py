"""How one sensor's scores become verdicts and alarms."""

from typing import Literal

from pydantic import Field

from ood_monitor.schema import Schema
from ood_monitor.stats.alarm import AlarmSettings
from ood_monitor.stats.drift import DriftSettings


class OperatingPoint(Schema):
    """Fitted without the certifying drives, so that they can judge it."""

    alpha: float = Field(gt=0, lt=1)
    """The flagged share that the threshold aims at. Only a certificate assures one."""
    threshold: float
    """A higher score is `ood`."""
    borderline_threshold: float
    """A higher score, up to `threshold`, is `borderline`."""
    alarm: AlarmSettings | None = None
    """None where scores are not a stream with one per frame."""
    drift: DriftSettings = DriftSettings()
    alarms_per_hour_cap: float = Field(default=10.0, gt=0)
    """The most that one drive's alarm rate counts for in the certificate."""

    def status(self, score: float) -> Literal["ok", "borderline", "ood"]:
        if score > self.threshold:
            return "ood"
        return "borderline" if score > self.borderline_threshold else "ok"
