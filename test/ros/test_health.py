from types import SimpleNamespace

import pytest

from ood_monitor.ros.health import OK, OVERLOAD_SHOWN_S, Watchdog


def see(watchdog, now, *, flagged=False, alarm=False, drift=False):
    watchdog.on_arrival(now)
    cause = "blur" if flagged else ""
    return watchdog.on_verdict(
        SimpleNamespace(flagged=flagged, alarm=alarm, drift=drift, cause=cause, detail="")
    )


def assess(watchdog, now, dropped=0):
    return watchdog.assess(now, dropped, stale_after_s=0.6, stalled_after_s=0.9)


@pytest.fixture
def watchdog():
    return Watchdog(0.0)


def test_it_alarms_until_a_frame_has_been_found_usual(watchdog):
    assert assess(watchdog, 0.1).alarm
    see(watchdog, 0.2, flagged=True)
    assert (assess(watchdog, 0.2).state, assess(watchdog, 0.2).cause) == ("alarm", "blur")
    assert see(watchdog, 0.3)
    assert assess(watchdog, 0.3) == OK


def test_one_flagged_frame_is_no_alarm_but_the_debounced_state_is(watchdog):
    see(watchdog, 0.1)
    assert not see(watchdog, 0.2, flagged=True)
    assert assess(watchdog, 0.2) == OK
    assert see(watchdog, 0.3, flagged=True, alarm=True)
    see(watchdog, 0.4, alarm=True)
    assert assess(watchdog, 0.4).cause == "blur"


def test_after_silence_a_sensor_must_prove_itself_again(watchdog):
    see(watchdog, 0.1)
    assert assess(watchdog, 0.69) == OK
    assert assess(watchdog, 0.71).state == "stale"
    watchdog.on_arrival(1.0)
    assert assess(watchdog, 1.0).alarm
    see(watchdog, 1.1)
    assert assess(watchdog, 1.1) == OK


def test_a_stuck_model_is_an_alarm_though_frames_arrive(watchdog):
    see(watchdog, 0.1)
    watchdog.judging_since = 0.2
    watchdog.on_arrival(1.2)
    assert assess(watchdog, 1.2).cause == "stalled"
    assert assess(watchdog, 1.2).alarm


def test_overload_and_drift_warn_without_an_alarm(watchdog):
    see(watchdog, 0.1)
    overloaded = assess(watchdog, 0.1, dropped=3)
    assert (overloaded.cause, overloaded.alarm) == ("overload", False)
    later = 0.2 + OVERLOAD_SHOWN_S
    see(watchdog, later)
    assert assess(watchdog, later, dropped=3) == OK
    see(watchdog, later, drift=True)
    assert assess(watchdog, later, dropped=3).cause == "drift"


def test_the_rate_is_that_of_arrivals(watchdog):
    for index in range(50):
        watchdog.on_arrival(index / 20)
    assert watchdog.rate_hz(2.5, 0.6) == pytest.approx(20)
    assert watchdog.rate_hz(4.0, 0.6) == 0
