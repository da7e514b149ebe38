"""Bounds the false alarms of operating points, on units that had no part in fitting them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ood_monitor.calibration.assumptions import BETTING, EXACT, PAPER_ASSUMES, assumptions
from ood_monitor.calibration.claims import Budget
from ood_monitor.calibration.evidence import SensorEvidence, rig_alarms
from ood_monitor.calibration.traces import Trace
from ood_monitor.profile.certificate import (
    Certificate,
    PaperFigure,
    RigCertificate,
    SensorCertificate,
    Unit,
)
from ood_monitor.profile.operating_point import OperatingPoint
from ood_monitor.stats.bounds import bound_floor, hoeffding_margin

_NO_RIG_CLAIMS = "alarms are certified only by drive, and only for sensors that are streams"


@dataclass(frozen=True)
class Selection:
    """The certifying units chose each sensor's threshold, among so many, to meet a target."""

    target: float
    candidates: Mapping[str, int]


def certify(
    points: Mapping[str, OperatingPoint],
    traces: Mapping[str, Sequence[Trace]],
    *,
    unit: Unit = "drive",
    delta: float = 0.05,
    selection: Selection | None = None,
) -> Certificate:
    """A sensor with too few traces, or none, gets no bound and the reason why."""
    sensors = {
        name: SensorEvidence(points[name], traces.get(name, ()), unit) for name in sorted(points)
    }
    streams = {name: evidence for name, evidence in sensors.items() if evidence.alarms}
    rig = rig_alarms(list(streams.values())) if streams else None
    shares = [each for evidence in sensors.values() for each in evidence.all_shares]
    # A lone sensor's alarm is the rig's, and one claim made twice costs nothing more.
    shares += rig.shares if rig and len(streams) > 1 else ()
    budget = Budget(delta, claims=sum(each.suffice(delta) for each in shares))

    def budget_for(*names: str) -> Budget:
        choices = math.prod(selection.candidates[name] for name in names) if selection else 1
        return replace(budget, choices=choices)

    target = selection.target if selection else None
    return Certificate(
        sensors={
            name: _sensor_certificate(evidence, budget_for(name), target)
            for name, evidence in sensors.items()
        },
        rig=RigCertificate(
            sensors=tuple(streams),
            alarm=rig.claims(budget_for(*streams)) if rig else None,
            reason="" if rig else _NO_RIG_CLAIMS,
        ),
        confidence=1 - delta,
        claims=budget.claims,
        assumptions=assumptions(
            unit,
            alarms=bool(streams),
            objects=any(t.unscored is not None for of in traces.values() for t in of),
            target=bool(selection),
        ),
    )


def _sensor_certificate(
    evidence: SensorEvidence, budget: Budget, target: float | None
) -> SensorCertificate:
    point, traces, unit = evidence.point, evidence.traces, evidence.shares.unit
    claim = budget.claim(evidence.shares)
    if target is not None and claim.joint_bound is not None:
        # The selection proves the target. A lower figure would spend δ a second time.
        joint_bound = max(claim.joint_bound, target) if budget.claims > 1 else target
        claim = claim.model_copy(update={"bound": target, "joint_bound": joint_bound})
    frames = sum(len(trace.scores) for trace in traces)
    flagged = sum(int(trace.flagged(point.threshold).sum()) for trace in traces)
    unscored = [trace.unscored for trace in traces if trace.unscored is not None]
    return SensorCertificate(
        **dict(claim),
        unit=unit,
        confidence=1 - budget.delta,
        method=EXACT if evidence.shares.yes_or_no else BETTING.format(unit),
        alpha=point.alpha,
        threshold=point.threshold,
        target=target,
        frames=frames,
        invalid_frames=sum(int(trace.invalid.sum()) for trace in traces),
        unscored=sum(unscored) if unscored else None,
        pooled=flagged / frames if frames else None,
        floor=bound_floor(claim.units, budget.delta) if frames else None,
        paper=_paper_figure(flagged, frames, budget.delta) if frames else None,
        strata={
            name: {value: budget.claim(shares) for value, shares in values.items()}
            for name, values in evidence.strata.items()
        },
        alarm=evidence.alarms.claims(budget) if evidence.alarms else None,
        dependence=evidence.block_dependence(),
    )


def _paper_figure(flagged: int, frames: int, delta: float) -> PaperFigure:
    margin = hoeffding_margin(frames, delta)
    bound = min(flagged / frames + margin, 1.0)
    return PaperFigure(bound=bound, margin=margin, assumes=PAPER_ASSUMES)
