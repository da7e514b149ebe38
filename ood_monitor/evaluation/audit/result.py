"""What an audit finds."""

from typing import Literal

from ood_monitor.schema import Schema
from ood_monitor.stats.bootstrap import Interval
from ood_monitor.stats.fusion import FusionMethod

Family = Literal["single", "mix", "dirichlet", "learned", "gated"]


class Setting(Schema):
    """A fusion that a configuration can express. Every detector has its weight."""

    fusion: FusionMethod
    weights: dict[str, float]


class Standing(Schema):
    """One candidate on one shift, or on the mean over shifts.

    The p-values are one-sided, corrected for the candidates tried, and None with too few drives.
    """

    auroc: float
    over_deployed: Interval
    """The gain in AUROC. Its 95% interval is not corrected for the candidates tried."""
    p_deployed: float | None
    over_best_single: float
    p_best_single: float | None
    """Of beating every single score, since the best is itself picked on these data."""


class Candidate(Schema):
    name: str
    family: Family
    setting: Setting | None
    """None where no configuration can apply it."""
    mean: Standing
    shifts: dict[str, Standing]


class Recommendation(Schema):
    action: Literal["keep", "change", "undecided"]
    text: str
    candidate: str | None = None
    yaml: str | None = None


class Audit(Schema):
    test: Literal["delong", "bootstrap"]
    averaged_shifts: tuple[str, ...]
    """Those with enough drives to test on, or all of them if none has."""
    deployed: Candidate
    best_single: Candidate
    candidates: tuple[Candidate, ...]
    """All that were tried, these two included, by falling mean AUROC."""
    notes: tuple[str, ...]
    """What was left out, and why."""
    recommendation: Recommendation
