"""Objects, from drives with boxes to their certificate and their verdicts."""

import csv
import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from support.object_scenes import BOXES, CLOUDS, QUICK_YAML, USUAL, quick_config, scene, write_drive
from typer.testing import CliRunner

from ood_monitor import ObjectMonitor
from ood_monitor.calibration.calibrate import calibrate
from ood_monitor.calibration.certificates import certify
from ood_monitor.calibration.recertify import recertify
from ood_monitor.calibration.traces import Trace
from ood_monitor.cli.main import app
from ood_monitor.config import load_config
from ood_monitor.errors import CalibrationError, ProfileError, RecordingError
from ood_monitor.evaluation.verdict_file import score_to_csv
from ood_monitor.profile.operating_point import OperatingPoint
from ood_monitor.profile.storage import save_profile
from ood_monitor.sensors.boxes import MARKER_ARRAY

KEY = "lidar/objects"


def write_drives(folder, numbers, **options):
    return [write_drive(folder / f"drive{n}", n, **options) for n in numbers]


def lone_drive(folder, **options):
    return write_drives(folder, [0], sweeps=20, **options)


def in_the_wrong_frame(boxes):
    return replace(boxes, frame_id="lidar")


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("objects")
    drives = write_drives(folder, range(24), sweeps=3)
    profile = calibrate(drives, quick_config(folder))
    save_profile(profile, folder / "profile")
    return SimpleNamespace(drives=drives, profile=profile, file=folder / "profile", folder=folder)


def test_objects_are_found_and_certified_by_drive_under_their_lidars_split(fleet):
    objects, claims = fleet.profile.sensors["lidar"].objects, fleet.profile.certificate.sensors
    assert (objects.source, objects.boxes, objects.unscored) == (BOXES, 24 * 3 * 6, 24 * 3)
    claim, drives = claims[KEY], claims["lidar"].units
    assert (claim.unit, claim.units, claim.alarm) == ("drive", drives, None)
    assert (claim.frames, claim.unscored) == (drives * 3 * 5, drives * 3)
    assert objects.fit.frames == (24 - drives) * 3 * 5
    assert claim.empirical < 0.15 < claim.bound < 0.5
    assert fleet.profile.certificate.rig.sensors == ("lidar",)


def test_the_certifying_drives_boxes_change_nothing_that_is_fitted(fleet, tmp_path):
    def doubled(boxes):
        return replace(boxes, sizes=2 * boxes.sizes, labels=("bus",) * len(boxes))

    kept_back = {d.recordings[0].name for d in fleet.profile.contents.drives if d.certified}
    drives = [
        write_drive(tmp_path / path.name, n, 3, change=doubled) if str(path) in kept_back else path
        for n, path in enumerate(fleet.drives)
    ]
    other = calibrate(drives, quick_config(tmp_path))
    assert other.certificate.sensors[KEY].empirical > 0.5
    assert other.sensors["lidar"].objects.point == fleet.profile.sensors["lidar"].objects.point
    np.testing.assert_equal(other.sensor_arrays(KEY), fleet.profile.sensor_arrays(KEY))


def test_the_certificate_counts_what_score_writes(fleet, tmp_path):
    kept_back = [d.recordings[0].name for d in fleet.profile.contents.drives if d.certified]
    files = "-o", str(tmp_path / "frames.csv"), "--objects", str(tmp_path / "objects.csv")
    result = CliRunner().invoke(app, ["score", str(fleet.file), *kept_back, *files])
    assert result.exit_code == 0, result.output
    rows = list(csv.DictReader((tmp_path / "objects.csv").read_text().splitlines()))
    statuses = [row["status"] for row in rows]
    shown = CliRunner().invoke(app, ["certificate", str(fleet.file), "--json"]).stdout
    claim = json.loads(shown)["sensors"][KEY]
    assert statuses.count("unscored") == claim["unscored"]
    assert statuses.count("ood") / claim["frames"] == claim["pooled"]
    assert [row["label"] for row in rows[:6]] == [*USUAL, "bird"]
    assert (rows[5]["score"], rows[5]["points"], rows[5]["z"]) == ("", "0", "9.0")


