import numpy as np
import pytest
from support.score_traces import stream

from ood_monitor.evaluation.benchmarks.fleets import FleetModel
from ood_monitor.stats.drift import DriftSettings, DriftWatch, fit_drift

THRESHOLD = 1.645


def reports(watch, flags):
    return [watch.update(0.1, flag) for flag in flags]


def flags_of(model, seed):
    return [
        trace.flagged(THRESHOLD).tolist() for trace in model.traces(np.random.default_rng(seed))
    ]


def test_it_reports_a_lasting_rise_and_clears_after_it():
    states = reports(DriftWatch(0.05), [True] * 900 + [False] * 900)
    assert 500 < states.index(True) < 550
    assert states[1000]
    assert not states[-1]


def test_a_burst_is_not_drift():
    assert not any(reports(DriftWatch(0.05), [True] * 200 + [False] * 200))


@pytest.mark.parametrize("expected", [0.01, 0.3, 0.7])
def test_the_limit_lies_between_the_certified_share_and_all_frames(expected):
    assert expected < DriftWatch(expected, DriftSettings(tolerated_share=0)).limit < 1


@pytest.mark.parametrize("between", [0, 0.3, 0.5, 0.8])
@pytest.mark.parametrize("fitting_drives", [3, 40])
def test_it_stays_quiet_on_correlated_nominal_drives(between, fitting_drives):
    fitting = flags_of(FleetModel(fitting_drives, frames=400, between=between), seed=1)
    settings = fit_drift([stream(flags) for flags in fitting], 0.1, 0.05)
    drives = flags_of(FleetModel(drives=150, frames=3000, between=between), seed=2)
    assert np.mean([any(reports(DriftWatch(0.05, settings), flags)) for flags in drives]) <= 0.05


def test_a_steady_fleet_earns_a_sensitive_watch():
    fitting = flags_of(FleetModel(drives=30, frames=1200, between=0), seed=1)
    settings = fit_drift([stream(flags) for flags in fitting], 0.1, 0.05)
    a_third = [True, False, False] * 1000
    assert reports(DriftWatch(0.05, settings), a_third)[-1]
    assert not any(reports(DriftWatch(0.05), a_third))
