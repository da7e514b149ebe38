import math

import numpy as np
import pytest
from support.fleet import PERIOD_NS, START_NS, pictures, strange_picture

from ood_monitor import Monitor, OodMonitorError
from ood_monitor.detectors.knn import Knn
from ood_monitor.features.camera.extractor import CameraExtractor


@pytest.fixture
def monitor(small_fleet):
    return Monitor.load(small_fleet.file, sensor="camera")


def calm_pictures(frames):
    return pictures(500, frames, drive_effect=0)


def test_status_follows_the_p_value(monitor):
    verdicts = [monitor.check(pictures(n, 1, drive_effect=n % 8)[0]) for n in range(100, 400)]
    assert {verdict.status for verdict in verdicts} == {"ok", "borderline", "ood"}
    for verdict in verdicts:
        p = verdict.p_value
        assert verdict.status == ("ood" if p <= 0.05 else "borderline" if p <= 0.1 else "ok")
        assert verdict.cause == ("unfamiliar" if verdict.flagged else "")
        assert verdict.detector_p_values.keys() == {"distance", "neighbours"}


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (np.zeros((32, 32, 3), np.uint8), "blank"),
        (strange_picture()[:16], "geometry"),
        (strange_picture() / 255, "unsupported"),
        (None, "unsupported"),
        (np.ones((500, 4), np.float32), "geometry"),
    ],
)
def test_what_cannot_be_scored_is_invalid_by_every_measure(monitor, frame, cause):
    verdict = monitor.check(frame)
    assert (verdict.status, verdict.cause, verdict.flagged) == ("invalid", cause, True)
    assert (verdict.score, verdict.p_value) == (math.inf, 0)
    assert verdict.detail


def test_the_alarm_waits_for_a_fault_and_then_for_its_end(monitor):
    assert not monitor.check(strange_picture()).alarm
    assert [monitor.check(strange_picture(n)) for n in range(1, 25)][-1].alarm
    after = [monitor.check(frame).alarm for frame in calm_pictures(80)]
    assert (after[0], after[-1]) == (True, False)


def test_frozen_data_alarms_within_a_second_and_recovers(monitor):
    frames = calm_pictures(80)
    stuck = [monitor.check(frames[0], START_NS + n * PERIOD_NS) for n in range(10)]
    assert (stuck[1].status, stuck[-1].cause, stuck[-1].alarm) == ("ok", "frozen", True)
    assert not [monitor.check(frame) for frame in frames[1:]][-1].alarm


def test_a_driver_that_cycles_through_its_buffers_is_frozen(monitor):
    verdict = [monitor.check(frame) for frame in calm_pictures(3) * 5][-1]
    assert (verdict.cause, verdict.alarm) == ("frozen", True)


def test_a_parked_car_is_not_frozen(monitor):
    [scene] = calm_pictures(1)
    noise = np.random.default_rng(0).integers(0, 2, (40, *scene.shape), np.uint8)
    assert not any(monitor.check(scene + grain).flagged for grain in noise)


def test_a_looping_bag_resets_the_alarm_and_verdicts_go_on(monitor):
    for n in range(100):
        verdict = monitor.check(strange_picture(n), START_NS + n * PERIOD_NS)
    again = monitor.check(calm_pictures(1)[0], START_NS)
    assert (verdict.alarm, again.alarm, again.status) == (True, False, "ok")


def test_a_lasting_shift_shows_as_drift_and_the_threshold_stays(monitor):
    first = monitor.check(strange_picture())
    for n in range(1, 1500):
        monitor.check(strange_picture(n))
    last = monitor.check(strange_picture())
    assert (first.drift, last.drift) == (False, True)
    assert (last.status, last.score) == ("ood", first.score)


def explode(*arguments):
    raise RuntimeError("out of memory")


@pytest.mark.parametrize(
    ("owner", "method", "broken"),
    [
        (CameraExtractor, "extract", explode),
        (CameraExtractor, "extract", lambda *_: {"dct": np.full(256, np.nan, np.float32)}),
        (Knn, "score", explode),
        (Knn, "score", lambda *_: np.array([np.nan])),
    ],
)
def test_a_failing_model_is_invalid_until_it_mends(monitor, monkeypatch, owner, method, broken):
    first, second = calm_pictures(2)
    with monkeypatch.context() as patch:
        patch.setattr(owner, method, broken)
        verdict = monitor.check(first)
    assert (verdict.status, verdict.cause) == ("invalid", "model_error")
    assert monitor.check(second).status == "ok"


def test_an_unknown_sensor_is_refused_with_the_known_ones(small_fleet):
    with pytest.raises(OodMonitorError, match=r"no sensor 'lidar'.*camera"):
        Monitor.load(small_fleet.file, sensor="lidar")
