from itertools import count

import numpy as np
import pytest
from support.sweep_scenes import solid_state, street

from ood_monitor.errors import CalibrationError
from ood_monitor.features.lidar.setup import LidarFeatures, LidarSetup
from ood_monitor.recordings.opening import open_recording
from ood_monitor.sensors.frames import Sweep

EMPTY = Sweep(np.zeros((1000, 4), np.float32))


def test_a_setup_is_repeatable_and_survives_json():
    setup = LidarFeatures().learn(map(street, range(3)))
    assert setup == LidarFeatures().learn(map(street, range(3)))
    stored = LidarSetup.model_validate_json(setup.model_dump_json())
    features, again = setup.load().extract(street(9)), stored.load().extract(street(9))
    assert list(features) == LidarFeatures().names()
    for name, vector in features.items():
        assert vector.dtype == np.float32
        assert np.array_equal(vector, again[name])


def test_the_description_gives_the_sensors_own_geometry():
    setup = LidarFeatures().learn([street(0, solid_state, scale=0)])
    assert setup.describe().endswith(
        "over 100° of azimuth and -21° to +9° of elevation, no intensity, 1.8 m above the ground"
    )


def test_learning_skips_empty_sweeps_and_stops_reading():
    few_points = street(0).points[::40]
    read = count()
    setup = LidarFeatures().learn(Sweep(few_points) if n % 2 else EMPTY for n in read)
    assert setup.geometry.returns == len(few_points)
    assert next(read) == 128


def test_empty_sweeps_alone_are_refused():
    with pytest.raises(CalibrationError, match="No LiDAR sweep has 32 returns"):
        LidarFeatures().learn([EMPTY])


@pytest.mark.parametrize(
    "wrong",
    [lambda points, n: points + 80 * n * np.eye(4)[0], lambda points, _: points * 1000],
    ids=["driving away in an odometry frame", "millimetres"],
)
def test_a_cloud_that_is_not_round_its_origin_is_refused(wrong):
    with pytest.raises(CalibrationError, match=r"map or odometry frame, or is not in metres"):
        LidarFeatures().learn(Sweep(np.float32(wrong(street(n).points, n))) for n in range(5))


def test_a_real_cloud_in_a_map_frame_is_refused(real_data):
    recording = open_recording(real_data / "bags/velodyne_ros1")
    with pytest.raises(CalibrationError, match="begin 1,244 m from"):
        LidarFeatures().learn(sample.decode() for sample in recording.samples(["/pointcloud2"]))


def test_the_sensor_is_found_in_a_cloud_in_the_vehicles_frame():
    mount = np.float32([1.3, -0.4, 1.8, 0])
    setup = LidarFeatures().learn(Sweep(street(seed).points + mount) for seed in range(3))
    assert setup.geometry.viewpoint == pytest.approx(mount[:3], abs=0.05)
    assert np.abs(setup.load().extract(Sweep(street(9).points + mount))["sweep"]).max() < 0.7
