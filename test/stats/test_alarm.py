import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.score_traces import stamps, stream

from ood_monitor.stats.alarm import AlarmSettings, AlarmTracker, count_alarms, fit_alarm

SETTINGS = AlarmSettings(trigger_s=1, release_s=2, period_s=0.1)


def run(frames, stamps_ns=None, settings=SETTINGS):
    """`frames` has a letter for each: . clean, x flagged, ! invalid."""
    tracker = AlarmTracker(settings)
    stamps_ns = stamps(len(frames)).tolist() if stamps_ns is None else stamps_ns
    return [
        tracker.update(stamp, flagged=frame != ".", invalid=frame == "!")
        for stamp, frame in zip(stamps_ns, frames, strict=True)
    ]


def test_trigger_and_release_take_their_seconds():
    assert run("x" * 15 + "." * 25) == [False] * 9 + [True] * 25 + [False] * 6


def test_seconds_come_from_the_stamps_when_frames_are_dropped():
    assert run("x" * 6, stamps(12)[::2].tolist()) == [False] * 5 + [True]


def test_invalid_frames_alarm_sooner():
    assert run("!!!") == [False, False, True]


def test_scattered_flags_never_alarm():
    assert not any(run("x..." * 200))


@pytest.mark.parametrize("pattern", ["xxxx.", "xx.", "x."])
def test_a_sensor_flagged_on_most_frames_alarms_and_stays_so(pattern):
    assert all(run(pattern * 100)[40:])


@pytest.mark.parametrize("frame", "x!")
@pytest.mark.parametrize("period_s", [0.1, 5])
def test_one_frame_after_a_long_gap_neither_raises_nor_clears(frame, period_s):
    settings = AlarmSettings(trigger_s=0.3, release_s=1, period_s=period_s)
    assert not any(run("." + frame, [10**9, 10**13], settings))
    assert run("xxxx.", [*stamps(4).tolist(), 2 * 10**18], settings)[-1]


def test_a_looping_bag_starts_afresh():
    once = ".." + "x" * 60
    assert run(once * 3, stamps(len(once)).tolist() * 3) == run(once) * 3


def test_a_sensor_that_is_still_bad_after_a_jump_stays_in_alarm():
    assert all(run("!" * 120, stamps(60).tolist() * 2)[5:])


@given(
    st.lists(st.integers(0, 10**11) | st.integers(0, 5), min_size=1, max_size=30),
    st.sampled_from(["x", "!", "xx."]),
)
def test_no_stamps_keep_a_broken_sensor_from_alarming(cycle, pattern):
    assert any(run((pattern * 400)[:400], (cycle * 400)[:400]))


def test_reset_forgets_everything():
    tracker = AlarmTracker(SETTINGS)
    assert [tracker.update(0, flagged=True, invalid=True) for _ in range(3)][-1]
    tracker.reset()
    assert not tracker.update(0, flagged=True, invalid=True)


def test_alarms_are_counted_when_they_go_on():
    assert count_alarms(SETTINGS, stream(([1] * 30 + [0] * 30) * 3)) == 3


@pytest.mark.parametrize(
    ("burst", "drives", "trigger_s"), [(1, 40, 0.3), (6, 40, 0.75), (12, 40, 1.5), (1, 3, 1.0)]
)
def test_the_fitted_trigger_outlasts_nominal_bursts(burst, drives, trigger_s):
    nominal = stream(np.arange(200) % 100 < burst)
    assert fit_alarm([nominal] * drives, 0.1).trigger_s == trigger_s


def test_very_short_drives_do_not_earn_a_quick_trigger():
    assert fit_alarm([stream([0] * 8)] * 100, 0.1).trigger_s == 1


def test_the_fitted_release_bridges_nominal_lulls():
    nominal = stream(([1] * 25 + [0] * 15) * 3)
    assert fit_alarm([nominal] * 5, 0.1).release_s == 2
