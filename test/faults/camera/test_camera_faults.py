import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ood_monitor.faults.camera.canvas import MASKED_OPACITY, white_level
from ood_monitor.faults.camera.catalog import CAMERA_FAULTS, STRENGTH_SPREAD
from ood_monitor.faults.fault import SEVERITIES, Episode
from ood_monitor.recordings.synthetic.street import street_frames
from ood_monitor.sensors.frames import Picture

LOCAL = {"drops", "mud", "blockage", "glare", "dead_rows"}
STILL = {"defocus", "mud", "blockage", "fog", "overexposure", "colour_cast", "dead_rows"}
every_fault = pytest.mark.parametrize("name", CAMERA_FAULTS)


@pytest.fixture(scope="module")
def street():
    pixels = next(street_frames(0, 1))[1].pixels
    pixels.flags.writeable = False
    return pixels


def strike(name, pixels, severity=2, seed=0, time_s=0.0):
    faulted = CAMERA_FAULTS[name].apply(Picture(pixels), Episode(severity, seed, time_s))
    return faulted.frame.pixels, faulted.mask


def distance(a, b):
    return np.abs(a.astype(float) - b).mean()


@every_fault
def test_the_seed_decides_the_picture(name, street):
    first = strike(name, street, seed=1)[0]
    assert np.array_equal(first, strike(name, street, seed=1)[0])
    assert any(not np.array_equal(first, strike(name, street, seed=s)[0]) for s in (2, 3))


@every_fault
def test_damage_grows_with_severity(name, street):
    mild, middle, severe = (
        np.mean([distance(strike(name, street, severity, seed)[0], street) for seed in range(3)])
        for severity in SEVERITIES
    )
    assert 0 < mild < middle < severe


@every_fault
def test_what_is_steady_stays_and_the_rest_moves(name, street):
    now, later = (strike(name, street, 3, time_s=time_s)[0] for time_s in (0.0, 1.0))
    assert np.array_equal(now, later) == (name in STILL)


def test_drops_creep(street):
    now, next_frame, much_later = (strike("drops", street, time_s=t)[0] for t in (0, 0.1, 60))
    assert distance(now, next_frame) < 0.1 * distance(now, much_later)


@every_fault
def test_a_mask_holds_the_damage_of_a_local_fault(name, street):
    pixels, mask = strike(name, street)
    assert (mask is not None) == (name in LOCAL)
    if mask is not None:
        assert distance(pixels[mask], street[mask]) > 2 * distance(pixels[~mask], street[~mask])
        assert cv2.absdiff(pixels, street)[~mask].max() <= 255 * MASKED_OPACITY + 2


@pytest.mark.parametrize(
    ("name", "share"), [("drops", 0.3), ("mud", 0.22), ("blockage", 0.22), ("dead_rows", 0.06)]
)
def test_the_covered_share_is_near_the_stated_one(name, share, street):
    covered = np.mean([strike(name, street, seed=seed)[1].mean() for seed in range(10)])
    assert covered == pytest.approx(share, rel=0.35)


def test_noise_has_the_stated_deviation():
    flat = np.full((120, 160, 3), (120, 128, 136), np.uint8)
    for seed in range(5):
        added = strike("noise", flat, seed=seed)[0].astype(float) - flat
        assert added.std() / 255 == pytest.approx(0.07, rel=STRENGTH_SPREAD + 0.05)
        assert abs(added.mean()) < 1


@pytest.mark.parametrize("name", ["defocus", "motion_blur"])
def test_blur_keeps_light_and_leaves_it_in_place(name):
    spot = np.zeros((241, 241, 3), np.uint8)
    spot[110:131, 110:131] = 255
    for seed in range(6):
        blurred = strike(name, spot, 3, seed)[0][..., 0]
        moments = cv2.moments(blurred)
        assert moments["m00"] == pytest.approx(21 * 21 * 255, rel=0.03)
        centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
        assert centre == pytest.approx([120, 120], abs=0.75)


@pytest.mark.parametrize("name", sorted(set(CAMERA_FAULTS) - {"noise", "compression", "dead_rows"}))
def test_optical_faults_look_alike_at_any_resolution(name, street):
    small = strike(name, street, 3)[0]
    large = strike(name, cv2.resize(street, None, fx=3, fy=3), 3)[0]
    shrunk = cv2.resize(large, street.shape[1::-1], interpolation=cv2.INTER_AREA)
    assert distance(shrunk, small) < 0.25 * distance(street, small)


@every_fault
@pytest.mark.parametrize("bits", [12, 16])
def test_deep_pictures_suffer_as_eight_bit_ones_do(name, bits, street):
    scale = (2**bits - 1) / 255
    deep = strike(name, (street * scale).round().astype(np.uint16))[0]
    assert deep.dtype == np.uint16
    assert deep.max() < 2**bits
    assert distance(deep / scale, strike(name, street)[0]) < 1


@pytest.mark.parametrize(("brightest", "white"), [(0, 255), (1023, 1023), (1024, 4095)])
def test_white_is_that_of_the_bit_depth_in_use(brightest, white):
    assert white_level(np.full((2, 2, 3), brightest, np.uint16)) == white


@every_fault
def test_a_mono_camera_stays_mono_but_for_a_colour_cast(name, street):
    pixels = strike(name, np.repeat(street[..., 1:2], 3, axis=2))[0]
    assert (pixels == pixels[..., :1]).all() == (name != "colour_cast")


@every_fault
@settings(max_examples=12)
@given(
    shape=st.tuples(st.integers(1, 70), st.integers(1, 70)),
    level=st.sampled_from([np.uint8(0), np.uint8(255), np.uint16(65535)]),
    severity=st.sampled_from(SEVERITIES),
    seed=st.integers(0, 2**64),
    time_s=st.floats(0, 1e5),
)
def test_any_picture_keeps_its_shape_and_type(name, shape, level, severity, seed, time_s):
    original = np.full((*shape, 3), level)
    pixels, mask = strike(name, original, severity, seed, time_s)
    assert (pixels.shape, pixels.dtype) == (original.shape, original.dtype)
    assert mask is None or (mask.shape, mask.dtype) == (shape, bool)
    assert (original == level).all()


def test_motion_blur_works_in_every_direction():
    picture = Picture(np.random.default_rng(0).integers(0, 256, (40, 900, 3), np.uint8))
    for seed in range(100):
        blurred = CAMERA_FAULTS["motion_blur"].apply(picture, Episode(3, seed)).frame
        assert blurred.pixels.shape == picture.pixels.shape
        assert blurred.pixels.std() < picture.pixels.std() / 2
