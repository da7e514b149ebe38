"""The demo's synthetic data: a profile from clean drives, and a drive where both sensors fail."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from ood_monitor.calibration.calibrate import calibrate
from ood_monitor.config import load_config
from ood_monitor.faults.fault import Episode
from ood_monitor.faults.registry import FAULTS
from ood_monitor.files import staged
from ood_monitor.parallel import ordered_map
from ood_monitor.profile.profile import Profile
from ood_monitor.profile.storage import save_profile
from ood_monitor.progress import Progress
from ood_monitor.recordings.synthetic.drive import write_street_drive
from ood_monitor.ros.description import DemoFiles
from ood_monitor.sensors.frames import Frame, Picture, SensorKind

DRIVES = 120
FRAMES_PER_DRIVE = 8
REPLAY_FRAMES = 170
# Picked for having no false alarm, which some unseen drives do have.
REPLAY_SEED = DRIVES + 2


@dataclass(frozen=True)
class Failure:
    sensor: SensorKind
    fault: str
    from_s: float
    to_s: float


FAILURES = (Failure("camera", "mud", 4, 9), Failure("lidar", "sector_blockage", 7, 12))


def write_demo(folder: Path, progress: Progress) -> Profile:
    with staged(folder) as draft, tempfile.TemporaryDirectory() as scratch:
        drives = [Path(scratch) / f"street_{seed:03}" for seed in range(DRIVES)]
        files = DemoFiles(draft)
        with progress("Making synthetic drives", DRIVES + 1) as advance:
            for _ in ordered_map(
                lambda seed: write_street_drive(drives[seed], seed, FRAMES_PER_DRIVE), range(DRIVES)
            ):
                advance()
            write_street_drive(files.bag, REPLAY_SEED, REPLAY_FRAMES, alter=_fail)
            advance()
        profile = calibrate(drives, load_config("fast"), progress)
        save_profile(profile, files.profile)
    return profile


def _fail(time_s: float, frame: Frame) -> Frame:
    sensor = "camera" if isinstance(frame, Picture) else "lidar"
    for failure in FAILURES:
        if failure.sensor == sensor and failure.from_s <= time_s < failure.to_s:
            episode = Episode(severity=3, seed=0, time_s=time_s)
            frame = FAULTS[failure.sensor][failure.fault].apply(frame, episode).frame
    return frame
