import threading
from unittest import mock

import numpy as np
import pytest

pytest.importorskip("rclpy")

from sensor_msgs.msg import Image
from support.fleet import strange_picture
from support.ros_graph import until

from ood_monitor import Monitor
from ood_monitor.errors import InvalidFrameError
from ood_monitor.recordings.encoding import make_header
from ood_monitor.ros import overlay as module
from ood_monitor.sensors.frames import Picture
from ood_monitor.sensors.messages import decode_message

HEADER = make_header(7_000_000_123, "front")


@pytest.fixture
def overlay(probe, small_fleet):
    overlay = module.Overlay(probe.node, small_fleet.profile, "camera")
    yield overlay
    overlay.close()


@pytest.fixture
def reading(small_fleet):
    return Monitor.load(small_fleet.profile).read(lambda: Picture(strange_picture()))


def listen(probe):
    images = []
    probe.node.create_subscription(Image, "/ood_monitor/camera/overlay", images.append, 10)
    return images


def test_a_listener_gets_the_tinted_picture_under_its_own_header(probe, overlay, reading):
    images = listen(probe)
    overlay.offer(InvalidFrameError("blank", ""), HEADER)
    image, *_ = until(lambda: overlay.offer(reading, HEADER) or images)
    assert (image.header.stamp.sec, image.header.stamp.nanosec) == (7, 123)
    assert image.header.frame_id == "front"
    shift = decode_message(image).pixels.astype(int) - reading.frame.pixels
    assert shift[..., 0].mean() > 20 > -20 > shift[..., 2].mean()


def test_nothing_is_drawn_for_nobody_and_a_slow_drawing_holds_nothing_up(probe, overlay, reading):
    release = threading.Event()

    def slow(*_):
        release.wait()
        return np.zeros((2, 2))

    with mock.patch.object(module, "heat_map", side_effect=slow) as heat_map:
        overlay.offer(reading, make_header(1, "unheard"))
        images = listen(probe)
        until(lambda: overlay.offer(reading, HEADER) or heat_map.called)
        for _ in range(5):
            overlay.offer(reading, HEADER)
        release.set()
        assert until(lambda: images)[0].header.frame_id == "front"
        assert heat_map.call_count == 1


def test_a_drawing_that_fails_costs_only_that_frame(probe, overlay, reading):
    images = listen(probe)
    with mock.patch.object(module, "with_heat", side_effect=MemoryError) as broken:
        until(lambda: overlay.offer(reading, HEADER) or broken.called)
    assert until(lambda: overlay.offer(reading, HEADER) or images)
