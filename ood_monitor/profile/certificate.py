"""What is claimed about false alarms, on what evidence, and under which assumptions."""

from typing import Literal

from ood_monitor.schema import Schema

Unit = Literal["drive", "frame", "block"]


class Claim(Schema):
    """An upper bound on what `empirical` measures, as expected of a new nominal unit."""

    units: int
    empirical: float | None = None
    """The mean over the units counted. None where there are none."""
    bound: float | None = None
    """Holds alone at the certificate's confidence. None where nothing is certified."""
    joint_bound: float | None = None
    """All joint bounds of a certificate hold together at its confidence."""
    reason: str = ""
    """Why there is no bound."""
    units_needed: int | None = None
    """How many certifying units, in all, a useful bound takes. Set where there is no bound."""


class RateClaim(Claim):
    """On alarms per hour, each drive's rate counting for at most `cap`."""

    cap: float
    capped_units: int
    """Drives whose rate was over the cap."""
    pooled: float | None
    """All alarms over all hours, with no cap. Measured, not bounded."""


class AlarmClaims(Schema):
    hours: float
    alarms: int
    drives_with_alarm: Claim
    """On the share of drives with any false alarm."""
    per_hour: RateClaim


class PaperFigure(Schema):
    """The pooled share plus Hoeffding's margin. For comparison, and no claim of the certificate."""

    bound: float
    margin: float
    assumes: str


class BlockDependence(Schema):
    """Measured on the blocks' flagged shares. Each is near 0 if blocks are independent."""

    drives: int
    lag_1_autocorrelation: float | None
    between_drive_share: float | None


class SensorCertificate(Claim):
    """The claim on the mean flagged share per unit, with all else that is claimed of the sensor."""

    unit: Unit
    confidence: float
    method: str
    alpha: float
    threshold: float
    target: float | None = None
    """Set where the threshold was chosen to meet it. It is then also the bound."""
    frames: int
    invalid_frames: int
    """These count as flagged."""
    unscored: int | None = None
    """Set for objects, which `frames` then counts: the boxes with too few points to be scored."""
    pooled: float | None
    """All flagged frames over all frames. Bounded only where the unit is the frame."""
    floor: float | None
    """No valid bound from this many units can be lower."""
    paper: PaperFigure | None
    strata: dict[str, dict[str, Claim]]
    """By name and then value, such as `weather` and `rain`."""
    alarm: AlarmClaims | None
    dependence: BlockDependence | None


class RigCertificate(Schema):
    """The alarm of any sensor, over the drives that recorded them all."""

    sensors: tuple[str, ...]
    alarm: AlarmClaims | None
    reason: str = ""
    """Why there are no alarm claims."""


class Certificate(Schema):
    sensors: dict[str, SensorCertificate]
    """A LiDAR's objects have an entry of their own, as `lidar/objects`."""
    rig: RigCertificate
    confidence: float
    claims: int
    """How many bounds share δ in the joint bounds."""
    assumptions: tuple[str, ...]
