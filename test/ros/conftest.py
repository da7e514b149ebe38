import os
from contextlib import ExitStack
from unittest import mock

import pytest
from support.ros_street import write_profile

from ood_monitor.ros import transport


@pytest.fixture(autouse=True)
def _private_graph(tmp_path):
    with mock.patch.dict(os.environ, ROS_LOG_DIR=str(tmp_path), XDG_DATA_HOME=str(tmp_path)):
        transport.isolate()
        yield


@pytest.fixture
def start(tmp_path):
    """Starts a command, and ends it after the test."""
    from support.ros_graph import Program

    with ExitStack() as cleanup:

        def start(*command):
            program = Program(command, tmp_path / f"{len(list(tmp_path.glob('*.out')))}.out")
            cleanup.callback(program.close)
            return program

        yield start


@pytest.fixture
def probe():
    from support.ros_graph import Probe

    with Probe() as probe:
        yield probe


@pytest.fixture(scope="session")
def rig_profile(tmp_path_factory):
    topics = {"/camera/image_raw": "camera", "/lidar/points": "lidar"}
    return write_profile(tmp_path_factory.mktemp("rig"), topics)
