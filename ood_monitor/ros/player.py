"""Publishes a recording's camera and LiDAR topics, and nothing else that it holds."""

import os
import time
from collections.abc import Iterator

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.duration import Duration
from rclpy.exceptions import InvalidTopicNameException
from rclpy.executors import Executor
from rclpy.node import Node

from ood_monitor.errors import ConfigError
from ood_monitor.recordings.recording import Recording, Sample
from ood_monitor.recordings.rig import TRANSPORT_SUFFIX
from ood_monitor.ros import interface
from ood_monitor.ros.description import NAMESPACE
from ood_monitor.ros.pacing import Timeline
from ood_monitor.ros.stopping import Stop

# A publisher may know of a subscriber before the subscriber knows of it. Only a reliable one
# sends again what was missed meanwhile.
SETTLE_S = {True: 0.3, False: 2.0}
LAST_FRAME_S = 0.2
MAX_CATCH_UP_S = 0.1
ACKNOWLEDGE_S = 5


class Player(Node):
    def __init__(self, recording: Recording, stop: Stop, *, prefix: str, reliable: bool) -> None:
        super().__init__(f"ood_monitor_player_{os.getpid()}", start_parameter_services=False)
        self._recording, self._stop = recording, stop
        self._settle_s = SETTLE_S[reliable]
        prefix = f"/{prefix.strip('/')}".rstrip("/")
        try:
            self._outlets = {
                name: self.create_publisher(
                    interface.MESSAGE_CLASSES[topic.msgtype],
                    f"{prefix}/{name.lstrip('/')}",
                    interface.frame_qos(reliable=reliable),
                )
                for name, topic in recording.topics.items()
                if topic.kind
            }
        except InvalidTopicNameException as error:
            raise ConfigError(str(error)) from None
        self._monitored: set[str] | None = None
        self._waiting_since_s = 0.0
        alarm = f"{prefix or NAMESPACE}/{interface.ALARM}"
        self.create_subscription(DiagnosticArray, alarm, self._on_alarm, interface.LATCHED)

    @property
    def topics(self) -> list[str]:
        return [outlet.topic_name for outlet in self._outlets.values()]

    def wait_for_subscribers(self, executor: Executor, timeout_s: float) -> list[str]:
        """Wait for one on each topic, or on each that the monitors want. Returns those without."""
        self._waiting_since_s = time.monotonic()
        while time.monotonic() - self._waiting_since_s < timeout_s and not self._stop.requested:
            if not any(self._monitored is None or t in self._monitored for t in self._unheard()):
                self._stop.wait(self._settle_s)
                break
            executor.spin_once(timeout_sec=interface.TICK_S)
        return self._unheard()

    def play(self, *, rate: float, loop: bool) -> int:
        """Returns the number of messages published."""
        timeline, origin_s, published = Timeline(), time.monotonic(), 0
        for sample in self._samples(loop=loop):
            serialized = bytes(sample.serialize())
            due_s = timeline.place(sample.topic, sample.received_ns or sample.stamp_ns) / rate
            # After a delay, go on from here: a burst would overload the subscribers.
            origin_s = max(origin_s, time.monotonic() - due_s - MAX_CATCH_UP_S)
            if self._stop.wait(origin_s + due_s - time.monotonic()):
                return published
            self._outlets[sample.topic].publish(serialized)
            published += 1
        for outlet in self._outlets.values():
            outlet.wait_for_all_acked(Duration(seconds=ACKNOWLEDGE_S))
        self._stop.wait(LAST_FRAME_S)
        return published

    def _samples(self, *, loop: bool) -> Iterator[Sample]:
        while True:
            empty = True
            for sample in self._recording.samples(self._outlets):
                empty = False
                yield sample
            if empty or not loop:
                return

    def _on_alarm(self, message: DiagnosticArray) -> None:
        sensors = [interface.values_of(status) for status in message.status[1:]]
        if sensors and all("topic" in sensor for sensor in sensors):
            self._monitored = {each["topic"].removesuffix(TRANSPORT_SUFFIX) for each in sensors}
        if any(sensor.get("cause") == "loading" for sensor in sensors):
            self._waiting_since_s = time.monotonic()  # It will subscribe, however long it takes.

    def _unheard(self) -> list[str]:
        """A camera that is recorded both raw and compressed needs a subscriber on one of them."""
        streams: dict[str, int] = {}
        for outlet in self._outlets.values():
            stream = outlet.topic_name.removesuffix(TRANSPORT_SUFFIX)
            streams[stream] = streams.get(stream, 0) + outlet.get_subscription_count()
        return [stream for stream, subscribers in streams.items() if not subscribers]
