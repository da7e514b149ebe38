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

# A publisher may know of a subscriber before the subscriber knows of it.
SETTLE_S = 0.5
MAX_CATCH_UP_S = 0.1
ACKNOWLEDGE_S = 5


class Player(Node):
    def __init__(self, recording: Recording, stop: Stop, *, prefix: str, reliable: bool) -> None:
        super().__init__(f"ood_monitor_player_{os.getpid()}", start_parameter_services=False)
        self._recording, self._stop = recording, stop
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
        alarm = f"{prefix or NAMESPACE}/{interface.ALARM}"
        self.create_subscription(DiagnosticArray, alarm, self._on_alarm, interface.LATCHED)

    @property
    def topics(self) -> list[str]:
        return [outlet.topic_name for outlet in self._outlets.values()]

    def wait_for_subscribers(self, executor: Executor, timeout_s: float) -> list[str]:
        """Wait for one on each topic, or on each that the monitors want. Returns those without."""
        deadline = time.monotonic() + timeout_s
        while self._unheard() and time.monotonic() < deadline and not self._stop.requested:
            executor.spin_once(timeout_sec=interface.TICK_S)
        if timeout_s:
            self._stop.wait(SETTLE_S)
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
        self._stop.wait(SETTLE_S)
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
        topics = [interface.values_of(status).get("topic", "") for status in message.status[1:]]
        if topics and all(topics):
            self._monitored = {topic.removesuffix(TRANSPORT_SUFFIX) for topic in topics}

    def _unheard(self) -> list[str]:
        """A camera that is recorded both raw and compressed needs a subscriber on one of them."""
        streams: dict[str, int] = {}
        for outlet in self._outlets.values():
            stream = outlet.topic_name.removesuffix(TRANSPORT_SUFFIX)
            streams[stream] = streams.get(stream, 0) + outlet.get_subscription_count()
        wanted = streams if self._monitored is None else self._monitored
        return [stream for stream, heard in streams.items() if stream in wanted and not heard]
