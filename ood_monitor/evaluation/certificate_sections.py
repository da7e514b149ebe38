"""A certificate in words and tables, for the terminal and the report alike."""

from collections.abc import Iterator

from ood_monitor.evaluation.report import Section, Table
from ood_monitor.profile.certificate import AlarmClaims, Claim, SensorCertificate
from ood_monitor.profile.profile import Contents, Profile
from ood_monitor.words import at_most, counted, percent, setting

Row = tuple[str, ...]
USELESS_BOUND = 0.5
QQ_PERCENTILES = (50, 90, 95, 99)


def certificate_sections(profile: Profile) -> Iterator[Section]:
    certificate = profile.certificate
    for name, sensor in certificate.sensors.items():
        if sensor.bound is None:
            yield Section(name, promise(sensor))
        else:
            table = _claims(sensor.unit, list(_sensor_rows(sensor, profile.contents)))
            yield Section(name, promise(sensor), table, points=list(_sensor_notes(sensor)))
    rig = certificate.rig
    if len(rig.sensors) > 1 and rig.alarm and rig.alarm.drives_with_alarm.bound is not None:
        yield Section("The whole rig", table=_claims("drive", list(_alarm_rows(rig.alarm))))
    if not certificate.claims:
        return
    points = [*certificate.assumptions, *unchecked_independence(profile.contents)]
    if profile.contents.unit == "block":
        points.append(f"A block is {profile.contents.block_s:g} s long, or up to twice that.")
    if earlier := profile.contents.earlier_certificates:
        points.append(
            f"These thresholds had {counted(earlier, 'certificate')} before this one. "
            "Keeping the best of several voids its confidence."
        )
    yield Section(
        "Assumptions",
        f"Each bound holds at {setting(certificate.confidence)} confidence, and so do all joint "
        "bounds together, provided that these are true.",
        points=points,
    )


def unchecked_independence(contents: Contents) -> Iterator[str]:
    """Clips cut from one outing look like many drives where nothing says when they were made."""
    undated = sum(
        not any(r.span_ns or r.group for r in drive.recordings)
        for drive in contents.drives
        if drive.certified
    )
    if undated and contents.unit == "drive":
        yield (
            f"{undated:,} of the certifying drives have no time and no group, and are taken for "
            "separate outings. If any are parts of one, the certificate is void: give those "
            "one group in a manifest."
        )


def promise(claim: SensorCertificate) -> str:
    if claim.bound is None:
        return f"NOT CERTIFIED: α = {setting(claim.alpha)} is not assured, as {claim.reason}."
    if claim.bound > USELESS_BOUND:
        return (
            f"NO USEFUL CERTIFICATE: {percent(claim.empirical)} of the certifying input was "
            f"flagged, so the bound is {at_most(claim.bound)}. Look for invalid frames, and for "
            "conditions that calibration did not see."
        )
    return (
        f"CERTIFIED at {setting(claim.confidence)} confidence: on average, at most "
        f"{at_most(claim.bound)} of new nominal input is flagged. It counts "
        f"{counted(claim.units, claim.unit)} kept back from fitting, "
        f"where the share was {percent(claim.empirical)}."
    )


def _claims(unit: str, rows: list[Row]) -> Table:
    return Table(("Claim", f"{unit.capitalize()}s", "Measured", "Bound", "Joint bound"), rows)


def _share_row(title: str, claim: Claim) -> Row:
    bounds = at_most(claim.bound), at_most(claim.joint_bound)
    return title, f"{claim.units:,}", percent(claim.empirical), *bounds


def _sensor_rows(sensor: SensorCertificate, contents: Contents) -> Iterator[Row]:
    mean = "" if sensor.unit == "frame" else f", mean per {sensor.unit}"
    yield _share_row(f"Flagged share{mean}", sensor)
    for name, value in sorted({item for drive in contents.drives for item in drive.strata.items()}):
        claim = sensor.strata.get(name, {}).get(value, Claim(units=0))
        yield _share_row(f"where {name} is {value}", claim)
    if sensor.alarm:
        yield from _alarm_rows(sensor.alarm)


def _alarm_rows(alarm: AlarmClaims) -> Iterator[Row]:
    # The claim says nothing of longer drives, so their length is part of it.
    seconds = alarm.hours * 3600 / alarm.drives_with_alarm.units
    length = f"{seconds:.3g} s" if seconds < 600 else f"{seconds / 60:,.0f} min"
    yield _share_row(f"Drives of about {length} with a false alarm", alarm.drives_with_alarm)
    rate = alarm.per_hour
    bounds = (at_most(bound, scale=1, suffix="") for bound in (rate.bound, rate.joint_bound))
    title = f"Alarms per hour, capped at {rate.cap:,g}"
    yield title, f"{rate.units:,}", f"{rate.empirical:,.1f}", *bounds
    over = f"with no cap: {counted(rate.capped_units, 'drive')} over it"
    yield over, f"{rate.units:,}", f"{rate.pooled:,.1f}", "none", "none"


def _sensor_notes(sensor: SensorCertificate) -> Iterator[str]:
    yield (
        f"Method: {sensor.method}. "
        f"No valid bound from {sensor.units:,} {sensor.unit}s is under {percent(sensor.floor)}."
    )
    if sensor.unscored is not None:
        yield f"Boxes that were unscored, and are not counted: {sensor.unscored:,}."
    row = "frame" if sensor.unscored is None else "scored object"
    yield (
        f"Pooled over all {counted(sensor.frames, row)}, {percent(sensor.pooled)} were "
        f"flagged, which includes {sensor.invalid_frames:,} invalid."
    )
    if sensor.alarm:
        yield f"The alarm claims rest on {sensor.alarm.hours * 60:,.1f} minutes of driving."
    if sensor.paper:
        yield (
            f"Hoeffding's figure over {row}s, not certified, is {at_most(sensor.paper.bound)}. "
            f"It assumes that {sensor.paper.assumes}."
        )
    if measured := sensor.dependence:
        lag, between = measured.lag_1_autocorrelation, measured.between_drive_share
        yield (
            f"Measured dependence, over {counted(measured.drives, 'drive')}: correlation of "
            f"neighbouring blocks {'–' if lag is None else f'{lag:.2f}'}, "
            f"variance between drives {percent(between)}."
        )


def diagnostic_sections(profile: Profile) -> Iterator[Section]:
    for name, sensor in profile.sensors.items():
        found, brown = sensor.fit.dependence, sensor.fit.dependence.brown
        pairs = [
            (
                f"{p.first}, {p.second}",
                f"{p.pearson:.2f}",
                f"{p.spearman:.2f}",
                "yes" if p.dependent else "no",
            )
            for p in found.pairs
        ]
        yield Section(
            f"{name}: dependence between detectors on nominal frames",
            table=Table(("p-values of", "Pearson", "Spearman", "Dependent"), pairs),
        )
        references = {
            f"χ²({found.independent.degrees:g}), if independent": found.independent,
            f"{brown.scale:.2f} χ²({brown.degrees:.2f}), by Brown": brown,
        }
        quantiles = [
            (title, *_percentiles(fit.reference_quantiles), f"{fit.ks_distance:.3f}")
            for title, fit in references.items()
        ]
        yield Section(
            f"{name}: quantiles of Fisher's statistic",
            table=Table(
                ("", *(f"{level}%" for level in QQ_PERCENTILES), "KS distance"),
                [("observed", *_percentiles(brown.observed_quantiles), ""), *quantiles],
            ),
        )


def _percentiles(quantiles: tuple[float, ...]) -> Iterator[str]:
    return (f"{quantiles[level - 1]:.1f}" for level in QQ_PERCENTILES)
