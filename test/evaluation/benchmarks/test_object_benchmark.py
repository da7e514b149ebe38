import numpy as np
import pytest
from support.object_scenes import quick_config, surface

from ood_monitor.errors import RecordingError
from ood_monitor.evaluation.benchmarks.objects import (
    DEFAULT,
    DEGRADATIONS,
    KNOWN,
    PAPER,
    UNKNOWN,
    benchmark_objects,
    read_objects,
)
from ood_monitor.evaluation.benchmarks.objects_report import object_sections

SIZES = {
    "Car": (4.2, 1.8, 1.5),
    "Van": (5.2, 2, 2.2),
    "Pedestrian": (0.7, 0.6, 1.75),
    "Cyclist": (1.8, 0.6, 1.7),
    "Misc": (2, 2, 0.8),
    "Tram": (15, 2.6, 3.4),
    "Truck": (9, 2.6, 3.2),
    "Person_sitting": (0.8, 0.6, 1.1),
}


def write_replica(file, classes, frames=40):
    """Synthetic boxes of points, in the layout of KITTI's cropped objects."""
    rng = np.random.default_rng(0)
    clouds = [surface(SIZES[name] * rng.normal(1, 0.03, 3), rng) for name in classes * frames]
    np.savez(
        file,
        points=np.concatenate(clouds).astype(np.float16),
        offsets=np.cumsum([0, *map(len, clouds)]),
        classes=classes * frames,
        frames=np.arange(frames).repeat(len(classes)),
    )
    return file


def test_the_benchmark_fits_on_known_classes_of_other_frames_alone(tmp_path):
    file = write_replica(tmp_path / "objects.npz", [*KNOWN, *UNKNOWN])
    found = benchmark_objects(file, quick_config(tmp_path))
    assert (found.fitting_objects, found.known_objects) == (24 * 4, 16 * 4)
    assert found.unknown_objects == dict.fromkeys(UNKNOWN, 16)
    assert found.unknown_auroc[DEFAULT] > 0.9
    assert {PAPER, "paper: msp", "paper: energy", "paper: knn"} < set(found.unknown_auroc)
    assert list(found.withheld_known_auroc) == list(KNOWN)
    tenth = found.degradations["10% of points kept"]
    assert tenth.scored == round((1 - tenth.unscored_share) * 64) < 64
    assert list(object_sections(found)[-1].table.header[1:]) == list(DEGRADATIONS)


def test_the_real_objects_are_split_by_frame(real_data):
    objects = read_objects(real_data / "kitti/objects.npz")
    fitting, judging = objects.split(0)
    assert len(fitting.points) + len(judging.points) == len(objects.classes) == 6621
    assert not set(fitting.frames) & set(judging.frames)


def test_a_wrong_file_is_refused(tmp_path):
    with pytest.raises(RecordingError, match="Cannot read"):
        read_objects(tmp_path / "absent.npz")
    with pytest.raises(RecordingError, match="no object of these classes: Misc"):
        read_objects(write_replica(tmp_path / "known.npz", list(KNOWN), 1))
