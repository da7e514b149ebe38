"""When a live process should end."""

import os
import signal
import time

PARENT_VARIABLE = "OOD_MONITOR_PARENT_PID"
POLL_S = 0.05


class Stop:
    """Requested by Ctrl-C, by SIGTERM, or by the death of the launcher that started us."""

    def __init__(self) -> None:
        self._signalled = False
        self._parent = os.environ.get(PARENT_VARIABLE)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)

    @property
    def requested(self) -> bool:
        return self._signalled or self._parent not in (None, str(os.getppid()))

    def wait(self, seconds: float) -> bool:
        """Sleep, and say whether it is time to stop."""
        deadline = time.monotonic() + seconds
        while not self.requested and (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, POLL_S))
        return self.requested

    def _on_signal(self, *_: object) -> None:
        self._signalled = True
