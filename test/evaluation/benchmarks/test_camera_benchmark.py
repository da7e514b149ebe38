import json

import numpy as np
import pytest
from support.camera_street import street_pictures, write_street_folder
from support.fleet import dct_config

from ood_monitor.calibration.survey import survey
from ood_monitor.config import load_config
from ood_monitor.errors import RecordingError
from ood_monitor.evaluation.benchmarks.camera import benchmark_camera
from ood_monitor.evaluation.benchmarks.camera_outside import outside_faults
from ood_monitor.evaluation.benchmarks.fault_trials import prepare_trial
from ood_monitor.evaluation.report import write_report
from ood_monitor.faults.fault import SEVERITIES, Episode
from ood_monitor.faults.registry import FAULTS
from ood_monitor.progress import silent
from ood_monitor.stats.metrics import auroc

HEADS = {
    "features": {"sources": {"quality": {"type": "quality"}}},
    "detectors": {
        "faults": {"type": "fault_head", "features": ["quality"], "l2": 0.1},
        "distance": {"type": "mahalanobis", "features": ["quality"]},
    },
    "faulted_copies": 84,
}


def test_the_benchmark_reports_every_figure(tmp_path):
    pytest.importorskip("kornia")
    for seed in range(2):
        write_street_folder(tmp_path / "day" / f"street{seed}", seed)
    write_street_folder(tmp_path / "dusk" / "late", 3, brightness=0.15)
    configs = {
        "heads": load_config(camera=HEADS, alpha=0.1),
        "dct": dct_config(tmp_path, alpha=0.1),
    }
    write_report(benchmark_camera(tmp_path, frames=1, configs=configs), tmp_path / "out")

    heads, dct = json.loads((tmp_path / "out/metrics.json").read_text())["presets"].values()
    assert [drive["judged_on"] for drive in heads["drives"]] == ["street0", "street1"]
    for drive in heads["drives"]:
        assert len(drive["injected"]) == len(drive["withheld"]) == 3 * len(FAULTS["camera"])
        assert {result["fault"] for result in drive["outside"]} == set(outside_faults())
    assert heads["missed"] < dct["missed"] == dct["missed_withheld"]
    assert heads["missed"] < heads["missed_withheld"]
    assert heads["right_cause"] > 0.3 > dct["right_cause"]
    assert heads["dusk_auroc"] > 0.95
    assert "street1, blockage 3" in (tmp_path / "out/report.html").read_text()


def test_a_folder_without_drives_is_answered_with_the_layout(tmp_path):
    with pytest.raises(RecordingError, match="day/DRIVE and dusk/DRIVE"):
        benchmark_camera(tmp_path)


def test_outside_faults_repeat_grow_with_severity_and_are_unknown_to_the_heads():
    pytest.importorskip("kornia")
    clean = street_pictures(0)[0]
    assert not outside_faults().keys() & FAULTS["camera"].keys()
    for name, fault in outside_faults().items():
        pictures = [fault.apply(clean, Episode(level, 5)).frame.pixels for level in SEVERITIES]
        mild, middle, severe = (np.abs(each - clean.pixels.astype(int)).mean() for each in pictures)
        assert mild < middle < severe, name
        np.testing.assert_array_equal(fault.apply(clean, Episode(3, 5)).frame.pixels, pictures[2])


def test_real_dusk_stands_apart_from_an_unseen_day_drive(real_data):
    days = sorted((real_data / "camvid/day").iterdir())
    [dusk] = survey(sorted((real_data / "camvid/dusk").iterdir()), None, silent)
    config = load_config("default", camera={"faulted_copies": 126})
    aurocs = []
    for judged in days:
        others = [day for day in days if day != judged]
        trial = prepare_trial(others, judged, "camera", config, most_faulted_frames=0)
        scorer = trial.fit().scorer
        aurocs.append(auroc(trial.clean_scores(scorer), trial.on(dusk, {}, 0).clean_scores(scorer)))
    assert np.mean(aurocs) >= 0.97
