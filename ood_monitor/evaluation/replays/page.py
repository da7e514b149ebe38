"""An evaluation as the report that a safety assessor reads: the claim first, then the evidence."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ood_monitor.evaluation.audit.sections import audit_sections
from ood_monitor.evaluation.certificate_sections import certificate_sections
from ood_monitor.evaluation.replays import figures
from ood_monitor.evaluation.replays.evaluate import Replays, SensorReplays
from ood_monitor.evaluation.replays.metrics import Evaluation, SensorResult, ShiftResult
from ood_monitor.evaluation.replays.nominal import NominalResult
from ood_monitor.evaluation.replays.playback import FAULT_S, LEAST_FAULTED_FRAMES
from ood_monitor.evaluation.replays.provenance import provenance_sections
from ood_monitor.evaluation.replays.runs import WORST_FRAMES
from ood_monitor.evaluation.report import Report, Section, Table
from ood_monitor.stats.bootstrap import Interval, Separation
from ood_monitor.words import at_most, counted, percent

SCOPE = (
    "The monitor flags frames that differ from the driving it was calibrated on. A certificate "
    "bounds false alarms only: what the monitor catches can be measured, and is not guaranteed. "
    "This is evidence for a safety case. The monitor is not itself safety certified."
)
OUTCOMES = {
    "not_certified": "no bound to check",
    "within_bound": "within the bound",
    "above_bound": "above, but not refuted",
    "refuted": "REFUTED",
}
METRICS = ("AUROC", "AUPR", "FPR95", "Caught")
FEW_DRIVES = 10


def evaluation_report(replays: Replays, evaluation: Evaluation, preface: str = "") -> Report:
    claim = [*certificate_sections(replays.profile), _nominal_check(evaluation)]
    parts = {"The claim": claim, "Provenance": list(provenance_sections(replays))}
    for name, sensor in replays.sensors.items():
        parts[f"Evidence for {name}"] = list(
            _evidence(name, sensor, evaluation.sensors[name], replays)
        )
    refuted = [
        name
        for name, result in evaluation.sensors.items()
        if result.nominal.worst_outcome == "refuted"
    ]
    warning = f"The nominal drives REFUTE the certificate of {', '.join(refuted)}." * bool(refuted)
    return Report(
        f"Evidence report for profile {evaluation.profile_id}",
        "\n".join(filter(None, (preface, warning, SCOPE))),
        [replace(section, part=part) for part, sections in parts.items() for section in sections],
        evaluation,
    )


def headline_sections(evaluation: Evaluation) -> Iterator[Section]:
    """What fits a terminal."""
    for name, result in evaluation.sensors.items():
        found = result.nominal
        where = (
            counted(found.frames, "nominal still")
            if found.drives_with_alarm is None
            else f"{counted(found.drives, 'nominal drive')}, "
            f"{found.drives_with_alarm:,} with an alarm"
        )
        text = (
            f"{percent(found.certificate.measured)} flagged on {where}. "
            f"Certificate: {OUTCOMES[found.worst_outcome]}."
        )
        rows = [
            (
                shift,
                _interval(each.fused.auroc, ".3f", False),
                _share(each.fused.caught, False),
                *_alarm(each),
            )
            for shift, each in (*result.shifts.items(), *result.faults.items())
        ]
        table = Table(("Shift", "AUROC", "Caught", "Alarms", "Delay", "Main cause"), rows)
        advice = [result.audit.recommendation.text] if result.audit else []
        yield Section(name, text, table if rows else None, points=advice)
    if evaluation.notes:
        yield Section("Notes", points=evaluation.notes)


def _nominal_check(evaluation: Evaluation) -> Section:
    rows = [
        (
            f"{name}: {title}",
            counted(check.units, check.unit),
            percent(check.measured),
            at_most(check.bound),
            OUTCOMES[check.outcome],
        )
        for name, result in evaluation.sensors.items()
        for title, check in (
            ("flagged share", result.nominal.certificate),
            ("drives with an alarm", result.nominal.alarm_certificate),
        )
        if check
    ]
    return Section(
        "The claim against the nominal drives",
        "A bound is on an average. It is refuted where these drives show, at the certificate's "
        "confidence, that the average is above it. Lying within it does not prove it, and only "
        "the claims in this table are checked.",
        Table(("Claim", "Mean over", "Measured", "Bound", "Result"), rows),
        points=[
            *_invalid({f"nominal, {n}": r.nominal for n, r in evaluation.sensors.items()}),
            *evaluation.notes,
        ],
    )


def _invalid(results: Mapping[str, NominalResult | ShiftResult]) -> list[str]:
    return [
        f"{name}: {found.invalid_frames:,} of {counted(found.frames, 'frame')} could not be "
        "scored. They count as flagged, and rank highest for every score."
        for name, found in results.items()
        if found.invalid_frames
    ]


def _on_intervals(result: SensorResult, by_frame: bool) -> str:
    text = (
        f"Brackets hold 95% intervals from a bootstrap over {'frames' if by_frame else 'drives'}. "
        "There are none where the data show no spread, as with a single drive or scores that "
        "never overlap: that is no certainty."
    )
    fewest = min(result.nominal.drives, *(shift.drives for shift in result.shifts.values()))
    if not by_frame and fewest < FEW_DRIVES:
        text += (
            f" With under {FEW_DRIVES} drives, as here, those on AUROC, AUPR and FPR95 are often "
            "too narrow: read the shares."
        )
    return text


def _detection_table(results: Mapping[str, ShiftResult], *, intervals: bool = True) -> Table:
    rows = [
        (name, f"{result.frames:,}", *_metrics(result.fused, intervals), *_alarm(result))
        for name, result in results.items()
    ]
    return Table(("Shift", "Frames", *METRICS, "Alarms", "Delay", "Main cause"), rows)


def _evidence(
    name: str, sensor: SensorReplays, result: SensorResult, replays: Replays
) -> Iterator[Section]:
    if result.shifts:
        yield Section(
            "Detection of shifts",
            "Caught is the share flagged at the deployed threshold. FPR95 is the share of nominal "
            "frames flagged where 95% of the shifted ones are. Alarms counts drives, and the delay "
            "is the median, from the first frame, of those that had one.\n"
            + _on_intervals(result, replays.by_frame),
            _detection_table(result.shifts),
            points=_invalid(result.shifts),
        )
        yield Section("Each score alone", "Each at its own threshold for α.", _by_score(result))
    if result.shifts or result.faults:
        detectors = list(replays.profile.sensors[name].chain.detectors)
        yield Section("ROC curves", figure=figures.roc_curves(sensor, detectors, result.threshold))
    yield Section(
        "Score distributions",
        "Of the frames that could be scored. Each row has its own height.",
        figure=figures.distributions(sensor, result.threshold),
    )
    if not replays.by_frame:
        yield _timelines(sensor, result)
    if result.faults:
        yield Section(
            "Detection by fault and severity",
            f"The share caught of simulated faults. Each is injected into {FAULT_S:g} s, and at "
            f"least {LEAST_FAULTED_FRAMES} frames, of each nominal drive, as far as it has frames "
            "that the fault can strike. Fault heads train on the same kinds, so they may catch "
            "fewer real ones. The intervals are in metrics.json.",
            _detection_table(result.faults, intervals=False),
            figures.fault_grid(sensor, result),
            points=_invalid(result.faults),
        )
    yield from _worst_frames(sensor)
    if feature_map := figures.feature_map(sensor):
        yield Section("Feature map", "A sample of frames, by their features.", figure=feature_map)
    if result.audit:
        sensors = replays.profile.sensors
        alike = [n for n in sensors if n != name and sensors[n].kind == sensors[name].kind]
        yield from audit_sections(name, result.audit, alike)


def _timelines(sensor: SensorReplays, result: SensorResult) -> Section:
    runs = figures.shown_runs(sensor)
    total = sum(len(condition.runs) for condition in (sensor.nominal, *sensor.shifts))
    thinned = (
        f"{len(runs)} of {total}: the nominal drives that score highest, and the shifted lowest."
    )
    figure = figures.timelines(runs, result.threshold)
    return Section("Each drive over time", thinned * (len(runs) < total), figure=figure)


def _worst_frames(sensor: SensorReplays) -> Iterator[Section]:
    strongest = max((c.fault.severity for c in sensor.faults if c.fault), default=0)
    groups = {
        "The nominal frames that score highest": [sensor.nominal],
        **{f"The frames of {shift.name} that score lowest": [shift] for shift in sensor.shifts},
        f"The frames with faults of severity {strongest} that score lowest": [
            c for c in sensor.faults if c.fault and c.fault.severity == strongest
        ],
    }
    for title, conditions in groups.items():
        ranked = [item for condition in conditions for item in condition.worst.ranked()]
        ranked.sort(key=lambda item: -item[0])
        if ranked:
            yield Section(title, thumbnails=[thumbnail for _, thumbnail in ranked[:WORST_FRAMES]])


def _by_score(result: SensorResult) -> Table:
    rows = [
        (f"{shift}: {score}", *_metrics(found, True), _share(found.false_alarms, True))
        for shift, each in result.shifts.items()
        for score, found in (("fused", each.fused), *each.detectors.items())
    ]
    return Table(("Shift and score", *METRICS, "False alarms"), rows)


def _metrics(found: Separation, intervals: bool) -> tuple[str, ...]:
    areas = (_interval(each, ".3f", intervals) for each in (found.auroc, found.aupr))
    return *areas, _share(found.fpr95, intervals), _share(found.caught, intervals)


def _share(found: Interval | None, intervals: bool) -> str:
    return _interval(found, ".1%", intervals) if found else "–"


def _interval(found: Interval, form: str, shown: bool) -> str:
    value, low, high = (
        f"{figures.short_of_ends(each or 0, 0.001):{form}}"
        for each in (found.value, found.low, found.high)
    )
    has_spread = (found.high or 0) - (found.low or 0) > 1e-9
    return f"{value}\n[{low},\N{NO-BREAK SPACE}{high}]" if shown and has_spread else value


def _alarm(result: ShiftResult) -> tuple[str, str, str]:
    delay, cause = result.delay, next(iter(result.causes), "–")
    if delay is None:
        return "–", "–", cause
    return (
        f"{delay.drives_with_alarm} of {result.drives}",
        "–" if delay.median_s is None else f"{delay.median_s:.1f} s",
        cause,
    )
