import numpy as np
import pytest
from support.fleet import (
    DAY_NS,
    START_NS,
    dct_config,
    pictures,
    write_bag,
    write_fleet,
    write_folder,
)

from ood_monitor import Monitor
from ood_monitor.calibration.calibrate import calibrate
from ood_monitor.calibration.manifest import read_manifest
from ood_monitor.calibration.recertify import recertify
from ood_monitor.errors import CalibrationError

SETTINGS = {"unit": "drive", "block_s": 60, "delta": 0.05}


@pytest.fixture(scope="module")
def uncertified(small_fleet, tmp_path_factory):
    return calibrate(small_fleet.drives[:5], dct_config(tmp_path_factory.mktemp("config")))


def test_new_drives_certify_the_same_threshold(uncertified, small_fleet):
    profile = recertify(uncertified, small_fleet.drives[5:], **SETTINGS)
    monitor = Monitor.load(profile)
    flags = [monitor.check(frame).flagged for n in range(5, 30) for frame in pictures(n, 10)]
    claim = profile.certificate.sensors["camera"]
    assert (claim.units, claim.empirical) == (25, pytest.approx(np.mean(flags)))
    assert monitor.check(pictures(0, 1)[0]).bound == claim.bound
    assert profile.sensors == uncertified.sensors
    assert profile.id != uncertified.id
    assert profile.contents.earlier_certificates == 0


def test_a_second_certificate_says_that_it_is_one(small_fleet, tmp_path):
    profile = recertify(small_fleet.profile, write_fleet(tmp_path, range(50, 64)), **SETTINGS)
    assert profile.contents.earlier_certificates == 1
    assert profile.certificate.sensors["camera"].units == 14


@pytest.mark.parametrize(
    ("frames", "start_ns"),
    [
        (pictures(2, 10), START_NS + 500 * DAY_NS),
        (pictures(2, 10)[4:8], START_NS + 500 * DAY_NS),
        (pictures(77, 10), START_NS + 2 * DAY_NS + 600 * 10**9),
    ],
    ids=["restamped copy", "restamped excerpt", "same outing"],
)
def test_a_drive_that_fitted_cannot_certify(uncertified, small_fleet, tmp_path, frames, start_ns):
    disguised = write_bag(tmp_path / "disguised", frames, start_ns)
    with pytest.raises(CalibrationError, match=r"disguised is the same drive as .*drive2"):
        recertify(uncertified, [*small_fleet.drives[5:], disguised], **SETTINGS)


def test_outings_with_a_dead_camera_each_count_against_it(uncertified, small_fleet, tmp_path):
    black = [np.zeros((32, 32, 3), np.uint8)] * 6
    dead = [write_bag(tmp_path / f"{n}", black, START_NS + n * DAY_NS) for n in range(100, 110)]
    profile = recertify(uncertified, [*small_fleet.drives[10:], *dead, dead[0]], **SETTINGS)
    claim = profile.certificate.sensors["camera"]
    assert (claim.units, claim.invalid_frames) == (30, 60)
    assert claim.bound > 1 / 3


def test_a_driver_that_doubles_its_frames_does_not_hide_an_excerpt(small_fleet, tmp_path):
    doubled = [frame for frame in pictures(70, 30) for _ in range(2)]
    profile = calibrate([write_folder(tmp_path / "all", doubled)], dct_config(tmp_path))
    excerpt = write_folder(tmp_path / "excerpt", doubled[10:30])
    with pytest.raises(CalibrationError, match="excerpt is the same drive"):
        recertify(profile, [*small_fleet.drives, excerpt], **SETTINGS)


def test_groups_that_calibration_needed_are_needed_again(small_fleet, tmp_path):
    fitting = write_folder(tmp_path / "clip", pictures(70, 30))
    (tmp_path / "fleet.csv").write_text("recording,group\nclip,monday")
    manifest = read_manifest(tmp_path / "fleet.csv")
    profile = calibrate([fitting], dct_config(tmp_path), manifest=manifest)
    with pytest.raises(CalibrationError, match="--manifest"):
        recertify(profile, small_fleet.drives, **SETTINGS)


def test_too_few_drives_are_refused(uncertified, small_fleet):
    with pytest.raises(CalibrationError, match="Add 4 more"):
        recertify(uncertified, small_fleet.drives[5:15] * 2, **SETTINGS)
