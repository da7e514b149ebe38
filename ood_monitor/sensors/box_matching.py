"""Pairing boxes with their sweep and moving them into its frame, whichever arrives first."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, TypeVar

from ood_monitor.errors import InvalidFrameError
from ood_monitor.sensors.boxes import Boxes
from ood_monitor.sensors.frames import Frame
from ood_monitor.sensors.transforms import MissingTransformError, TransformBuffer, frame_name

WAIT_NS = 1_000_000_000
"""How long boxes wait for their sweep and their transform."""
KEEP_NS = 3_000_000_000
"""How long a sweep is kept for its boxes."""
MAX_OFFSET_NS = 50_000_000
MAX_SWEEPS = 64
MAX_WAITING = 256

SweepT = TypeVar("SweepT")


@dataclass(frozen=True)
class Match(Generic[SweepT]):
    """What became of one box message."""

    stamp_ns: int
    boxes: Boxes | InvalidFrameError | None
    """In the sweep's frame. None where they are to be proposed."""
    sweep: SweepT | None = None
    """None where none was found, or where a message without boxes needed none."""

    def decoder(self, decode: Callable[[SweepT], Frame]) -> Callable[[], Frame]:
        """The call that decodes the sweep, which only a match with something to crop makes."""

        def decode_sweep() -> Frame:
            assert self.sweep is not None, "boxes come with their sweep"
            return decode(self.sweep)

        return decode_sweep


class _Held(NamedTuple):
    frame_id: str
    stamp_ns: int
    arrived_ns: int


class BoxMatcher(Generic[SweepT]):
    """Every box message gives one match, in order. `now_ns` is any clock of arrival."""

    def __init__(self, period_s: float, transforms: TransformBuffer) -> None:
        # Under half a period, so that boxes which come early do not take the sweep before theirs.
        self._tolerance_ns = min(round(0.45e9 * period_s), MAX_OFFSET_NS)
        self._transforms = transforms
        self._sweeps: deque[tuple[_Held, SweepT]] = deque(maxlen=MAX_SWEEPS)
        self._waiting: deque[tuple[Boxes | InvalidFrameError, int]] = deque()

    def add_sweep(self, sweep: SweepT, frame_id: str, stamp_ns: int, now_ns: int) -> None:
        self._sweeps.append((_Held(frame_name(frame_id), stamp_ns, now_ns), sweep))
        while now_ns - self._sweeps[0][0].arrived_ns > KEEP_NS:
            self._sweeps.popleft()

    def add_boxes(self, boxes: Boxes | InvalidFrameError, now_ns: int) -> None:
        self._waiting.append((boxes, now_ns))

    def ready(self, now_ns: int) -> list[Match[SweepT]]:
        """The messages that are complete, and those that have waited in vain."""
        matches = []
        while self._waiting:
            boxes, arrived_ns = self._waiting[0]
            match, may_improve = self._attempt(boxes)
            if may_improve and now_ns - arrived_ns < WAIT_NS and len(self._waiting) <= MAX_WAITING:
                break
            self._waiting.popleft()
            matches.append(match)
        return matches

    def _attempt(self, boxes: Boxes | InvalidFrameError) -> tuple[Match[SweepT], bool]:
        if isinstance(boxes, InvalidFrameError):
            return Match(0, boxes), False
        stamp = boxes.stamp_ns
        if not stamp:
            unstamped = InvalidFrameError(
                "unstamped", "The boxes have no stamp to find a sweep by."
            )
            return Match(0, unstamped if len(boxes) else boxes), False
        near = [
            held for held in self._sweeps if abs(held[0].stamp_ns - stamp) <= self._tolerance_ns
        ]
        if not near:
            detail = f"No sweep is stamped within {self._tolerance_ns / 1e6:.0f} ms of the boxes."
            return Match(stamp, InvalidFrameError("no_sweep", detail)), True
        # The latest of equals, as when a bag loops.
        held, sweep = min(reversed(near), key=lambda held: abs(held[0].stamp_ns - stamp))
        if not len(boxes):
            return Match(held.stamp_ns, replace(boxes, frame_id=held.frame_id), sweep), False
        try:
            transform = self._transforms.lookup(held.frame_id, boxes.frame_id, held.stamp_ns)
        except MissingTransformError as error:
            return Match(held.stamp_ns, error, sweep), True
        return Match(held.stamp_ns, boxes.moved(transform, held.frame_id), sweep), False
