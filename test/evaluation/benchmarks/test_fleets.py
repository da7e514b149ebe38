import numpy as np
import pytest

from ood_monitor.evaluation.benchmarks.fleets import FleetModel


@pytest.mark.parametrize(
    "options",
    [
        {"between": 0.8},
        {"score_step": 0.5},
        {"odd_share": 0.1, "odd_shift": 2, "odd_length": 5},
        {"odd_share": 0.1, "odd_shift": np.inf},
    ],
)
def test_the_closed_forms_match_the_simulation(options):
    model = FleetModel(drives=20_000, frames=10, **options)
    flags = [trace.flagged(1.5) for trace in model.traces(np.random.default_rng(0))]
    assert np.mean([each.mean() for each in flags]) == pytest.approx(model.mean_share(1.5), rel=0.1)
    assert np.concatenate(flags).mean() == pytest.approx(model.pooled_share(1.5), rel=0.1)


def test_the_bags_of_an_outing_come_back_as_one_drive():
    model = FleetModel(drives=10, bags_per_drive=20)
    whole = model.traces(np.random.default_rng(0))
    regrouped = model.recorded(np.random.default_rng(0)).values()
    assert sorted(t.scores.tolist() for t in regrouped) == sorted(t.scores.tolist() for t in whole)
