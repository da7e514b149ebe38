"""Tiny drives and a configuration with no network, for tests that calibrate."""

import cv2
import numpy as np

from ood_monitor.config import load_config
from ood_monitor.recordings.writing import BagWriter
from ood_monitor.sensors.frames import Picture

DAY_NS = 86_400 * 10**9
PERIOD_NS = 10**8
START_NS = 1_600_000_000 * 10**9
TOPIC = "/front/image_raw"

# 256 dimensions on a few dozen frames: fitting and calibrating on the same ones would flag all.
DCT_YAML = """\
camera:
  fusion: z_mean
  features:
    sources: {dct: {type: dct}}
  detectors:
    distance: {type: mahalanobis, features: [dct]}
    neighbours: {type: knn, features: [dct], k: 3}
"""


def dct_config(tmp_path, **options):
    file = tmp_path / "dct.yaml"
    file.write_text(DCT_YAML)
    return load_config(file=file, **options)


def pictures(drive, frames, drive_effect=4.0):
    """Noise over a pattern that all of one drive's frames share."""
    rng = np.random.default_rng(drive)
    pattern = 128 + drive_effect * rng.normal(size=(32, 32, 1))
    noisy = pattern + 12 * rng.normal(size=(frames, 32, 32, 3))
    return list(noisy.clip(0, 255).astype(np.uint8))


def strange_picture(seed=0):
    return (
        np.random.default_rng(seed).integers(0, 256, (4, 4, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    )


def write_bag(path, frames, start_ns, topic=TOPIC):
    """`frames` are arrays, or bytes for a damaged message."""
    with BagWriter(path) as bag:
        for index, frame in enumerate(frames):
            stamp_ns = start_ns + index * PERIOD_NS
            if isinstance(frame, bytes):
                bag.write(topic, "sensor_msgs/msg/Image", stamp_ns, frame)
            else:
                bag.write_frame(topic, Picture(frame), stamp_ns, "camera")
    return path


def write_folder(path, frames):
    path.mkdir(parents=True)
    for index, frame in enumerate(frames):
        cv2.imwrite(str(path / f"{index}.png"), frame[..., ::-1])
    return path


def write_fleet(folder, drives, frames=10):
    return [
        write_bag(folder / f"drive{n}", pictures(n, frames), START_NS + n * DAY_NS) for n in drives
    ]
