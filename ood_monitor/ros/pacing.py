"""When each message of a recording is due."""

MAX_GAP_S = 5.0
UNSTAMPED_PERIOD_S = 0.1


class Timeline:
    """Seconds from the start. Long gaps shrink, and time that stands still or runs back goes on."""

    def __init__(self) -> None:
        self._now_s = 0.0
        self._last_ns: int | None = None
        self._last_of: dict[str | None, tuple[int, float]] = {}

    def place(self, topic: str | None, time_ns: int) -> float:
        """Give no topic for a message that may share its time with the one before."""
        if self._last_ns is not None:
            self._now_s += min(max((time_ns - self._last_ns) / 1e9, 0.0), MAX_GAP_S)
        if topic and topic in self._last_of:
            previous_ns, previous_s = self._last_of[topic]
            if time_ns <= previous_ns:
                self._now_s = max(self._now_s, previous_s + UNSTAMPED_PERIOD_S)
        self._last_ns = time_ns
        self._last_of[topic] = (time_ns, self._now_s)
        return self._now_s
