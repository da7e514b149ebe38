import numpy as np
import pytest
from support.sweep_scenes import kitti_sweeps, street, write_drive

from ood_monitor.calibration.calibrate import calibrate
from ood_monitor.config import load_config
from ood_monitor.errors import CalibrationError
from ood_monitor.evaluation.benchmarks.fault_trials import prepare_trial
from ood_monitor.evaluation.benchmarks.sweeps import (
    PAPER_DEGRADATIONS,
    SweepBenchmark,
    judge_sweeps,
    sector_overlap,
    sweep_sections,
)
from ood_monitor.faults.fault import Episode
from ood_monitor.faults.lidar.catalog import LIDAR_FAULTS
from ood_monitor.monitor.monitor import Monitor

CONFIG = load_config(lidar={"faulted_copies": 144})
JUDGED_SEEDS = range(100, 106)


@pytest.fixture(scope="module")
def drives(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweeps")
    return (
        write_drive(folder / "seen", range(20), scale=0),
        write_drive(folder / "unseen", JUDGED_SEEDS, scale=0),
    )


@pytest.fixture(scope="module")
def trial(drives):
    return prepare_trial(drives[:1], drives[1], "lidar", CONFIG, most_faulted_frames=3)


def test_a_trial_flags_the_clean_frames_that_the_monitor_flags(drives, trial):
    monitor = Monitor.load(calibrate(drives[:1], CONFIG))
    flagged = [monitor.check(street(seed, scale=0)).flagged for seed in JUDGED_SEEDS]
    outcome = trial.judge()
    assert (outcome.clean_frames, outcome.false_alarms) == (6, np.mean(flagged))


def test_faults_that_cannot_apply_are_left_out(trial):
    judged = {result.fault for result in trial.judge().results}
    assert judged == set(LIDAR_FAULTS) - {"intensity_noise", "intensity_zeroing"}


def test_a_withheld_fault_is_caught_by_distance_but_cannot_be_named(trial):
    assert {r.right_cause for r in trial.judge().results if r.fault == "dropout"} == {1}
    results = trial.judge(withheld="dropout").results
    assert [(r.fault, r.frames, r.auroc, r.right_cause) for r in results] == [
        ("dropout", 3, 1, 0)
    ] * 3


def test_missing_beams_are_named_in_a_cloud_in_the_vehicles_frame(real_data, tmp_path):
    mount = np.float32([1.2, 0, 1.73, 0])
    sweeps = kitti_sweeps(real_data / "kitti/drive_a")
    for number, sweep in enumerate(sweeps[:40:2]):
        (sweep.points + mount).tofile(tmp_path / f"{number:06}.bin")
    monitor = Monitor.load(calibrate([tmp_path], CONFIG))
    faulted = [LIDAR_FAULTS["missing_beams"].apply(sweeps[50], Episode(2, n)) for n in range(5)]
    assert {monitor.check(each.frame.points + mount).cause for each in faulted} == {"missing_beams"}


def test_a_drive_cannot_judge_its_own_calibration(drives):
    with pytest.raises(CalibrationError, match="cannot judge"):
        prepare_trial(drives[:1], drives[0], "lidar", CONFIG)


def test_a_trial_needs_the_sensor(drives):
    with pytest.raises(CalibrationError, match="needs one camera"):
        prepare_trial(drives[:1], drives[1], "camera", CONFIG)


@pytest.mark.parametrize(
    ("other", "overlap"), [((170, -170), 1), ((180, -160), 1 / 3), ((0, 20), 0)]
)
def test_sectors_overlap_across_the_seam(other, overlap):
    assert sector_overlap((170, -170), other) == pytest.approx(overlap)


def test_the_report_shows_every_fault(drives):
    result = judge_sweeps(*drives, CONFIG)
    assert result.count_mean_auroc < result.withheld_mean_auroc
    assert result.right_sector > 0.8
    summary, by_fault, _ = sweep_sections(SweepBenchmark(headline=result, reverse=result))
    assert summary.table.rows[0] == ["AUROC, 50% of points kept", "1.000", "1.000"]
    rows = {name: cells for name, *cells in by_fault.table.rows}
    assert set(rows) == {f"{fault}:{level}" for fault in result.withheld for level in (1, 2, 3)}
    assert rows["crosstalk:3"] == ["1.000", "1.000", "0.500", "100%", "100%"]


def test_faults_stand_out_on_a_real_drive_that_calibration_never_saw(real_data):
    kitti = real_data / "kitti"
    outcome = prepare_trial(
        [kitti / "drive_a"], kitti / "drive_c", "lidar", CONFIG, most_faulted_frames=6
    ).judge()
    aurocs = {(result.fault, result.severity): result.auroc for result in outcome.results}
    assert min(aurocs[key] for key in PAPER_DEGRADATIONS.values()) >= 0.99
    assert outcome.mean_auroc >= 0.97
    assert outcome.false_alarms <= CONFIG.alpha
    assert np.mean([result.flagged for result in outcome.results]) >= 0.9
