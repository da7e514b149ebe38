"""What a profile remembers of its drives, so that none that fitted it can later judge it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from ood_monitor.calibration.drives import Drive, RecordingFacts, group_into_drives
from ood_monitor.calibration.plan import Part
from ood_monitor.calibration.survey import Surveyed
from ood_monitor.errors import CalibrationError
from ood_monitor.profile.profile import DriveRecord, Profile, RecordingRecord
from ood_monitor.schema import Arrays

# The lowest hashes are a uniform sample of a drive's frames, enough to recognise an excerpt.
KEPT_FINGERPRINTS = 4096


def record_drives(
    drives: Sequence[Drive[Surveyed]],
    fitting: Mapping[str, Sequence[Part]],
    certifying: Mapping[str, Sequence[Part]],
) -> tuple[tuple[DriveRecord, ...], Arrays]:
    """A record of each drive, and frame hashes of those that fitted a sensor."""
    fitted, certified = _sensors_by_drive(fitting), _sensors_by_drive(certifying)
    records = tuple(
        DriveRecord(
            id=drive.id,
            recordings=tuple(
                RecordingRecord(name=r.name, digest=r.digest, span_ns=r.span_ns, group=r.group)
                for r in (*drive.recordings, *drive.copies)
            ),
            strata=drive.strata,
            fitted=tuple(fitted[drive.id]),
            certified=tuple(certified[drive.id]),
        )
        for drive in drives
    )
    samples = {
        _key(drive.id): np.unique(np.concatenate([r.fingerprints for r in drive.recordings]))[
            :KEPT_FINGERPRINTS
        ]
        for drive in drives
        if fitted[drive.id]
    }
    return records, samples


def require_unseen(profile: Profile, recordings: Sequence[Surveyed], *, has_manifest: bool) -> None:
    """Refuse recordings that are, overlap, or belong to the outing of a drive that fitted."""
    grouped = any(r.group for d in profile.contents.drives if d.fitted for r in d.recordings)
    if grouped and not has_manifest:
        raise CalibrationError(
            "The profile's drives were grouped by a manifest. Pass --manifest with the groups of "
            "these recordings too, so that none from an outing that fitted it can judge it."
        )
    known = [
        RecordingFacts(r.name, r.digest, r.span_ns, group=r.group)
        if index
        else RecordingFacts(r.name, r.digest, r.span_ns, profile.arrays[_key(drive.id)], r.group)
        for drive in profile.contents.drives
        if drive.fitted
        for index, r in enumerate(drive.recordings)
    ]
    clashes = []
    for drive in group_into_drives([*known, *recordings]):
        members = [*drive.recordings, *drive.copies]
        fitted = [r.name for r in members if not isinstance(r, Surveyed)]
        given = [r.name for r in members if isinstance(r, Surveyed)]
        clashes += [
            f"\n  {name}" + f" is the same drive as {fitted[0]}" * (name not in fitted)
            for name in given
            if fitted
        ]
    if clashes:
        raise CalibrationError(
            f"A drive that fitted the profile cannot judge it. Leave these out:{''.join(clashes)}"
        )


def _key(drive_id: str) -> str:
    return f"drives/{drive_id}/fingerprints"


def _sensors_by_drive(parts: Mapping[str, Sequence[Part]]) -> defaultdict[str, list[str]]:
    sensors = defaultdict(list)
    for name, used in parts.items():
        for drive in {part.drive for part in used}:
            sensors[drive].append(name)
    return sensors
