"""Which units fit the monitor, and which are kept back to certify it."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import count

from ood_monitor.config import Unit
from ood_monitor.errors import CalibrationError
from ood_monitor.recordings.recording import Recording
from ood_monitor.stats.bounds import units_needed, useful_units
from ood_monitor.words import counted


@dataclass(frozen=True)
class SplitRule:
    """How many of a sensor's units certify."""

    useful: int
    """The fewest certifying units worth spending: with fewer, every unit fits."""
    least_fitting: int = 10
    most_fitting: int = 100
    fitting_share: float = 0.5

    @classmethod
    def of(cls, unit: Unit, delta: float, target: float | None = None) -> "SplitRule":
        rule = cls(useful_units(delta))
        if target:
            needed = units_needed(target, delta, yes_or_no=unit == "frame")
            if needed is None:
                raise CalibrationError(f"No number of {unit}s can certify {target * 100:g}%.")
            # Each drive that certifies buys a more sensitive threshold.
            rule = cls(max(rule.useful, needed), fitting_share=0.25)
        return replace(rule, least_fitting=100, most_fitting=20_000) if unit == "frame" else rule

    def certifying(self, units: int) -> int:
        if units < self.useful + self.least_fitting:
            return 0
        fitting = min(max(int(units * self.fitting_share), self.least_fitting), self.most_fitting)
        return max(units - fitting, self.useful)

    def shortfall(self, unit: Unit, given: int) -> str:
        """What it takes for any to certify, where none does."""
        if (more := self.units_for(self.useful) - given) > 0:
            return counted(more, f"more {unit}")
        # The first block of a drive fits, and the second is the gap.
        return "shorter blocks or longer drives, as a drive of under three blocks cannot certify"

    def units_for(self, certifying: int) -> int:
        """How many units it takes for at least this many to certify."""
        return next(n for n in count(certifying) if self.certifying(n) >= max(certifying, 1))


def choose_unit(asked: Unit | None, recordings: Iterable[Recording]) -> Unit:
    return asked or ("frame" if all(recording.is_stills for recording in recordings) else "drive")


def split_units(units: Iterable[str], rule: SplitRule, seed: int) -> tuple[list[str], list[str]]:
    """The fitting and the certifying units, by a shuffle that sees neither scores nor order.

    Each unit's place comes from its own id, so sensors that share drives share their split.
    """
    shuffled = sorted(units, key=lambda unit: hashlib.sha256(f"{seed}/{unit}".encode()).digest())
    certifying = rule.certifying(len(shuffled))
    return shuffled[certifying:], shuffled[:certifying]
