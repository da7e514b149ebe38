import csv
import shutil
import sys

import pytest
from support.nuscenes_replica import SCENES, VERSION, read_table, write_nuscenes, write_table
from support.ros_street import CONFIG

from ood_monitor.calibration.drives import group_into_drives
from ood_monitor.calibration.manifest import read_manifest
from ood_monitor.calibration.survey import survey
from ood_monitor.errors import OutputError, RecordingError
from ood_monitor.profile.storage import load_profile
from ood_monitor.progress import silent
from ood_monitor.recordings.datasets.nuscenes import convert_nuscenes
from ood_monitor.recordings.datasets.nuscenes_tables import Scene
from ood_monitor.recordings.opening import open_recording

pytest.importorskip("nuscenes")

SENSORS, FRAMES, KEY_FRAMES = 7, 7, 3


@pytest.fixture(scope="module")
def download(real_data, tmp_path_factory):
    return write_nuscenes(real_data, tmp_path_factory.mktemp("nuscenes"))


@pytest.fixture
def root(download, tmp_path):
    """A copy to damage."""
    return shutil.copytree(download, tmp_path / "download")


@pytest.fixture
def bags(tmp_path):
    return tmp_path / "bags"


def listed(folder):
    return sorted(path.name for path in read_manifest(folder / "manifest.csv").rows)


def remove(root, pattern):
    for file in root.glob(pattern):
        file.unlink()


def edit(root, table, **fields):
    first, *others = read_table(root, table)
    write_table(root, table, [first | fields, *others])


def test_convert_calibrate_and_score(download, bags, tmp_path, command):
    said = command("convert", "nuscenes", download, "-o", bags)
    assert f"Wrote 4 bags with {4 * SENSORS * FRAMES} frames" in said
    config, profile, scores = (tmp_path / name for name in ("c.yaml", "profile", "scores.csv"))
    config.write_text(CONFIG)
    options = ("--manifest", bags / "manifest.csv", "--config", config, "-o", profile)
    command("calibrate", *bags.glob("scene-*"), *options)
    drives = load_profile(profile).contents.drives
    assert sorted((len(drive.recordings), *drive.strata.values()) for drive in drives) == [
        (1, "boston-seaport", "no", "no"),
        (1, "singapore-onenorth", "no", "no"),
        (2, "singapore-hollandvillage", "yes", "no+yes"),
    ]

    command("score", profile, bags / SCENES[0], "-o", scores)
    rows = list(csv.DictReader(scores.read_text("utf-8-sig").splitlines()))
    assert len(rows) == SENSORS * FRAMES
    assert {"lidar", "camera_front", "camera_back_left"} < {row["sensor"] for row in rows}
    assert "invalid" not in {row["status"] for row in rows}


def test_scenes_of_a_log_are_one_drive_by_their_stamps_or_else_by_the_manifest(root, bags):
    def drives(folder, manifest=None):
        return len(group_into_drives(survey(list(folder.glob("scene-*")), manifest, silent)))

    convert_nuscenes(root, bags)
    assert drives(bags) == 3
    edit(root, "scene", log_token=read_table(root, "scene")[1]["log_token"])
    with pytest.raises(OutputError, match="made from other input"):
        convert_nuscenes(root, bags)
    shutil.rmtree(bags)
    convert_nuscenes(root, bags)
    assert (drives(bags), drives(bags, read_manifest(bags / "manifest.csv"))) == (3, 2)


@pytest.mark.parametrize(
    ("description", "rain"), [("Rain, bus", True), ("after rain", True), ("Train, terrain", False)]
)
def test_a_train_is_not_rain(description, rain):
    assert Scene("", "", "", description, []).mentions("rain") == rain


def test_scenes_are_added_run_by_run_and_an_edited_manifest_is_kept(download, bags):
    convert_nuscenes(download, bags, "mini", ["scene-0103"])
    assert convert_nuscenes(download, bags, VERSION, ["61", "103"]).kept == ["scene-0103"]
    convert_nuscenes(download, bags, scenes=["1077"])
    assert listed(bags) == list(SCENES[:3])

    manifest = bags / "manifest.csv"
    manifest.write_text(edited := manifest.read_text().replace("boston-seaport", "boston"))
    [note] = convert_nuscenes(download, bags).notes
    assert "has been edited" in note
    assert manifest.read_text() == edited


def test_a_key_frame_download_converts_and_is_not_taken_for_the_full_one(root, download, bags):
    shutil.rmtree(root / "sweeps")
    converted = convert_nuscenes(root, bags)
    assert set(converted.frames.values()) == {SENSORS * KEY_FRAMES}
    assert converted.notes[0].endswith(f"missing: {4 * SENSORS * (FRAMES - KEY_FRAMES)}.")
    with pytest.raises(OutputError, match="made from other input"):
        convert_nuscenes(download, bags)


def test_a_download_of_some_scenes_and_sensors_converts_with_notes(root, bags):
    remove(root, "*/*/n008-*")
    remove(root, "*/CAM_*/*")
    scenes, channels = convert_nuscenes(root, bags).notes
    assert "scene-0103" in scenes
    assert "CAM_BACK, CAM_BACK_LEFT" in channels
    assert listed(bags) == [SCENES[0], *SCENES[2:]]
    with pytest.raises(RecordingError, match="no camera or LiDAR file of scene-0103"):
        convert_nuscenes(root, bags, scenes=SCENES[:2])


def test_the_unannotated_split_has_no_boxes_topic(root, bags):
    write_table(root, "sample_annotation", [])
    convert_nuscenes(root, bags, scenes=SCENES[:1])
    assert "/lidar_top/boxes" not in open_recording(bags / SCENES[0]).topics


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (lambda root: max(root.glob("samples/LIDAR_TOP/*")).unlink(), "1094 lacks the key frame"),
        (lambda root: remove(root, "s*/*/*"), "Unpack the sensor files"),
        (lambda root: remove(root, "maps/*"), "map mask .* does not exist"),
        (lambda root: remove(root, "*/scene.json"), "is not a nuScenes folder"),
        (lambda root: (root / VERSION / "sample.json").write_text("[{"), "JSONDecodeError"),
        (lambda root: write_table(root, "ego_pose", []), "cannot be used .KeyError"),
        (lambda root: edit(root, "scene", name="../scene"), "cannot name a folder"),
        (lambda root: edit(root, "scene", name=SCENES[1]), "names two scenes"),
        (lambda root: edit(root, "sample_data", filename="../x.jpg"), "not inside"),
        (lambda root: edit(root, "ego_pose", rotation=[1]), "cannot be used .ValueError"),
        (lambda root: shutil.copytree(root / VERSION, root / "v1.0-test"), "with --version"),
    ],
)
def test_a_damaged_download_is_refused_with_the_cause(root, bags, damage, problem):
    damage(root)
    with pytest.raises(RecordingError, match=problem):
        convert_nuscenes(root, bags)
    assert not list(bags.glob("scene-*"))


def test_an_unknown_scene_or_version_is_refused_with_those_that_exist(download, bags):
    with pytest.raises(RecordingError, match=r"no scene 62\. There are scene-0061"):
        convert_nuscenes(download, bags, scenes=["62"])
    with pytest.raises(RecordingError, match=r"holds v1\.0-mini"):
        convert_nuscenes(download, bags, "trainval")


def test_a_missing_devkit_says_how_to_install_it(download, bags, monkeypatch):
    monkeypatch.setitem(sys.modules, "nuscenes", None)
    with pytest.raises(
        RecordingError, match="setup datasets`, or: pip install --no-deps nuscenes-devkit"
    ):
        convert_nuscenes(download, bags)
