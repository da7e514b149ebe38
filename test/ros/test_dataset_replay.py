"""Converted data sets, replayed to live nodes, get the verdicts that `score` gives."""

import csv

import pytest

pytest.importorskip("rclpy")

from support.nuscenes_replica import SCENES, write_nuscenes
from support.pug_replica import grid, write_tarball
from support.ros_graph import COMMAND, fields, until
from support.ros_street import CONFIG

from ood_monitor.calibration.calibrate import calibrate
from ood_monitor.config import load_config
from ood_monitor.evaluation.verdict_file import score_to_csv
from ood_monitor.profile.storage import save_profile
from ood_monitor.recordings.datasets.nuscenes import convert_nuscenes
from ood_monitor.recordings.datasets.pug import convert_pug
from ood_monitor.sensors.messages import stamp_ns


@pytest.fixture
def nuscenes(real_data, tmp_path):
    """The nominal bags, the one to replay, and its sensors and frames."""
    pytest.importorskip("nuscenes")
    convert_nuscenes(write_nuscenes(real_data, tmp_path / "root"), tmp_path / "bags")
    replayed, *nominal = (tmp_path / "bags" / scene for scene in SCENES)
    return nominal, replayed, (7, 49)


@pytest.fixture
def pug(tmp_path):
    convert_pug(write_tarball(tmp_path, grid(renders=6)), tmp_path / "bags")
    nominal = [tmp_path / "bags" / name for name in ("fitting", "calibration", "test")]
    return nominal, tmp_path / "bags/semantic", (1, 24)


@pytest.mark.parametrize("data_set", ["nuscenes", "pug"])
def test_live_verdicts_equal_those_of_score(data_set, request, start, probe, tmp_path):
    nominal, bag, size = request.getfixturevalue(data_set)
    config, params, scores = (tmp_path / name for name in ("c.yaml", "p.yaml", "scores.csv"))
    config.write_text(CONFIG)
    profile = calibrate(nominal, load_config("fast", config))
    save_profile(profile, tmp_path / "profile")
    score_to_csv(profile, [str(bag)], scores)
    rows = list(csv.DictReader(scores.read_text("utf-8-sig").splitlines()))
    assert (len(profile.sensors), len(rows)) == size
    # However busy the machine, no frame is skipped.
    patience = ", ".join(f"{sensor}.max_backlog_s: 600.0" for sensor in profile.sensors)
    params.write_text(f"/**:\n  ros__parameters: {{{patience}}}\n")

    rig = start(*COMMAND, "run", tmp_path / "profile", "--params-file", params)
    verdicts = {sensor: probe.verdicts(sensor) for sensor in profile.sensors}
    assert start(*COMMAND, "play", bag, "--wait", 120).wait() == 0
    until(lambda: sum(map(len, verdicts.values())) >= len(rows))

    for sensor, messages in verdicts.items():
        live = [fields(each.status[0]) | {"stamp_ns": stamp_ns(each)} for each in messages]
        offline = [row for row in rows if row["sensor"] == sensor]
        assert list(map(essence, live)) == list(map(essence, offline))
    rig.ctrl_c()
    rig.assert_ends_cleanly()


def essence(verdict):
    numbers = int(verdict["stamp_ns"]), float(verdict["score"]), float(verdict["p_value"])
    return *numbers, verdict["status"], verdict["cause"], verdict["alarm"].lower()