def test_score_reports_a_missing_transform_and_a_missing_topic(fleet, tmp_path):
    drive = str(write_drive(tmp_path / "drive", 99, tf=False, topic="/moved"))
    frames, objects = tmp_path / "frames.csv", tmp_path / "objects.csv"
    with pytest.raises(RecordingError, match=r"Box topics: /moved.*--topic lidar/objects="):
        score_to_csv(fleet.profile, [drive], frames, objects=objects)
    score_to_csv(fleet.profile, [drive], frames, objects=objects, topics={KEY: "/moved"})
    rows = list(csv.DictReader(objects.read_text().splitlines()))
    assert [(row["status"], row["cause"]) for row in rows] == [("invalid", "no_transform")] * 4
    assert "from 'map' to 'lidar'" in rows[0]["detail"]


def test_the_python_api_flags_an_unknown_and_a_degraded_object(fleet):
    monitor = ObjectMonitor.load(fleet.file)
    points, boxes = scene(7, ("car", "tram"))
    found = monitor.check(points, boxes)
    assert [each.status for each in found.objects] == ["ok", "ood", "unscored"]
    assert (found.status, found.cause) == ("ood", "unfamiliar")
    assert found.objects[1].p_value < 0.05 < found.objects[0].p_value
    thinned = points[np.random.default_rng(0).random(len(points)) < 0.25]
    assert monitor.check(thinned, boxes).objects[0].cause == "dropout"


@pytest.mark.parametrize(
    ("points", "boxes", "status"),
    [
        (scene(0)[0], np.empty((0, 7)), "ok"),
        (scene(0)[0], np.array([[400, 1100, 0, 4, 2, 2, 0]]), "unscored"),
        (np.empty((0, 4)), scene(0)[1], "unscored"),
        (scene(0)[0], np.full((1, 7), np.nan), "invalid"),
        (scene(0)[0], np.zeros((2, 5)), "invalid"),
        (np.zeros((4, 4, 3), np.uint8), scene(0)[1], "invalid"),
    ],
)
def test_only_a_scene_that_was_really_judged_is_ok(fleet, points, boxes, status):
    assert ObjectMonitor.load(fleet.profile).check(points, boxes).status == status


def test_new_drives_certify_the_objects_again(fleet, tmp_path):
    drives = write_drives(tmp_path, range(50, 64), sweeps=2)
    drives += write_drives(tmp_path, [70], sweeps=2, topic="")
    claims = recertify(fleet.profile, drives, unit=None, block_s=60, delta=0.05).certificate.sensors
    assert (claims["lidar"].units, claims[KEY].units, claims[KEY].unscored) == (15, 14, 28)
    assert claims[KEY].threshold == fleet.profile.certificate.sensors[KEY].threshold
    assert claims[KEY].bound is not None


def test_new_drives_without_boxes_leave_the_objects_uncertified(fleet, tmp_path):
    drives = write_drives(tmp_path, range(50, 64), sweeps=1, topic="")
    claims = recertify(fleet.profile, drives, unit=None, block_s=60, delta=0.05).certificate.sensors
    assert (claims["lidar"].units, claims[KEY].units, claims[KEY].bound) == (14, 0, None)


def test_the_boxes_are_picked_from_among_other_markers(tmp_path):
    drives = lone_drive(tmp_path, topic="/markers")
    drives.append(write_drive(tmp_path / "other", 1, 10, change=in_the_wrong_frame))
    profile = calibrate(drives, quick_config(tmp_path))
    assert profile.sensors["lidar"].objects.source == "/markers"
    assert profile.contents.notes[-1] == f"lidar: Not used for objects: {BOXES}."


def test_a_target_sets_the_objects_threshold_too(fleet):
    claim = calibrate(fleet.drives, quick_config(fleet.folder, certify=0.4)).certificate.sensors[
        KEY
    ]
    assert claim.bound == claim.target == 0.4


