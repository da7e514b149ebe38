"""Faults of the sensor and its link: noise, dead rows and a starved codec."""

from statistics import NormalDist

import cv2
import numpy as np

from ood_monitor.faults.camera.canvas import Canvas, Painted, Pixels, resized, scaled_shape, size_of

# Random bytes through this table are Gaussian, and far cheaper than drawing normals.
_NORMAL_QUANTILES = np.array([NormalDist().inv_cdf((byte + 0.5) / 256) for byte in range(256)])
_FINEST_GRAIN_SIZE = 700
_MACROBLOCK = 16


def noise(canvas: Canvas, sigma: float) -> Painted:
    return with_noise(canvas, canvas.pixels, sigma), None


def with_noise(canvas: Canvas, pixels: Pixels, sigma: float) -> Pixels:
    """Add fresh noise, with the grain and the mix of luma and chroma of one steady camera."""
    rng = canvas.steady
    grain = rng.uniform(1, 1.6) * max(1.0, size_of(pixels) / _FINEST_GRAIN_SIZE)
    height, width = scaled_shape(pixels, 1 / grain)
    draws = np.frombuffer(canvas.episode.frame_rng().bytes(height * width * 3), np.uint8)
    chroma = rng.uniform(0.2, 1)
    mix = chroma * np.eye(3) + (1 - chroma) / 3
    # Interpolating between independent values leaves two thirds of their deviation.
    mix *= 1.5 * sigma * canvas.white / np.linalg.norm(mix[0])
    table = np.rint(_NORMAL_QUANTILES * 4096).astype(np.int16)
    grains = cv2.transform(cv2.LUT(draws.reshape(height, width, 3), table), mix / 4096)
    depth = cv2.CV_8U if pixels.dtype == np.uint8 else cv2.CV_16U
    return cv2.add(pixels, resized(grains, pixels.shape), dtype=depth)


def dead_rows(canvas: Canvas, share: float) -> Painted:
    """Bands of rows stuck at black, at white, or at what one live colour channel gives."""
    rng = canvas.steady
    height, width = canvas.pixels.shape[:2]
    bands = max(1, round(rng.uniform(10, 50) * share**0.5))
    dead = np.zeros(height, bool)
    thickness = np.maximum(1, np.rint(rng.dirichlet(np.full(bands, 2.0)) * share * height))
    gaps = rng.dirichlet(np.ones(bands + 1))[:-1] * max(0, height - thickness.sum())
    for end, rows in zip(np.cumsum(gaps + thickness).astype(int), thickness, strict=True):
        dead[end - int(rows) : end] = True
    stuck = rng.choice([(0, 0, 0), (0, 0, 0), (0, 0, 0), (1, 1, 1), (0, 0.55, 0), (1, 0, 1)])
    pixels = canvas.pixels.copy()
    pixels[dead] = np.tile(stuck * canvas.white, (width, 1))
    return pixels, np.repeat(dead[:, None], width, axis=1)


def compression(canvas: Canvas, quality: float) -> Painted:
    """Real JPEG coding. The poorest links also lose slices, which smear the row above them."""
    eight_bit = cv2.convertScaleAbs(canvas.pixels, alpha=255 / canvas.white)
    options = [cv2.IMWRITE_JPEG_QUALITY, round(quality)]
    _, coded = cv2.imencode(".jpg", cv2.cvtColor(eight_bit, cv2.COLOR_RGB2BGR), options)
    decoded = cv2.imdecode(coded, cv2.IMREAD_COLOR)
    assert decoded is not None
    pixels: Pixels = cv2.cvtColor(decoded, cv2.COLOR_BGR2RGB)
    rng = canvas.episode.frame_rng()
    height, width = pixels.shape[:2]
    for _ in range(int(8 / quality)):
        top, left = rng.integers((height, width // 2 + 1)) // _MACROBLOCK * _MACROBLOCK
        rows = int(rng.uniform(0.05, 0.2) * height)
        pixels[top : top + rows, left:] = pixels[top, left:]
    if canvas.pixels.dtype == np.uint16:
        pixels = np.rint(pixels * np.float32(canvas.white / 255)).astype(np.uint16)
    return pixels, None
