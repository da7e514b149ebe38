"""Per-unit measurements, and the claims that they support."""

from dataclasses import dataclass

import numpy as np

from ood_monitor.profile.certificate import AlarmClaims, Claim, RateClaim, Unit
from ood_monitor.schema import Floats
from ood_monitor.stats.bounds import (
    USEFUL_BOUND,
    clopper_pearson,
    mean_bound,
    units_needed,
    useful_units,
)
from ood_monitor.words import setting


@dataclass(frozen=True)
class Shares:
    """A value between 0 and 1 for each independent unit."""

    values: Floats
    unit: Unit
    yes_or_no: bool = False
    """Known beforehand to be 0 or 1, so that the exact binomial bound applies."""

    def bound(self, delta: float) -> float:
        if self.yes_or_no:
            return clopper_pearson(int(self.values.sum()), len(self.values), delta)
        return mean_bound(self.values, delta)

    def units_needed(self, bound: float, delta: float) -> int | None:
        """How many units like these, or spotless ones if there are none, reach a bound."""
        like = self.values if len(self.values) else np.zeros(1)
        return units_needed(bound, delta, like, yes_or_no=self.yes_or_no)

    def suffice(self, delta: float) -> bool:
        return len(self.values) >= useful_units(delta)


@dataclass(frozen=True)
class Budget:
    """How δ is spent."""

    delta: float
    claims: int
    choices: int = 1
    """The thresholds that these same units chose among. A bound must hold for each of them."""

    def claim(self, shares: Shares, scale: float = 1.0) -> Claim:
        units = len(shares.values)
        empirical = scale * float(shares.values.mean()) if units else None
        if not shares.suffice(self.delta):
            needed = useful_units(self.delta)
            reason = (
                f"a bound under {USEFUL_BOUND:.0%} at {setting(1 - self.delta)} confidence takes "
                f"at least {needed} certifying {shares.unit}s, and this has {units or 'none'}"
            )
            return Claim(units=units, empirical=empirical, reason=reason, units_needed=needed)
        alone = self.delta / self.choices
        return Claim(
            units=units,
            empirical=empirical,
            bound=scale * shares.bound(alone),
            joint_bound=scale * shares.bound(alone / self.claims),
        )


@dataclass(frozen=True)
class DriveAlarms:
    """The false alarms of one sensor, or of the rig, with a value for each drive."""

    alarms: Floats
    hours: Floats
    cap: float

    @property
    def rates(self) -> Floats:
        return self.alarms / self.hours

    @property
    def shares(self) -> tuple[Shares, Shares]:
        """Whether each drive had an alarm, and its rate as a share of the cap."""
        return (
            Shares(np.minimum(self.alarms, 1.0), "drive", yes_or_no=True),
            Shares(np.minimum(self.rates / self.cap, 1.0), "drive"),
        )

    def claims(self, budget: Budget) -> AlarmClaims:
        any_alarm, share_of_cap = self.shares
        alarms, hours = int(self.alarms.sum()), float(self.hours.sum())
        return AlarmClaims(
            hours=hours,
            alarms=alarms,
            drives_with_alarm=budget.claim(any_alarm),
            per_hour=RateClaim(
                **dict(budget.claim(share_of_cap, scale=self.cap)),
                cap=self.cap,
                capped_units=int((self.rates > self.cap).sum()),
                pooled=alarms / hours if hours else None,
            ),
        )
