import io
import struct
import tracemalloc
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from support.messages import compressed, file_bytes, scene_pixels

from ood_monitor.errors import InvalidFrameError
from ood_monitor.sensors.compressed import delivered_like
from ood_monitor.sensors.messages import decode_message

RGB = scene_pixels()
JPEG = file_bytes(RGB, ".jpg")


def cause_of(data, declared="jpeg"):
    with pytest.raises(InvalidFrameError) as refusal:
        decode_message(compressed(data, declared))
    return refusal.value.cause


@pytest.mark.parametrize(
    "declared", ["jpeg", "", "png", "rgb8; jpeg compressed bgr8", "bgr8; jpeg compressed bgr8"]
)
def test_a_jpeg_has_the_colours_of_the_raw_image(declared):
    assert_allclose(decode_message(compressed(JPEG, declared)).pixels, RGB * 1.0, atol=8)


def test_channels_that_were_compressed_as_rgb_are_swapped_back():
    message = compressed(file_bytes(RGB[..., ::-1], ".png"), "rgb8; png compressed rgb8")
    assert_array_equal(decode_message(message).pixels, RGB)


@pytest.mark.parametrize("suffix", [".png", ".tiff", ".bmp", ".ppm", ".webp"])
def test_lossless_codecs(suffix):
    assert_array_equal(decode_message(compressed(file_bytes(RGB, suffix), suffix[1:])).pixels, RGB)


def test_deep_grey_and_transparent_pngs():
    deep = RGB.astype(np.uint16) * 200
    with_alpha = np.dstack([RGB[..., 1], RGB])
    for stored, expected in [(deep, deep), (deep[..., 0], deep[..., [0, 0, 0]]), (with_alpha, RGB)]:
        picture = decode_message(compressed(file_bytes(stored, ".png"), "png"))
        assert_array_equal(picture.pixels, expected, strict=True)


@pytest.mark.filterwarnings("ignore:::PIL")
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tiff", ".bmp", ".ppm", ".webp"])
@given(share=st.floats(0.001, 0.95))
def test_a_cut_image_is_invalid(suffix, share):
    data = file_bytes(RGB, suffix)
    assert cause_of(data[: 1 + int(share * len(data))]) == "malformed"


def test_a_cut_jpeg_is_invalid_even_with_its_end_marker():
    assert cause_of(JPEG[:-300] + JPEG[-2:]) == "malformed"


@pytest.mark.parametrize("padded", [JPEG + bytes(100), JPEG[:-2] + bytes(100) + JPEG[-2:]])
def test_a_webcams_padding_is_harmless(padded):
    whole = decode_message(compressed(JPEG, "jpeg"))
    assert_array_equal(decode_message(compressed(padded, "jpeg")).pixels, whole.pixels)


@pytest.mark.filterwarnings("ignore:Image size")
@pytest.mark.parametrize("side", [9_000, 12_000, 60_000])
def test_a_small_file_that_claims_a_huge_size_is_refused_before_allocating(side):
    jpeg = bytearray(JPEG)
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, side, side)
    png = bytearray(file_bytes(RGB, ".png"))
    struct.pack_into(">II", png, 16, side, side)
    struct.pack_into(">I", png, 29, zlib.crc32(png[12:29]))
    tracemalloc.start()
    causes = cause_of(jpeg), cause_of(png)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert causes == ("too_large", "too_large")
    assert peak < 20_000_000


def test_depth_and_empty_data_are_refused_by_name():
    assert cause_of(JPEG, "32FC1; compressedDepth png") == "depth"
    assert cause_of(JPEG, "16UC1; png compressed ") == "depth"
    assert cause_of(b"") == "empty"


def through_camera(pixels, mode, **settings):
    coded = io.BytesIO()
    Image.fromarray(pixels).convert(mode).save(coded, "JPEG", **settings)
    return decode_message(compressed(coded.getvalue(), "jpeg"))


@pytest.mark.parametrize("quality", [30, 95])
@pytest.mark.parametrize(
    ("mode", "subsampling"), [("RGB", "4:4:4"), ("RGB", "4:2:2"), ("RGB", "4:2:0"), ("L", -1)]
)
def test_other_pixels_are_delivered_as_the_same_camera_would(mode, subsampling, quality):
    other = np.random.default_rng(0).integers(0, 256, RGB.shape, np.uint8)
    other = other if mode == "RGB" else other[..., [0, 0, 0]]
    original, expected = (
        through_camera(pixels, mode, quality=quality, subsampling=subsampling)
        for pixels in (RGB, other)
    )
    assert_array_equal(delivered_like(original, other).pixels, expected.pixels)


def test_a_lossless_camera_delivers_the_very_pixels():
    original = decode_message(compressed(file_bytes(RGB, ".png"), "png"))
    assert_array_equal(delivered_like(original, RGB[::-1]).pixels, RGB[::-1])
