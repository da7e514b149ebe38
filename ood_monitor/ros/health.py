"""Whether a sensor is really being judged, and what its verdicts add up to."""

import math
from collections import deque
from dataclasses import dataclass
from typing import Literal

from ood_monitor.monitor.verdict import Verdict

State = Literal["ok", "degraded", "alarm", "stale", "starting", "unmonitored"]

RATE_WINDOW_FRAMES = 20
OVERLOAD_SHOWN_S = 2.0


@dataclass(frozen=True)
class Condition:
    state: State
    cause: str = ""
    detail: str = ""

    @property
    def alarm(self) -> bool:
        return self.state not in ("ok", "degraded")


OK = Condition("ok")
NOT_CALIBRATED = "not_calibrated"
INACTIVE = Condition("unmonitored", "inactive", "The monitor is not active.")


class Watchdog:
    """Follows one stream of frames. Times are seconds on the steady clock."""

    def __init__(self, now: float) -> None:
        self._began = now
        self._arrivals: deque[float] = deque(maxlen=RATE_WINDOW_FRAMES)
        self._last_drop = -math.inf
        self._dropped = 0
        self._last: Verdict | None = None
        self._last_flagged: Verdict | None = None
        # No blip of OK from a sensor that is bad from its first frame, while the alarm debounces.
        self._proven = False
        self.judging_since: float | None = None

    @property
    def drift(self) -> bool:
        return bool(self._last and self._last.drift)

    def on_arrival(self, now: float) -> None:
        self._arrivals.append(now)

    def on_verdict(self, verdict: Verdict) -> bool:
        """Says whether there is news that should not wait for the next report."""
        was_proven, was_on = self._proven, self._last and self._last.alarm
        self._last = verdict
        if verdict.flagged:
            self._last_flagged = verdict
        else:
            self._proven = True
        return (was_proven, was_on) != (self._proven, verdict.alarm)

    def rate_hz(self, now: float, stale_after_s: float) -> float:
        if len(self._arrivals) < 2 or now - self._arrivals[-1] > stale_after_s:
            return 0.0
        return (len(self._arrivals) - 1) / max(self._arrivals[-1] - self._arrivals[0], 1e-6)

    def assess(
        self, now: float, dropped: int, *, stale_after_s: float, stalled_after_s: float
    ) -> Condition:
        if dropped > self._dropped:
            self._dropped, self._last_drop = dropped, now
        if self.judging_since is not None and now - self.judging_since > stalled_after_s:
            detail = f"A frame has had no verdict for over {stalled_after_s:g} s."
            return Condition("unmonitored", "stalled", detail)
        if now - (self._arrivals[-1] if self._arrivals else self._began) > stale_after_s:
            self._arrivals.clear()
            self._proven, self._last_flagged = False, None
            return Condition("stale")
        flagged = self._last_flagged
        if self._last and flagged and (self._last.alarm or not self._proven):
            return Condition("alarm", flagged.cause, f"{flagged.cause}. {flagged.detail}".strip())
        if self._last and self._last.alarm:
            return Condition("alarm", "releasing", "Frames were flagged before the sensor paused.")
        if not self._proven:
            return Condition("starting", "first_frame", "No frame has been judged yet.")
        if self.drift:
            return Condition(
                "degraded", "drift", "More frames are flagged than calibration expects."
            )
        if now - self._last_drop < OVERLOAD_SHOWN_S:
            return Condition("degraded", "overload", "Frames come faster than they can be judged.")
        return OK
