"""Failures of the model, which take a monitor in this process to bring about."""

import threading
from contextlib import contextmanager

import pytest

pytest.importorskip("rclpy")

from support.ros_graph import until
from support.ros_street import Driver, street

from ood_monitor.errors import ModelError
from ood_monitor.monitor.monitor import Monitor
from ood_monitor.ros import channel
from ood_monitor.ros.monitor_node import MonitorNode
from ood_monitor.ros.session import session


@contextmanager
def lidar_monitor(profile):
    closing = threading.Event()
    arguments = ["--ros-args", "-p", f"profile:={profile}"]
    with session(lambda: MonitorNode("lidar"), arguments) as (_, executor):

        def spin():
            while not closing.is_set():
                executor.spin_once()

        thread = threading.Thread(target=spin)
        thread.start()
        try:
            yield
        finally:
            closing.set()
            thread.join()


def test_it_recovers_from_a_model_that_fails_to_load_or_hangs(monkeypatch, probe, rig_profile):
    def says(**wanted):
        until(lambda: wanted.items() <= probe.diagnostics["lidar"].items())

    def fail(*_, **__):
        raise ModelError("The weights are gone.")

    released, check = threading.Event(), Monitor.judge
    monkeypatch.setattr(channel, "LOAD_RETRY_S", 0.1)
    monkeypatch.setattr(Monitor, "judge", lambda *given: released.wait() and check(*given))
    with pytest.MonkeyPatch.context() as broken:
        broken.setattr(Monitor, "load", fail)
        with lidar_monitor(rig_profile):
            says(cause="load_failed", alarm="true", message="unmonitored: The weights are gone.")
            broken.undo()
            released.set()
            with Driver(probe, "/lidar/points", street()["lidar"]):
                says(alarm="false")
                released.clear()
                says(cause="stalled", alarm="true")
                released.set()
                says(alarm="false")
