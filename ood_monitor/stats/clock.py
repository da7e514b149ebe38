"""Stream time from stamps that may be missing, repeated, out of order or looping."""

_JUMP_BACK_S = 1.0
_LONGEST_STEP_S = 1.0
_LEAST_STEP_PERIODS = 0.1


class StreamClock:
    """Always moves forward, and never by much more than a frame."""

    def __init__(self, period_s: float) -> None:
        self._period_s = period_s
        self._least_step_s = _LEAST_STEP_PERIODS * period_s
        self._longest_step_s = max(_LONGEST_STEP_S, 2 * period_s)
        self._jump_back_s = max(_JUMP_BACK_S, 3 * period_s)
        self._latest_ns = 0
        self.jumped_back = False
        """The last stamp lay too far back to be a late frame."""

    def advance(self, stamp_ns: int) -> float:
        """The seconds that this frame stands for: one period wherever its stamp cannot say."""
        elapsed_s = (stamp_ns - self._latest_ns) / 1e9 if stamp_ns and self._latest_ns else 0.0
        self.jumped_back = elapsed_s < -self._jump_back_s
        if stamp_ns and (elapsed_s >= 0 or self.jumped_back):
            self._latest_ns = stamp_ns
        if elapsed_s < self._least_step_s:
            return self._period_s
        return min(elapsed_s, self._longest_step_s)