def test_the_objects_of_one_still_count_once():
    point = OperatingPoint(alpha=0.05, threshold=1, borderline_threshold=1)
    stills = [Trace(str(n), {}, np.zeros(9, int), np.zeros(9), unscored=0) for n in range(20)]
    claim = certify({KEY: point}, {KEY: stills}, unit="frame").sensors[KEY]
    assert (claim.units, claim.frames) == (20, 180)
    assert claim.bound >= claim.floor


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"change": in_the_wrong_frame}, "120 of 120 boxes hold no point.*not in the frame"),
        ({"tf": False}, "No transform from 'map' to 'lidar'"),
    ],
)
def test_a_frame_error_is_refused_unless_the_topic_may_be_mere_drawing(tmp_path, options, says):
    with pytest.raises(CalibrationError, match=f"{says}.*boxes: off"):
        calibrate(lone_drive(tmp_path / "evident", **options), quick_config(tmp_path))
    drives = lone_drive(tmp_path / "vague", topic="/markers", **options)
    profile = calibrate(drives, quick_config(tmp_path))
    assert profile.sensors["lidar"].objects is None
    assert "Objects cannot be calibrated on /markers" in profile.contents.notes[-1]
    with pytest.raises(CalibrationError, match=says):
        calibrate(drives, quick_config(tmp_path, "/markers"))


def test_objects_can_be_turned_off(tmp_path):
    profile = calibrate(lone_drive(tmp_path, tf=False), quick_config(tmp_path, "off"))
    assert list(profile.certificate.sensors) == ["lidar"]
    with pytest.raises(ProfileError, match="no objects for lidar"):
        ObjectMonitor.load(profile)


@pytest.mark.parametrize(
    ("boxes", "says"), [("/nope", f"Box topics: {BOXES}"), ("{roof: auto}", "LiDARs are: lidar")]
)
def test_a_mistyped_source_is_refused(fleet, tmp_path, boxes, says):
    with pytest.raises(CalibrationError, match=says):
        calibrate(fleet.drives[:1], quick_config(tmp_path, boxes))


def test_proposals_need_no_boxes_and_the_summary_says_what_was_done(tmp_path):
    (tmp_path / "config.yaml").write_text(QUICK_YAML % "proposals")
    arguments = *lone_drive(tmp_path, topic=""), "--config", tmp_path / "config.yaml"
    result = CliRunner().invoke(app, ["calibrate", *map(str, arguments), "-o", f"{tmp_path}/p"])
    assert f"{KEY} (proposals)" in result.stdout
    assert "Fitted on 100 objects" in result.stdout
    monitor = ObjectMonitor.load(tmp_path / "p")
    found = monitor.check(scene(7, ("car", "tram"))[0])
    assert found.objects[found.boxes.sizes[:, 2].argmax()].status == "ood"
    with pytest.raises(ProfileError, match="give no boxes"):
        monitor.check(*scene(7))


def test_the_papers_chain_does_without_its_classifier_where_boxes_have_no_class(tmp_path):
    drives = lone_drive(tmp_path, change=lambda boxes: replace(boxes, labels=()))
    config = quick_config(tmp_path).model_copy(update={"objects": load_config("paper").objects})
    objects = calibrate(drives, config).sensors["lidar"].objects
    assert list(objects.chain.detectors) == ["knn"]
    assert "msp is left out" in objects.fit.notes[0]


def test_kittis_labels_are_found(real_data, tmp_path):
    config = quick_config(tmp_path, sensors={"lidar": CLOUDS})
    objects = calibrate([real_data / "kitti/object"], config).sensors["lidar"].objects
    assert (objects.source, objects.msgtype, objects.boxes) == ("/lidar/boxes", MARKER_ARRAY, 95)


def test_an_inverted_score_gets_no_vote(tmp_path):
    # A classifier is surest of all about a car that is stretched further from every person.
    detectors = "    energy: {type: classifier, features: [size], rule: energy}\n"
    (tmp_path / "c.yaml").write_text(QUICK_YAML % "auto" + detectors + "  faults: [wider]\n")
    profile = calibrate(lone_drive(tmp_path), load_config(file=tmp_path / "c.yaml"))
    objects = profile.sensors["lidar"].objects
    assert (objects.chain.weight("energy"), objects.chain.weight("size")) == (0, 1)
    assert "energy has no vote" in objects.fit.notes[0]
