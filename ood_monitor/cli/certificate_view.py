"""A certificate, for the terminal."""

from collections.abc import Iterator

from rich import box
from rich.table import Column, Table

from ood_monitor.cli.console import console
from ood_monitor.cli.words import at_most, counted, percent, setting
from ood_monitor.profile.certificate import AlarmClaims, Claim, SensorCertificate
from ood_monitor.profile.profile import Profile

Row = tuple[str, ...]
QQ_PERCENTILES = (50, 90, 95, 99)


def print_certificate(profile: Profile) -> None:
    certificate = profile.certificate
    console.print(f"Certificate of profile {profile.id}", style="bold")
    for name, sensor in certificate.sensors.items():
        console.print(f"\n{name}", style="bold")
        if sensor.bound is None:
            console.print(
                f"NOT CERTIFIED: α = {setting(sensor.alpha)} is not assured: {sensor.reason}."
            )
            continue
        _print_claims(sensor.unit, list(_sensor_rows(sensor)))
        for line in _sensor_notes(sensor):
            console.print(line)
    rig = certificate.rig
    if len(rig.sensors) > 1 and rig.alarm and rig.alarm.drives_with_alarm.bound is not None:
        console.print("\nThe whole rig", style="bold")
        _print_claims("drive", list(_alarm_rows(rig.alarm)))
    if not certificate.claims:
        return
    console.print(
        f"\nEach bound holds at {setting(certificate.confidence)} confidence, and so do all "
        f"{certificate.claims} joint bounds together. They assume:",
        style="bold",
    )
    assumptions = Table.grid(padding=(0, 1))
    for assumption in certificate.assumptions:
        assumptions.add_row("-", assumption)
    console.print(assumptions)
    if earlier := profile.contents.earlier_certificates:
        console.print(
            f"These thresholds had {counted(earlier, 'certificate')} before this one. "
            "Keeping the best of several voids its confidence."
        )


def _print_claims(unit: str, rows: list[Row]) -> None:
    _print_table(("Claim", f"{unit.capitalize()}s", "Measured", "Bound", "Joint bound"), rows)


def _print_table(header: Row, rows: list[Row]) -> None:
    numbers = (Column(title, justify="right") for title in header[1:])
    table = Table(header[0], *numbers, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    console.print(table)


def _share_row(title: str, claim: Claim) -> Row:
    bounds = at_most(claim.bound), at_most(claim.joint_bound)
    return title, f"{claim.units:,}", percent(claim.empirical), *bounds


def _sensor_rows(sensor: SensorCertificate) -> Iterator[Row]:
    mean = "" if sensor.unit == "frame" else f", mean per {sensor.unit}"
    yield _share_row(f"Flagged share{mean}", sensor)
    for name, values in sensor.strata.items():
        for value, claim in values.items():
            yield _share_row(f"  {name}: {value}", claim)
    if sensor.alarm:
        yield from _alarm_rows(sensor.alarm)


def _alarm_rows(alarm: AlarmClaims) -> Iterator[Row]:
    yield _share_row("Drives with a false alarm", alarm.drives_with_alarm)
    rate = alarm.per_hour
    bounds = (at_most(bound, scale=1, suffix="") for bound in (rate.bound, rate.joint_bound))
    yield (
        f"Alarms per hour, cap {rate.cap:,g}",
        f"{rate.units:,}",
        f"{rate.empirical:,.1f}",
        *bounds,
    )


def _sensor_notes(sensor: SensorCertificate) -> Iterator[str]:
    yield (
        f"Method: {sensor.method}. Of all {counted(sensor.frames, 'frame')}, "
        f"{percent(sensor.pooled)} were flagged and {sensor.invalid_frames:,} invalid. "
        f"No valid bound from {sensor.units:,} {sensor.unit}s is under {percent(sensor.floor)}."
    )
    if sensor.paper:
        yield (
            f"Hoeffding's figure over frames, not certified, is {at_most(sensor.paper.bound)}. "
            f"It assumes that {sensor.paper.assumes}."
        )
    if measured := sensor.dependence:
        lag, between = measured.lag_1_autocorrelation, measured.between_drive_share
        yield (
            f"Measured dependence, over {counted(measured.drives, 'drive')}: correlation of "
            f"neighbouring blocks {'–' if lag is None else f'{lag:.2f}'}, "
            f"variance between drives {percent(between)}."
        )


def print_diagnostics(profile: Profile) -> None:
    for name, sensor in profile.sensors.items():
        found = sensor.fit.dependence
        console.print(f"\n{name}: dependence between detectors on nominal frames", style="bold")
        _print_table(
            ("p-values of", "Pearson", "Spearman", "Dependent"),
            [
                (
                    f"{p.first}, {p.second}",
                    f"{p.pearson:.2f}",
                    f"{p.spearman:.2f}",
                    "yes" if p.dependent else "no",
                )
                for p in found.pairs
            ],
        )
        brown = found.brown
        references = {
            f"χ²({found.independent.degrees:g}), if independent": found.independent,
            f"{brown.scale:.2f} χ²({brown.degrees:.2f}), by Brown": brown,
        }
        console.print()
        _print_table(
            ("Fisher's statistic", *(f"{level}%" for level in QQ_PERCENTILES), "KS distance"),
            [
                ("observed", *_percentiles(brown.observed_quantiles), ""),
                *(
                    (title, *_percentiles(fit.reference_quantiles), f"{fit.ks_distance:.3f}")
                    for title, fit in references.items()
                ),
            ],
        )


def _percentiles(quantiles: tuple[float, ...]) -> Iterator[str]:
    return (f"{quantiles[level - 1]:.1f}" for level in QQ_PERCENTILES)
