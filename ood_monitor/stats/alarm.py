"""The debounced alarm. The live monitor and the certificate both run this code."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from pydantic import Field

from ood_monitor.schema import Schema
from ood_monitor.stats.clock import StreamClock

TRIGGERS_S = (0.3, 0.5, 0.75, 1.0, 1.5, 2.0)
RELEASES_S = (1.0, 2.0, 3.0, 5.0)
INVALID_TRIGGER_S = 0.3

# A clean frame undoes half of a flagged one. So a stream flagged on more than a third of its frames
# tends to alarm, and one flagged on half of them does so within four triggers.
_LEAK = 0.5
_TRIGGERS_TO_ALARM = 2 / (1 - _LEAK)
_MOST_PER_FRAME = 0.5
_ROUNDING = 1e-6
_TOLERATED_ALARMS_PER_DRIVE = 0.05
_TELLING_DRIVE_S = 5.0


class AlarmSettings(Schema):
    trigger_s: float = Field(gt=0)
    """Flagged frames for this long raise the alarm. It always takes at least two."""
    release_s: float = Field(gt=0)
    """Clean frames for this long clear it."""
    period_s: float = Field(gt=0)
    """The usual time between frames."""


class AlarmTracker:
    """Evidence between 0 and 1: the alarm goes on when it is full and off when it is empty."""

    def __init__(self, settings: AlarmSettings) -> None:
        self._period_s = settings.period_s
        self._trigger_s = settings.trigger_s
        self._release_s = settings.release_s
        self._invalid_trigger_s = min(INVALID_TRIGGER_S, settings.trigger_s)
        self.reset()

    def reset(self) -> None:
        self.active = False
        self.step_s = 0.0
        """The stream time that the last frame stood for."""
        self.restarted = False
        """The last frame began the stream anew, as when a bag loops."""
        self._clock = StreamClock(self._period_s)
        self._evidence = 0.0
        self._triggers_since_jump = math.inf

    def update(self, stamp_ns: int, *, flagged: bool, invalid: bool) -> bool:
        """Take the next frame and say whether the alarm is on. An invalid frame is flagged."""
        step_s = self.step_s = self._clock.advance(stamp_ns)
        # A sensor that is still bad when its driver restarts must not read as clear.
        self.restarted = self._clock.jumped_back and not (flagged or invalid) and self._restart()
        rise = min(step_s / self._trigger_s, _MOST_PER_FRAME)
        self._triggers_since_jump += rise
        if self.active:
            fall = min(step_s / self._release_s, _MOST_PER_FRAME)
            change = fall / _LEAK if flagged or invalid else -fall
        elif invalid:
            change = min(step_s / self._invalid_trigger_s, _MOST_PER_FRAME)
        else:
            change = rise if flagged else -_LEAK * rise
        self._evidence += change
        if self._evidence > 1 - _ROUNDING:
            self._evidence, self.active = 1.0, True
        elif self._evidence < _ROUNDING and change < 0:
            self._evidence, self.active = 0.0, False
        return self.active

    def _restart(self) -> bool:
        """Forget the past, unless jumps come so often that a broken sensor could never alarm."""
        steady = self._triggers_since_jump >= _TRIGGERS_TO_ALARM
        self._triggers_since_jump = 0.0
        if steady:
            self._evidence, self.active = 0.0, False
        return steady


@dataclass(frozen=True)
class FlagStream:
    """What the alarm sees of one drive, a value per frame."""

    stamps_ns: Sequence[int]
    flagged: Sequence[bool]
    invalid: Sequence[bool]

    def steps_s(self, period_s: float) -> list[float]:
        return list(map(StreamClock(period_s).advance, self.stamps_ns))


def count_alarms(settings: AlarmSettings, stream: FlagStream) -> int:
    """How often the alarm goes on over a stream."""
    if not any(stream.flagged):
        return 0
    update = AlarmTracker(settings).update
    alarms, was_on = 0, False
    for stamp_ns, flagged, invalid in zip(
        stream.stamps_ns, stream.flagged, stream.invalid, strict=True
    ):
        is_on = update(stamp_ns, flagged=flagged, invalid=invalid)
        alarms += is_on and not was_on
        was_on = is_on
    return alarms


def alarms_and_hours(settings: AlarmSettings, stream: FlagStream) -> tuple[int, float]:
    """The gaps between a drive's recordings do not count as time driven."""
    return count_alarms(settings, stream), sum(stream.steps_s(settings.period_s)) / 3600


def fit_alarm(streams: Sequence[FlagStream], period_s: float) -> AlarmSettings:
    """The quickest trigger, then release, that is about as quiet on nominal drives as the slowest.

    One drive more than were seen is assumed to alarm at any trigger under 1 s, so it takes 20 quiet
    drives to earn a quicker one. A drive too short for a burst of flags to play out earns nothing.
    """
    telling = sum(len(stream.flagged) * period_s >= _TELLING_DRIVE_S for stream in streams)
    tolerated = _TOLERATED_ALARMS_PER_DRIVE * telling

    @cache
    def alarms(trigger_s: float, release_s: float) -> int:
        settings = AlarmSettings(trigger_s=trigger_s, release_s=release_s, period_s=period_s)
        return sum(count_alarms(settings, stream) for stream in streams)

    def quickest(choices: Sequence[float], count: Callable[[float], int]) -> float:
        allowed = count(choices[-1]) + tolerated
        return next(choice for choice in choices if count(choice) <= allowed)

    trigger_s = quickest(TRIGGERS_S, lambda t: alarms(t, RELEASES_S[-1]) + (t < 1))
    release_s = quickest(RELEASES_S, lambda r: alarms(trigger_s, r))
    return AlarmSettings(trigger_s=trigger_s, release_s=release_s, period_s=period_s)
