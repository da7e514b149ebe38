import json

import numpy as np
import pytest
from support.score_traces import trace

from ood_monitor.calibration.certificates import certify
from ood_monitor.calibration.traces import Trace
from ood_monitor.errors import CalibrationError
from ood_monitor.profile.certificate import Certificate
from ood_monitor.profile.operating_point import OperatingPoint
from ood_monitor.stats.alarm import AlarmSettings
from ood_monitor.stats.bounds import clopper_pearson, hoeffding_margin, mean_bound

POINT = OperatingPoint(
    alpha=0.05,
    threshold=0.5,
    borderline_threshold=0.2,
    alarm=AlarmSettings(trigger_s=1, release_s=1, period_s=0.1),
    alarms_per_hour_cap=400,
)


def drive(unit, flagged=0, frames=100, **options):
    return trace(unit, np.arange(frames) < flagged, **options)


def camera(traces, **options):
    return certify({"camera": POINT}, {"camera": traces}, **options).sensors["camera"]


def test_the_json_has_the_fixed_names_and_reads_back():
    certificate = certify({"camera": POINT}, {"camera": [drive(i, 5) for i in range(30)]})
    text = certificate.model_dump_json()
    expected = {"unit": "drive", "units": 30, "confidence": 0.95}
    expected |= {"empirical": 0.05, "bound": mean_bound([0.05] * 30, 0.05)}
    found = json.loads(text)["sensors"]["camera"]
    assert {key: found[key] for key in expected} == pytest.approx(expected)
    assert Certificate.model_validate_json(text) == certificate


def test_each_drive_counts_once_and_the_pooled_share_stands_beside():
    found = camera([drive("long", 1000, 2100), *(drive(i) for i in range(19))])
    assert found.empirical == pytest.approx(1000 / 2100 / 20)
    assert (found.frames, found.pooled) == (4000, 0.25)
    assert found.paper.bound == 0.25 + hoeffding_margin(4000, 0.05)


def test_invalid_frames_count_as_flagged():
    found = camera([trace(i, [0, 0, 0, np.inf]) for i in range(20)])
    assert (found.empirical, found.invalid_frames) == (0.25, 20)
    assert found.bound > 0.25


@pytest.mark.parametrize("unit", ["drive", "frame", "block"])
@pytest.mark.parametrize("units", [0, 13])
def test_too_few_units_give_no_bound_and_say_how_many_would(unit, units):
    found = camera([drive(i, frames=1) for i in range(units)], unit=unit)
    assert (found.bound, found.joint_bound, found.units_needed) == (None, None, 14)
    assert f"at least 14 certifying {unit}s" in found.reason


def test_a_drive_given_twice_is_refused():
    with pytest.raises(CalibrationError, match="a is given 2 times"):
        camera([drive("a"), drive("a")])


def test_the_order_of_the_drives_changes_nothing():
    drives = [drive(i, i, 97, city="ab"[i % 2]) for i in range(40)]
    assert camera(drives).model_dump_json() == camera(drives[::-1]).model_dump_json()


def test_strata_get_their_own_bounds_and_all_claims_share_delta():
    weathers = ["dry"] * 30 + ["rain"] * 20 + ["snow"] * 2
    drives = [drive(i, 8 * (each == "rain"), weather=each) for i, each in enumerate(weathers)]
    certificate = certify({"a": POINT, "b": POINT}, {"a": drives, "b": drives})
    # For each sensor its share, two strata and two alarm claims, and two for the rig.
    assert certificate.claims == 12
    strata = certificate.sensors["a"].strata["weather"]
    assert strata["rain"].bound == mean_bound([0.08] * 20, 0.05)
    assert strata["rain"].joint_bound == mean_bound([0.08] * 20, 0.05 / 12)
    assert (strata["snow"].units, strata["snow"].bound) == (2, None)


def test_alarms_are_bounded_by_drive_and_per_hour_under_the_cap():
    restless = trace("restless", ([1] * 20 + [0] * 30) * 2)
    alarm = camera([restless, drive("once", 20), *(drive(i, 5) for i in range(34))]).alarm
    assert (alarm.alarms, alarm.hours) == (3, pytest.approx(0.1))
    assert alarm.drives_with_alarm.bound == clopper_pearson(2, 36, 0.05)
    assert (alarm.per_hour.capped_units, alarm.per_hour.pooled) == (1, pytest.approx(30))
    assert alarm.per_hour.bound == pytest.approx(400 * mean_bound([1, 0.9] + [0] * 34, 0.05))


def test_the_pause_between_recordings_is_not_time_driven():
    bag = drive(0)
    both = Trace("0", {}, np.append(bag.stamps_ns, bag.stamps_ns + 10**12), np.zeros(200))
    assert camera([both]).alarm.hours * 3600 == pytest.approx(20, abs=1)


def test_the_rig_alarms_when_any_sensor_does_over_the_drives_that_have_them_all():
    traces = {
        "camera": [drive(i, 20 * (i in (0, 10, 11))) for i in range(30)],
        "lidar": [drive(i, 20 * (i in (11, 12))) for i in range(39, 4, -1)],
        "objects": [drive(i, 50) for i in range(3)],
    }
    points = {"camera": POINT, "lidar": POINT, "objects": POINT.model_copy(update={"alarm": None})}
    certificate = certify(points, traces)
    assert certificate.sensors["objects"].alarm is None
    assert certificate.rig.sensors == ("camera", "lidar")
    assert certificate.rig.alarm.drives_with_alarm.bound == clopper_pearson(3, 25, 0.05)
    assert certificate.rig.alarm.alarms == 4


def test_one_uncertified_sensor_leaves_the_rig_uncertified():
    traces = {"camera": [drive(i) for i in range(30)]}
    certificate = certify({"camera": POINT, "lidar": POINT}, traces)
    assert certificate.sensors["camera"].bound
    assert certificate.rig.alarm.drives_with_alarm.bound is None


def test_by_frame_the_bound_is_exact_and_no_alarm_is_claimed():
    found = camera([drive(0, 800, 16_000), drive(1, 10, 200)], unit="frame")
    assert (found.units, found.bound) == (16_200, clopper_pearson(810, 16_200, 0.05))
    assert found.alarm is None


def test_by_block_the_dependence_is_measured_and_the_assumption_printed():
    blocks = [drive(i, 30 * (i >= 10) + i % 2, drive="ab"[i >= 10]) for i in range(20)]
    certificate = certify({"camera": POINT}, {"camera": blocks}, unit="block")
    dependence = certificate.sensors["camera"].dependence
    assert dependence.drives == 2
    assert dependence.lag_1_autocorrelation > 0.85
    assert dependence.between_drive_share > 0.99
    assert "blocks are independent" in certificate.assumptions[0]
