import pytest

from ood_monitor.stats.clock import StreamClock


@pytest.mark.parametrize(
    ("stamps_s", "steps_s"),
    [
        ([5, 5.05, 5.35], [0.1, 0.05, 0.3]),
        ([0, 0, 0], [0.1, 0.1, 0.1]),
        ([5, 0, 5.2], [0.1, 0.1, 0.2]),
        ([5, 5, 5], [0.1, 0.1, 0.1]),
        ([5, 4.9, 5.1], [0.1, 0.1, 0.1]),
        ([5, 500, 500.2], [0.1, 1, 0.2]),
        ([500, 5, 5.2], [0.1, 0.1, 0.2]),
    ],
    ids=["regular", "unstamped", "one unstamped", "repeated", "late", "gap", "loop"],
)
def test_steps(stamps_s, steps_s):
    clock = StreamClock(0.1)
    assert [clock.advance(round(s * 1e9)) for s in stamps_s] == pytest.approx(steps_s)
