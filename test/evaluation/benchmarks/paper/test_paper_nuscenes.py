import shutil

import numpy as np
import pytest
from support.nuscenes_replica import SCENES, VERSION, write_nuscenes

from ood_monitor.config import load_config
from ood_monitor.errors import CalibrationError, RecordingError
from ood_monitor.evaluation.benchmarks.objects import DEGRADATIONS
from ood_monitor.evaluation.benchmarks.paper.nuscenes import split_objects
from ood_monitor.evaluation.benchmarks.paper.nuscenes_objects import read_objects
from ood_monitor.evaluation.benchmarks.paper.results import Results
from ood_monitor.progress import silent
from ood_monitor.recordings.datasets.nuscenes_tables import Tables

pytest.importorskip("nuscenes")


@pytest.fixture(scope="module")
def replica(real_data, tmp_path_factory):
    root = tmp_path_factory.mktemp("nuscenes")
    return write_nuscenes(real_data, root, samples=2, sweeps=0, boxes=60, shrink=50)


def test_the_certificate_counts_logs_beside_the_papers_objects(replica, benchmark, tmp_path):
    printed = benchmark("nuscenes", replica, "-o", tmp_path / "out", "--seeds", 2)

    assert "NOT THE FULL DATA SET" in printed
    assert "over 2 seeds" in printed
    results = Results.model_validate_json((tmp_path / "out/metrics.json").read_text())
    assert "4 scenes in 3 logs" in results.data
    assert [run.seed for run in results.runs] == [42, 43]
    run = results.runs[0]
    logs, objects = run.bounds
    assert (logs.unit, logs.units) == ("log", 1)
    assert logs.bound >= 0.95, "one log says next to nothing"
    assert (objects.units, objects.bound) == (run.sizes["test"], None)
    by_class = run.comparisons["classes"].scores["Fisher(MSP, KNN)"]
    assert {name: cell.paper_auroc for name, cell in by_class.items()} == {
        "animal": 0.937,
        "debris": 0.905,
    }
    degraded = run.comparisons["degradation"].scores["KNN"]
    assert list(degraded) == list(DEGRADATIONS)
    assert [cell.paper_auroc for cell in degraded.values()] == [0.537, 0.61, 0.725, 0.574, 0.589]


def test_no_log_serves_two_parts_and_only_clean_known_objects_are_nominal(replica):
    features = load_config("paper").objects.features
    objects = read_objects(Tables(replica, VERSION), features, silent)
    for seed in range(4):
        parts = split_objects(objects, seed)
        nominal = [parts.pop(name) for name in ("fitting", "calibration", "test")]
        logs = [set(objects.logs[rows]) for rows in nominal]
        assert sum(map(len, logs)) == len(set.union(*logs)) == 3
        assert all(set(objects.logs[rows]) <= logs[2] for rows in parts.values())
        rows = np.concatenate(nominal)
        assert set(objects.classes[rows]) == {"car", "pedestrian", "truck", "barrier"}
        assert set(objects.degradations[rows]) == {""}


def test_downloads_that_cannot_be_judged_are_refused(real_data, benchmark, tmp_path):
    root = write_nuscenes(real_data, tmp_path / "night", SCENES[2:], 1, 0, shrink=50)
    with pytest.raises(CalibrationError, match="come from 1 log"):
        benchmark("nuscenes", root, "-o", tmp_path / "out")
    shutil.rmtree(root / "samples/LIDAR_TOP")
    with pytest.raises(RecordingError, match="Unpack samples/LIDAR_TOP"):
        benchmark("nuscenes", root, "-o", tmp_path / "out")
