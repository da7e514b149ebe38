"""The annotated objects of nuScenes' key frames, and degraded copies of some, as features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ood_monitor.calibration.table import FeatureTable
from ood_monitor.errors import InvalidFrameError, RecordingError
from ood_monitor.evaluation.benchmarks.objects import DEGRADATIONS
from ood_monitor.features.objects.cropping import Crop, crop_boxes
from ood_monitor.features.objects.setup import ObjectFeatures
from ood_monitor.monitor.objects import read_crop
from ood_monitor.monitor.reading import Reading
from ood_monitor.parallel import ordered_map
from ood_monitor.progress import Progress
from ood_monitor.recordings.datasets.nuscenes_bag import annotated_boxes
from ood_monitor.recordings.datasets.nuscenes_tables import Row, Tables
from ood_monitor.recordings.encoding import make_header
from ood_monitor.recordings.frame_files import load_message
from ood_monitor.sensors.frames import Sweep
from ood_monitor.sensors.messages import decode_message

CLEAN = ""

_DEGRADED_SWEEPS = 2000
"""The objects that get degraded copies are a uniform sample, as many as these sweeps hold."""
_FULL_INTENSITY = np.array([1, 1, 1, 255], np.float32)


@dataclass(frozen=True)
class Objects:
    """A row for each object or copy with enough points to be scored. Features lie on disk."""

    table: FeatureTable
    logs: NDArray[np.intp]
    classes: NDArray[np.str_]
    is_known: NDArray[np.bool_]
    degradations: NDArray[np.str_]
    scenes: int


@dataclass(frozen=True)
class _Found:
    reading: Reading | InvalidFrameError
    name: str
    is_known: bool
    degradation: str


def read_objects(tables: Tables, features: ObjectFeatures, progress: Progress) -> Objects:
    """Of every scene whose LiDAR files are there."""
    with tables.checked():
        sweeps = [
            (scene, frame)
            for scene in tables.scenes.values()
            for frame in tables.find_files(replace(scene, frames=_key_sweeps(scene.frames))).frames
        ]
        share = _DEGRADED_SWEEPS / max(len(sweeps), 1)
        read = partial(_read_sweep, tables, features, share)
        table, facts = FeatureTable(), []
        with progress("Describing objects", len(sweeps)) as advance:
            described = ordered_map(read, (frame for _, frame in sweeps))
            for (scene, _), found in zip(sweeps, described, strict=True):
                for each in found:
                    table.append(each.reading)
                    facts.append((scene.log, each.name, each.is_known, each.degradation))
                advance()
    if not facts:
        raise RecordingError(
            f"No LiDAR key frame there has an annotated object of {features.min_points} points. "
            "Unpack samples/LIDAR_TOP beside the tables. The test version has no annotations."
        )
    logs, classes, is_known, degradations = map(np.array, zip(*facts, strict=True))
    scenes = len({scene.name for scene, _ in sweeps})
    numbered = np.unique(logs, return_inverse=True)[1]
    return Objects(table, numbered, classes, is_known, degradations, scenes)


def _key_sweeps(frames: Sequence[Row]) -> list[Row]:
    return [row for row in frames if row["is_key_frame"] and row["sensor_modality"] == "lidar"]


def _read_sweep(tables: Tables, features: ObjectFeatures, share: float, frame: Row) -> list[_Found]:
    from nuscenes.eval.detection.utils import category_to_detection_name

    file = tables.file(frame)
    try:
        sweep = decode_message(load_message(file, make_header(0, "")))
        boxes = annotated_boxes(tables, frame)
    except InvalidFrameError as error:
        raise RecordingError(f"Cannot use {file}. {error} Unpack it again.") from error
    assert isinstance(sweep, Sweep)
    rng = np.random.default_rng(frame["timestamp"])
    found = []
    crops = crop_boxes(sweep.points / _FULL_INTENSITY, boxes)
    for category, crop in zip(boxes.labels, crops, strict=True):
        known = category_to_detection_name(category)
        name = known or category.rpartition(".")[2]
        degrade = bool(known) and rng.random() < share
        for degradation, version in _versions(crop, rng) if degrade else [(CLEAN, crop)]:
            if reading := read_crop(features, version):
                found.append(_Found(reading, name, bool(known), degradation))
    return found


def _versions(crop: Crop, rng: np.random.Generator) -> Iterator[tuple[str, Crop]]:
    yield CLEAN, crop
    for name, degrade in DEGRADATIONS.items():
        yield name, replace(crop, points=degrade(crop.points, rng))
