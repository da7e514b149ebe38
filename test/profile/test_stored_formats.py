"""A profile that a release wrote must open, and score alike, in every later release.

Never write these files again. They were made from the synthetic street.
"""

from pathlib import Path

import numpy as np
import pytest

from ood_monitor import Monitor

FORMAT_1 = Path(__file__).with_name("format_1")
SCORES = {
    "camera": {"distance": 1593.4084, "faults": 10.8152},
    "lidar": {"knn": 0.0582, "fault_head": -4.0552},
}


@pytest.mark.parametrize("sensor", SCORES)
def test_format_1(sensor):
    monitor = Monitor.load(FORMAT_1 / "street.profile", sensor)
    verdict = monitor.check(np.load(FORMAT_1 / "frames.npz")[sensor])
    assert (verdict.profile_id, monitor.certificate.units) == ("a8a1438ec2497e7c", 14)
    assert verdict.detector_scores == pytest.approx(SCORES[sensor], rel=0.01, abs=0.01)
