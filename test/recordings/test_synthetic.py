import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ood_monitor.errors import ConfigError
from ood_monitor.recordings.opening import open_recording
from ood_monitor.recordings.synthetic import street, world
from ood_monitor.recordings.synthetic.drive import LAST_SEED, write_street_drive
from ood_monitor.recordings.synthetic.raycast import REACH_M, Rays, cast
from ood_monitor.recordings.synthetic.street import street_frames
from ood_monitor.recordings.synthetic.textures import make_atlas, make_ground
from ood_monitor.sensors.frames import Picture
from ood_monitor.sensors.messages import DEFAULT_TOPICS, frame_fingerprint


def fingerprints(seed, frames):
    return [frame_fingerprint(f) for _, *pair in street_frames(seed, frames) for f in pair]


def test_a_seed_repeats_and_no_two_frames_are_equal():
    assert fingerprints(3, 5)[:4] == fingerprints(3, 2)
    assert len({*fingerprints(3, 5), *fingerprints(4, 5)}) == 20


def test_frames_are_more_alike_within_a_drive_than_between_drives():
    drives = [[p.pixels.astype(float) for _, p, _ in street_frames(seed, 2)] for seed in range(4)]
    within = max(np.abs(first - second).mean() for first, second in drives)
    between = min(np.abs(drives[i][0] - drives[i - 1][0]).mean() for i in range(4))
    assert within < 0.7 * between


@settings(max_examples=10)
@given(seed=st.integers(0, 2**32), rate_hz=st.floats(1e-3, 30))
def test_any_moment_of_any_drive_is_a_street(seed, rate_hz):
    time_s, picture, sweep = list(street_frames(seed, 2, rate_hz))[1]
    assert time_s == 1 / rate_hz
    assert (picture.pixels.shape, picture.pixels.dtype) == ((192, 320, 3), np.uint8)
    assert picture.pixels.std() > 20
    assert sweep.points.dtype == np.float32
    assert 7000 < len(sweep.points) <= street.BEAMS * street.AZIMUTHS
    x, y, z, intensity = sweep.points.T
    assert 0 <= intensity.min() < intensity.max() <= 1
    assert np.quantile(z, 0.1) == pytest.approx(-street.LIDAR_HEIGHT_M, abs=0.03)
    assert len(np.unique(np.degrees(np.arctan2(z, np.hypot(x, y))).round(2))) == street.BEAMS


def test_depths_equal_those_of_testing_every_ray_against_every_box():
    rng = np.random.default_rng(0)
    scene, sun = world.make_world(rng), np.ones(3)
    boxes = scene.solids[scene.solids[:, 6] != world.LEAVES] - np.float32([100] + [0] * 7)
    azimuth = rng.uniform(0, 2 * np.pi, 150).astype(np.float32)
    slope = np.linspace(0.6, -0.5, 20, dtype=np.float32)
    rays = Rays((100, -1.6, 1.9), np.cos(azimuth), np.sin(azimuth), slope)
    depth = cast(rays, boxes, make_atlas(scene, rng), make_ground(scene, rng, sun), sun).depth

    x, y, half_length, half_width, bottom, top = boxes.T[:6]
    low = np.stack([x - half_length, y - half_width + 1.6, bottom - 1.9], axis=-1)
    high = np.stack([x + half_length, y + half_width + 1.6, top - 1.9], axis=-1)
    direction = np.stack(np.broadcast_arrays(rays.forward, rays.left, slope[:, None]), axis=-1)
    planes = np.stack([low, high])[:, None, None] / direction[:, :, None]
    enter, leave = planes.min(axis=0).max(axis=-1), planes.max(axis=0).min(axis=-1)
    solid = np.where((enter < leave) & (enter > 0), enter, REACH_M).min(axis=-1)
    ground = np.where(slope < 0, -1.9 / slope, REACH_M)[:, None]
    assert (solid < ground).mean() > 0.3
    assert depth == pytest.approx(np.minimum(solid, ground).clip(max=REACH_M), abs=0.005)


def test_a_bag_holds_the_drive_as_altered(tmp_path):
    def blind_late(time_s, frame):
        return Picture(frame.pixels * 0) if isinstance(frame, Picture) and time_s > 0.15 else frame

    write_street_drive(tmp_path / "drive", 5, 3, alter=blind_late)
    samples = list(open_recording(tmp_path / "drive").samples(DEFAULT_TOPICS.values()))
    same = [frame_fingerprint(sample.decode()) in fingerprints(5, 3) for sample in samples]
    assert same == [True, True, True, True, False, True]
    assert np.diff([sample.stamp_ns for sample in samples[::2]]).tolist() == [10**8] * 2


def test_seeds_are_a_day_apart_as_far_as_stamps_reach(tmp_path):
    stamps = []
    for seed in (LAST_SEED - 1, LAST_SEED):
        write_street_drive(tmp_path / str(seed), seed, 1)
        stamps.append(
            next(open_recording(tmp_path / str(seed)).samples(["/lidar/points"])).stamp_ns
        )
    assert stamps[1] - stamps[0] == 86_400 * 10**9
    with pytest.raises(ConfigError, match="seed"):
        write_street_drive(tmp_path / "late", LAST_SEED + 1, 1)
