import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support.camera_features import picture

from ood_monitor.features.camera.resize import Pyramid

sizes = st.tuples(st.integers(1, 300), st.integers(1, 300))


def test_real_pictures_stay_near_pillows_antialiased_resize(real_data):
    paths = sorted((real_data / "nuscenes/keyframe").rglob("*.jpg"))
    assert paths
    for path in paths:
        pixels = cv2.imread(str(path))
        expected = np.asarray(Image.fromarray(pixels).resize((224, 224), Image.Resampling.BILINEAR))
        error = np.abs(Pyramid(pixels, 255).at((224, 224)) * 255 - expected).mean()
        aliased = cv2.absdiff(cv2.resize(pixels, (224, 224)), expected).mean()
        assert error < aliased / 2


def test_noise_is_averaged_as_by_area():
    noise = np.random.default_rng(0).integers(0, 256, (900, 1600, 3), np.uint8)
    by_area = cv2.resize(noise, (224, 224), interpolation=cv2.INTER_AREA) / 255
    assert Pyramid(noise, 255).at((224, 224)).std() == pytest.approx(by_area.std(), rel=0.15)


def test_no_row_is_skipped():
    for row in range(375):
        pixels = np.zeros((375, 8, 3), np.uint16)
        pixels[row] = 65535
        assert Pyramid(pixels, 65535).at((8, 64)).any()


@given(sizes, sizes, sizes)
def test_a_size_does_not_depend_on_those_asked_for_before(original, first, second):
    pixels = picture(*original).pixels
    shared = Pyramid(pixels, 255)
    shared.at(first)[:] = 0
    resized = shared.at(second)
    assert resized.shape == (second[1], second[0], 3)
    np.testing.assert_array_equal(resized, Pyramid(pixels, 255).at(second))
