"""The figures of an evaluation: what `metrics.json` holds."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median
from typing import Literal

import numpy as np

from ood_monitor.calibration.claims import Shares
from ood_monitor.evaluation.audit.audit import audit_fusion
from ood_monitor.evaluation.audit.result import Audit
from ood_monitor.evaluation.replays.evaluate import Replays, SensorReplays
from ood_monitor.evaluation.replays.runs import Condition
from ood_monitor.monitor.scorer import Scorer
from ood_monitor.profile.certificate import Certificate, SensorCertificate
from ood_monitor.progress import Progress, silent
from ood_monitor.schema import Floats, Schema
from ood_monitor.sensors.frames import SensorKind
from ood_monitor.stats.bootstrap import Scored, Separation, separation

Outcome = Literal["not_certified", "within_bound", "above_bound", "refuted"]


class CertificateCheck(Schema):
    """The bound is on an average, so a few drives can lie above it and not refute it."""

    outcome: Outcome
    bound: float | None
    measured: float
    at_least: float
    """A lower bound on the true share, from the nominal drives, at the certificate's confidence."""


class NominalResult(Schema):
    drives: int
    frames: int
    invalid_frames: int
    flagged_per_drive: float
    flagged_pooled: float
    drives_with_alarm: int
    certificate: CertificateCheck


class Delay(Schema):
    """From a drive's first shifted frame to the alarm, over the drives where one came."""

    drives_with_alarm: int
    median_s: float | None
    longest_s: float | None


class ShiftResult(Schema):
    drives: int
    frames: int
    invalid_frames: int
    fused: Separation
    detectors: dict[str, Separation]
    """Each at its own threshold for the deployed α."""
    delay: Delay
    causes: dict[str, int]


class SensorResult(Schema):
    threshold: float
    nominal: NominalResult
    shifts: dict[str, ShiftResult]
    faults: dict[str, ShiftResult]
    """By FAULT:SEVERITY."""
    audit: Audit | None


class Evaluation(Schema):
    profile_id: str
    certificate: Certificate
    sensors: dict[str, SensorResult]
    notes: tuple[str, ...]


def measure(replays: Replays, progress: Progress = silent) -> Evaluation:
    profile, results = replays.profile, {}
    steps = sum(len(each.shifts) + len(each.faults) + 1 for each in replays.sensors.values())
    with progress("Measuring", steps) as advance:
        for name, sensor in replays.sensors.items():
            scorer, point = Scorer.of(profile, name), profile.sensors[name].point
            thresholds = {key: null.threshold(point.alpha) for key, null in scorer.nulls.items()}
            nominal = _scored([sensor.nominal], replays.by_frame)
            shifted = []
            for condition in (*sensor.shifts, *sensor.faults):
                scored = _scored([condition], replays.by_frame)
                shifted.append(_shift(condition, nominal, scored, point.threshold, thresholds))
                advance()
            faults = shifted[len(sensor.shifts) :]
            results[name] = SensorResult(
                threshold=point.threshold,
                nominal=_nominal(
                    sensor.nominal, profile.certificate.sensors[name], replays.by_frame
                ),
                shifts=dict(zip((each.name for each in sensor.shifts), shifted, strict=False)),
                faults=dict(zip((each.name for each in sensor.faults), faults, strict=True)),
                audit=_audit(sensor, scorer, profile.sensors[name].kind, replays.by_frame),
            )
            advance()
    return Evaluation(
        profile_id=profile.id,
        certificate=profile.certificate,
        sensors=results,
        notes=tuple(replays.notes),
    )


def _scored(conditions: Sequence[Condition], by_frame: bool) -> Scored:
    scores = np.concatenate([condition.scores for condition in conditions])
    drives = np.concatenate([condition.drives for condition in conditions])
    return Scored(scores, None if by_frame else drives)


def _columns(scored: Scored, columns: int | slice) -> Scored:
    return Scored(scored.scores[:, columns], scored.groups)


def _nominal(condition: Condition, claim: SensorCertificate, by_frame: bool) -> NominalResult:
    scores = condition.scores[:, 0]
    flagged = scores > claim.threshold
    per_drive = np.array([np.mean(run.scores[:, 0] > claim.threshold) for run in condition.runs])
    return NominalResult(
        drives=len(condition.runs),
        frames=len(scores),
        invalid_frames=int(np.isinf(scores).sum()),
        flagged_per_drive=float(per_drive.mean()),
        flagged_pooled=float(flagged.mean()),
        drives_with_alarm=sum(any(run.alarms) for run in condition.runs),
        certificate=_check(claim, flagged.astype(float) if by_frame else per_drive, by_frame),
    )


def _check(claim: SensorCertificate, shares: Floats, by_frame: bool) -> CertificateCheck:
    unflagged = Shares(1 - shares, "frame" if by_frame else "drive", yes_or_no=by_frame)
    measured, at_least = float(shares.mean()), 1 - unflagged.bound(1 - claim.confidence)
    outcome: Outcome
    if claim.bound is None:
        outcome = "not_certified"
    elif at_least > claim.bound:
        outcome = "refuted"
    else:
        outcome = "above_bound" if measured > claim.bound else "within_bound"
    return CertificateCheck(
        outcome=outcome, bound=claim.bound, measured=measured, at_least=at_least
    )


def _shift(
    condition: Condition,
    nominal: Scored,
    shifted: Scored,
    threshold: float,
    detector_thresholds: dict[str, float],
) -> ShiftResult:
    fused, *detectors = (
        separation(_columns(nominal, column), _columns(shifted, column), each)
        for column, each in enumerate([threshold, *detector_thresholds.values()])
    )
    delays = [delay for run in condition.runs if (delay := run.delay_s) is not None]
    return ShiftResult(
        drives=len(condition.runs),
        frames=len(shifted.scores),
        invalid_frames=int(np.isinf(shifted.scores[:, 0]).sum()),
        fused=fused,
        detectors=dict(zip(detector_thresholds, detectors, strict=True)),
        delay=Delay(
            drives_with_alarm=len(delays),
            median_s=median(delays) if delays else None,
            longest_s=max(delays, default=None),
        ),
        causes=dict(condition.causes.most_common()),
    )


def _audit(sensor: SensorReplays, scorer: Scorer, kind: SensorKind, by_frame: bool) -> Audit | None:
    """Each kind of injected fault counts as one shift, over all its severities."""
    shifts = defaultdict(list)
    for condition in (*sensor.shifts, *sensor.faults):
        shifts[f"injected {condition.fault.name}" if condition.fault else condition.name].append(
            condition
        )
    if not shifts or len(scorer.nulls) < 2:
        return None
    detectors = slice(1, None)
    return audit_fusion(
        scorer.nulls,
        scorer.chain.fusion,
        scorer.chain.weights,
        _columns(_scored([sensor.nominal], by_frame), detectors),
        {name: _columns(_scored(each, by_frame), detectors) for name, each in shifts.items()},
        kind=kind,
    )
