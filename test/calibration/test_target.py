import re

import numpy as np
import pytest
from support.score_traces import trace

from ood_monitor.calibration.certificates import certify
from ood_monitor.calibration.operating_point import fit_null
from ood_monitor.calibration.split import SplitRule
from ood_monitor.calibration.target import Fitting, certify_target
from ood_monitor.errors import CalibrationError
from ood_monitor.evaluation.benchmarks.fleets import FleetModel
from ood_monitor.stats.bounds import mean_bound


def drives(count, seed):
    return FleetModel(count, frames=100).traces(np.random.default_rng(seed))


FITTING = Fitting(drives(40, seed=0), fit_null(drives(40, seed=0)), 0.1)


def aim(traces, target, **options):
    return certify_target({"camera": FITTING}, {"camera": traces}, target=target, **options)


def test_the_threshold_is_the_most_sensitive_that_meets_the_target():
    traces = drives(150, seed=1)
    points, certificate = aim(traces, 0.05)
    alpha = points["camera"].alpha

    def bound_at(alpha):
        threshold = FITTING.null.threshold(alpha)
        return mean_bound([each.flagged(threshold).mean() for each in traces], 0.05)

    assert bound_at(alpha) <= 0.05 < bound_at(alpha + 0.0075)
    assert certificate.sensors["camera"].threshold == FITTING.null.threshold(alpha)


def test_the_bound_is_the_target_and_other_claims_pay_for_the_choice():
    traces = drives(60, seed=1)
    points, certificate = aim(traces, 0.1)
    chosen = certificate.sensors["camera"]
    naive = certify(points, {"camera": traces}).sensors["camera"]
    assert naive.bound < chosen.bound == chosen.target == 0.1
    assert chosen.joint_bound > naive.joint_bound
    assert chosen.alarm.drives_with_alarm.bound > naive.alarm.drives_with_alarm.bound
    assert "fixed-sequence" in certificate.assumptions[-1]


def test_the_rig_pays_for_every_sensors_choice():
    quiet = [trace(i, [-9.0] * 20) for i in range(40)]
    _, certificate = certify_target(
        {"a": FITTING, "b": FITTING}, {"a": quiet, "b": quiet}, target=0.1
    )
    one = certificate.sensors["a"].alarm.drives_with_alarm.bound
    both = certificate.rig.alarm.drives_with_alarm.bound
    candidates = 0.05 / (1 - one) ** 40
    assert candidates > 20
    assert (1 - both) ** 40 == pytest.approx(0.05 / candidates**2)


@pytest.mark.parametrize("have", [0, 20])
def test_a_refusal_names_exactly_the_drives_missing(have):
    quiet = [trace(i, [-9.0]) for i in range(100)]
    with pytest.raises(CalibrationError, match=f"camera has {have} certifying drives") as refusal:
        aim(quiet[:have], 0.05)
    needed = have + int(re.search(r"(\d+) more", str(refusal.value))[1])
    assert aim(quiet[:needed], 0.05)[1].sensors["camera"].bound == 0.05
    with pytest.raises(CalibrationError, match=f"1 more like them \\({2 * needed - 1} in all"):
        aim(quiet[: needed - 1], 0.05, rule=SplitRule(14))


def test_a_target_under_the_invalid_share_is_out_of_reach():
    with pytest.raises(CalibrationError, match="no number of such drives"):
        aim([trace(i, [np.inf] + [-9] * 9) for i in range(200)], 0.05)


def test_a_target_in_percent_is_refused():
    with pytest.raises(CalibrationError, match="between 0 and 1"):
        aim(drives(20, seed=1), 5)
