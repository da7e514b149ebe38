"""Notices a flagged share that stays above what calibration expects. It only reports."""

import math
from collections.abc import Sequence

from pydantic import Field

from ood_monitor.schema import Schema
from ood_monitor.stats.alarm import FlagStream

# A new nominal drive tops the highest of n others with probability at most 1 / (n + 1).
_DRIVES_TO_TRUST = 19
_HEADROOM = 1.25
_MOST_TOLERATED = 0.9


class DriftSettings(Schema):
    window_s: float = Field(default=60.0, gt=0)
    """The time constant over which the flagged share is averaged."""
    tolerated_share: float = Field(default=0.6, ge=0, lt=1)
    """How high that average goes on nominal drives, which stray far from the fleet's mean."""


class DriftWatch:
    """On above a limit, and off again once the share is halfway back to the expected one."""

    def __init__(self, expected_share: float, settings: DriftSettings | None = None) -> None:
        settings = settings or DriftSettings()
        self._expected_share = expected_share
        self._window_s = settings.window_s
        clearly_above = expected_share + min(expected_share, (1 - expected_share) / 2)
        self.limit = max(settings.tolerated_share, clearly_above)
        self.reset()

    def reset(self) -> None:
        self.share = self._expected_share
        """The recent flagged share."""
        self.active = False

    def update(self, step_s: float, flagged: bool) -> bool:
        self.share -= (flagged - self.share) * math.expm1(-step_s / self._window_s)
        limit = (self.limit + self._expected_share) / 2 if self.active else self.limit
        self.active = self.share > limit
        return self.active


def fit_drift(streams: Sequence[FlagStream], period_s: float, alpha: float) -> DriftSettings:
    """Tolerate a little more than any nominal drive showed; with few, no less than the default."""
    tolerated = _HEADROOM * max(_highest_share(stream, period_s, alpha) for stream in streams)
    if len(streams) < _DRIVES_TO_TRUST:
        tolerated = max(tolerated, DriftSettings().tolerated_share)
    return DriftSettings(tolerated_share=min(tolerated, _MOST_TOLERATED))


def _highest_share(stream: FlagStream, period_s: float, alpha: float) -> float:
    watch = DriftWatch(alpha)
    # A short drive ends before the average reaches the drive's own share.
    highest = sum(stream.flagged) / len(stream.flagged)
    for step_s, flagged in zip(stream.steps_s(period_s), stream.flagged, strict=True):
        watch.update(step_s, flagged)
        highest = max(highest, watch.share)
    return highest
