"""What calibration did, in plain words."""

import shlex
import textwrap
from collections.abc import Iterator
from pathlib import Path

from ood_monitor.calibration.split import SplitRule
from ood_monitor.cli.console import console
from ood_monitor.evaluation.certificate_sections import promise
from ood_monitor.profile.profile import Contents, Profile
from ood_monitor.words import counted, setting

HELD_OUT = {
    "drive": "drives that the detectors had not seen",
    "frame": "stills that the detectors had not seen",
    "time block": "held-out stretches of the same driving, so expect more false alarms on others",
}


def print_calibration(profile: Profile, path: Path) -> None:
    contents = profile.contents
    recordings = sum(len(drive.recordings) for drive in contents.drives)
    console.print(
        f"\nCalibrated on {counted(len(contents.drives), 'drive')} "
        f"from {counted(recordings, 'recording')}."
    )
    if recordings > len(contents.drives):
        console.print(
            "Recordings count as one drive where they lie within 30 minutes of each other, "
            "share frames, or share a group in the manifest."
        )
    for note in contents.notes:
        console.print(note)
    for name, sensor in contents.sensors.items():
        console.print(f"\n{name} ({sensor.topic})", style="bold")
        for line in (sensor.setup.describe(), *_fit(contents, name), *_assurance(contents, name)):
            console.print(textwrap.indent(textwrap.fill(line, console.width - 2), "  "))
    quoted = shlex.quote(str(path))
    console.print(
        f"\nWrote profile {profile.id} to {path}\n"
        f"  Read its certificate: ood-monitor certificate {quoted}\n"
        f"  Start the nodes:      ood-monitor run {quoted}",
        soft_wrap=True,
    )


def _fit(contents: Contents, name: str) -> Iterator[str]:
    fit, alarm = contents.sensors[name].fit, contents.sensors[name].point.alarm
    yield (
        f"Fitted on {counted(fit.frames, 'frame')} of {counted(fit.drives, 'drive')}. "
        f"The threshold comes from {HELD_OUT[fit.cross_fitted_by]}."
    )
    if fit.invalid:
        causes = ", ".join(f"{count:,} {cause}" for cause, count in fit.invalid.items())
        yield f"Invalid frames, not fitted on: {causes}."
    yield from fit.notes
    if alarm:
        yield (
            f"The alarm goes on after {alarm.trigger_s:g} s of flagged frames, "
            f"and off after {alarm.release_s:g} s of clean ones."
        )


def _assurance(contents: Contents, name: str) -> Iterator[str]:
    claim = contents.certificate.sensors[name]
    if claim.bound is None:
        rule = SplitRule.of(claim.unit, contents.delta)
        more = max(rule.units_for(rule.useful) - contents.sensors[name].units, 1)
        yield (
            f"NOT CERTIFIED: α = {setting(claim.alpha)} is not assured. "
            f"A certificate needs {counted(more, f'more {claim.unit}')}."
        )
        return
    yield promise(claim)
    if claim.unit != "drive":
        yield contents.certificate.assumptions[0]
    if claim.target is None and claim.bound > claim.alpha:
        yield f"The threshold aims at α = {setting(claim.alpha)}; only the bound is assured."
