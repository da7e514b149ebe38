import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.camera_features import picture

from ood_monitor.errors import CalibrationError, InvalidFrameError
from ood_monitor.features.camera.geometry import Geometry
from ood_monitor.sensors.frames import Picture, Sweep

KITTI = [(1242, 375), (1224, 370), (1238, 374)]


def refusal(geometry, frame):
    with pytest.raises(InvalidFrameError) as caught:
        geometry.admit(frame)
    return caught.value


def test_kitti_sizes_calibrate_together_and_unseen_ones_are_refused():
    frames = [picture(*size) for size in [*KITTI, KITTI[0]]]
    geometry = Geometry.learn(frames)
    assert geometry.sizes[0] == (1242, 375)
    assert all(geometry.admit(frame) is frame.pixels for frame in frames)
    assert "1241×376" in str(refusal(geometry, picture(1241, 376)))


@given(st.permutations([(100, 80), (101, 80), (100, 81), (101, 80), (100, 80)]))
def test_order_does_not_matter_even_in_a_tie(sizes):
    assert Geometry.learn(picture(*size) for size in sizes).sizes == (
        (101, 80),
        (100, 80),
        (100, 81),
    )


@pytest.mark.parametrize(
    ("other", "named"), [(picture(128, 96), "128×96 uint8"), (picture(bits=12), "64×48 uint16")]
)
def test_a_second_camera_is_refused_by_name(other, named):
    with pytest.raises(CalibrationError, match=f"64×48 uint8.*{named}"):
        Geometry.learn([picture()] * 9 + [other])


def test_strays_and_blank_pictures_teach_nothing():
    white = Picture(np.full((48, 64, 3), 65535, np.uint16))
    sample = [picture(bits=12)] * 40 + [picture(32, 32, bits=16), white]
    assert Geometry.learn(sample) == Geometry(sizes=((64, 48),), bits=12)


@pytest.mark.parametrize("sample", [[], [Picture(np.zeros((4, 4, 3), np.uint8))]])
def test_a_sample_without_content_is_refused(sample):
    with pytest.raises(CalibrationError, match="blank"):
        Geometry.learn(sample)


@pytest.mark.parametrize(
    ("peak", "bits"), [(200, 10), (1023, 10), (1024, 12), (4095, 12), (4096, 14), (16384, 16)]
)
def test_deep_pixels_get_the_smallest_depth_that_holds_them(peak, bits):
    pixels = np.zeros((4, 4, 3), np.uint16)
    pixels[1, 2, 0] = peak
    assert Geometry.learn([Picture(pixels)]).bits == bits


@pytest.mark.parametrize(
    "frame",
    [
        Sweep(np.zeros((5, 4), np.float32)),
        picture(48, 64, bits=12),
        picture(bits=8),
        picture(bits=14),
        Picture(picture(bits=12).pixels[..., 0]),
        Picture(picture(bits=12).pixels.astype(np.float16)),
        Picture(np.zeros((0, 0, 3), np.uint16)),
    ],
)
def test_a_frame_of_another_geometry_is_invalid(frame):
    assert refusal(Geometry.learn([picture(bits=12)]), frame).cause == "geometry"


@given(st.tuples(*[st.integers(0, 255)] * 3), st.integers(0, 47), st.integers(0, 63))
def test_blank_means_exactly_one_colour(colour, row, column):
    geometry = Geometry(sizes=((64, 48),), bits=8)
    pixels = np.full((48, 64, 3), colour, np.uint8)
    assert refusal(geometry, Picture(pixels)).cause == "blank"
    pixels[row, column, 1] ^= 1
    assert geometry.admit(Picture(pixels)) is pixels


def test_learning_keeps_no_frame():
    seen = []

    def stream():
        for seed in range(5):
            assert sum(alive() is not None for alive in seen) <= 1
            frame = picture(seed=seed)
            seen.append(weakref.ref(frame.pixels))
            yield frame

    Geometry.learn(stream())
    assert [alive() for alive in seen] == [None] * 5
