import numpy as np
import pytest
from support.score_traces import stamps, trace

from ood_monitor.calibration.operating_point import fit_null, fit_operating_point
from ood_monitor.calibration.traces import Trace
from ood_monitor.errors import CalibrationError
from ood_monitor.evaluation.benchmarks.fleets import FleetModel
from ood_monitor.profile.operating_point import OperatingPoint

UNEQUAL = FleetModel(drives=30, odd_share=0.2, odd_shift=1, odd_length=5)
TRACES = UNEQUAL.traces(np.random.default_rng(0))


def test_the_average_drive_is_flagged_at_alpha_and_borderline_as_often():
    point = fit_operating_point(TRACES, fit_null(TRACES), 0.05, 0.1)
    for threshold, share in [(point.threshold, 0.05), (point.borderline_threshold, 0.1)]:
        found = np.mean([each.flagged(threshold).mean() for each in TRACES])
        assert found == pytest.approx(share, abs=1e-3)
    assert OperatingPoint.model_validate_json(point.model_dump_json()) == point


def test_the_cap_leaves_room_for_an_alarm_in_every_drive():
    quiet = [trace(i, np.arange(600) % 40) for i in range(3)]
    assert fit_operating_point(quiet, fit_null(quiet), 0.05, 0.1).alarms_per_hour_cap in (120, 121)


def test_without_a_period_there_is_no_alarm():
    assert fit_operating_point(TRACES, fit_null(TRACES), 0.05, None).alarm is None


def test_too_few_frames_are_refused_with_a_remedy():
    short = [trace(0, range(10))]
    with pytest.raises(CalibrationError, match="more nominal frames"):
        fit_operating_point(short, fit_null(short), 0.05, 0.1)


def test_a_score_that_is_not_a_number_is_flagged_as_invalid():
    assert trace(0, [0, np.nan, np.inf]).flagged(1).tolist() == [False, True, True]


def test_single_precision_scores_meet_the_threshold_unrounded():
    score = np.float32(0.1)
    assert Trace("a", {}, stamps(1), np.array([score])).flagged(float(score) - 1e-12).all()
