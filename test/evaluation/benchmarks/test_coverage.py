from itertools import count

import numpy as np
import pytest

from ood_monitor.errors import ConfigError
from ood_monitor.evaluation.benchmarks.coverage import EXPERIMENTS, run_coverage
from ood_monitor.evaluation.benchmarks.fleets import FleetModel
from ood_monitor.stats.bounds import mean_bound

FLEETS = 60


@pytest.fixture(scope="module")
def result():
    calls = count()
    found = run_coverage(FLEETS, seed=1, on_fleet=calls.__next__)
    assert next(calls) == FLEETS * EXPERIMENTS
    return found


def test_no_claim_fails_more_often_than_delta(result):
    rows = result.settings + result.targets + result.alarms + result.tightness
    assert [row.setting for row in rows if row.failure_rate > result.tolerated_failure_rate] == []
    assert not any(row.refused for row in result.settings + result.alarms)


def test_the_papers_bound_holds_on_independent_frames_only(result):
    paper = {row.setting: row.paper_failure_rate for row in result.settings}
    assert paper["independent frames"] <= result.delta
    assert paper["drive effects 50%"] > 3 * result.delta


def test_the_margin_by_frame_is_three_times_smaller_than_the_papers(result):
    assert result.frame_margin_ratio >= 3


@pytest.mark.parametrize(("drives", "most"), [(26, 0.17), (60, 0.11), (200, 0.075)])
def test_the_mean_bound_by_drive_at_a_true_five_percent(drives, most):
    rng, model = np.random.default_rng(1), FleetModel(drives=2000, frames=400)
    shares = np.array(
        [trace.flagged(1.645).mean() for _ in range(10) for trace in model.traces(rng)]
    )
    bounds = [mean_bound(rng.choice(shares, drives), 0.05) for _ in range(500)]
    assert np.mean(bounds) <= most


def test_no_fleets_are_refused():
    with pytest.raises(ConfigError, match="at least one fleet"):
        run_coverage(0)
