"""Publishes a recording's cameras, LiDARs and boxes, and nothing else that it holds."""

import heapq
import os
import time
from collections.abc import Iterator
from importlib.util import find_spec
from operator import itemgetter

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.duration import Duration
from rclpy.exceptions import InvalidTopicNameException
from rclpy.executors import Executor
from rclpy.node import Node

from ood_monitor.errors import ConfigError
from ood_monitor.recordings.bag_recording import BagRecording
from ood_monitor.recordings.bags.serialization import to_cdr_or_unchanged
from ood_monitor.recordings.boxes import box_sources, label_messages
from ood_monitor.recordings.recording import Recording
from ood_monitor.recordings.rig import TRANSPORT_SUFFIX
from ood_monitor.ros import interface
from ood_monitor.ros.description import NAMESPACE
from ood_monitor.ros.health import NOT_CALIBRATED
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
        prefix = interface.as_prefix(prefix)
        try:
            self._outlets = {
                name: self.create_publisher(
                    interface.message_class(topic.msgtype),
                    f"{prefix}/{name.lstrip('/')}",
                    interface.frame_qos(reliable=reliable),
                )
                for name, topic in recording.topics.items()
                if topic.kind
            }
            self._extras = {
                name: self.create_publisher(
                    interface.message_class(msgtype),
                    f"{prefix}/{name.lstrip('/')}",
                    interface.TF_QOS.get(name, interface.frame_qos(reliable=reliable)),
                )
                for name, msgtype in _boxes_and_transforms(recording).items()
            }
        except InvalidTopicNameException as error:
            raise ConfigError(str(error)) from None
        self._monitored: set[str] | None = None
        self._waiting_since_s = 0.0
        alarm = f"{prefix or NAMESPACE}/{interface.ALARM}"
        self.create_subscription(DiagnosticArray, alarm, self._on_alarm, interface.LATCHED)

    @property
    def topics(self) -> list[str]:
        return [outlet.topic_name for outlet in (self._outlets | self._extras).values()]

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
        outlets = self._outlets | self._extras
        for time_ns, topic, serialized in self._messages(loop=loop):
            due_s = timeline.place(topic if topic in self._outlets else None, time_ns) / rate
            # After a delay, go on from here: a burst would overload the subscribers.
            origin_s = max(origin_s, time.monotonic() - due_s - MAX_CATCH_UP_S)
            if self._stop.wait(origin_s + due_s - time.monotonic()):
                return published
            outlets[topic].publish(serialized)
            published += 1
        for outlet in outlets.values():
            outlet.wait_for_all_acked(Duration(seconds=ACKNOWLEDGE_S))
        self._stop.wait(LAST_FRAME_S)
        return published

    def _messages(self, *, loop: bool) -> Iterator[tuple[int, str, bytes]]:
        recording = self._recording
        while True:
            empty = True
            frames = (
                (sample.received_ns or sample.stamp_ns, sample.topic, bytes(sample.serialize()))
                for sample in recording.samples(self._outlets)
            )
            raws = (
                recording.bag.messages(self._extras)
                if isinstance(recording, BagRecording)
                else label_messages(recording)
            )
            extras = (
                (raw.received_ns, raw.channel.topic, to_cdr_or_unchanged(raw)) for raw in raws
            )
            for message in heapq.merge(frames, extras, key=itemgetter(0)):
                empty = False
                yield message
            if empty or not loop:
                return

    def _on_alarm(self, message: DiagnosticArray) -> None:
        sensors = [interface.values_of(status) for status in message.status[1:]]
        sensors = [sensor for sensor in sensors if sensor.get("cause") != NOT_CALIBRATED]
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


def _boxes_and_transforms(recording: Recording) -> dict[str, str]:
    """Those that can be published, with their types. The others are added to the notes."""
    boxes = box_sources(recording)
    if not boxes or not isinstance(recording, BagRecording):
        return boxes
    # A ROS 1 marker has fewer fields than the ROS 2 one that subscribers would take it for.
    native = {channel.topic for channel in recording.bag.counts if channel.encoding == "cdr"}
    playable = {}
    for name in filter(recording.topics.__contains__, (*boxes, *interface.TF_QOS)):
        msgtype = recording.topics[name].msgtype
        if name in native and find_spec(msgtype.partition("/")[0]):
            playable[name] = msgtype
        else:
            recording.notes.append(f"{name} is not played: its form of {msgtype} is not installed.")
    return playable
