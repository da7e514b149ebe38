import re
from pathlib import Path
from urllib.parse import unquote

import pytest

pytest.importorskip("rclpy")

from support.ros_graph import COMMAND

from ood_monitor.files import default_profile_path


def test_the_demo_certifies_then_alarms_on_both_failures(start):
    demo = start(*COMMAND, "demo", "--no-wait")

    demo.assert_ends_cleanly()

    assert "synthetic" in demo.output
    bounds = re.findall(r"at most ([\d.]+)%", demo.output)
    assert len(bounds) == 2
    assert max(map(float, bounds)) < 25
    for subject in ("camera", "lidar", "rig"):
        assert re.search(
            rf"{subject} +clear.*{subject} +ALARM.*{subject} +clear", demo.output, re.S
        )
    [report] = re.findall(r"report: file://(\S+)", demo.output)
    assert "SYNTHETIC DATA" in Path(unquote(report)).read_text()
    assert not default_profile_path().exists()
