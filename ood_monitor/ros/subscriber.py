"""A subscription that follows whatever publishes a sensor's topic.

A reliable subscriber hears nothing from a best-effort driver, and a best-effort one loses large
frames that a reliable driver would have resent. So this one matches the publishers in the graph,
and waits with one of each while there are none, so as not to miss a first frame.
"""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy
from rclpy.subscription import Subscription
from rclpy.topic_endpoint_info import TopicEndpointInfo

from ood_monitor.recordings.rig import TRANSPORT_SUFFIX
from ood_monitor.ros.backlog import MAX_FRAMES, Arrival
from ood_monitor.ros.health import Condition
from ood_monitor.ros.interface import frame_qos, message_class
from ood_monitor.sensors.boxes import BOX_TYPES
from ood_monitor.sensors.messages import COMPRESSED_IMAGE, IMAGE, POINT_CLOUD, SENSOR_TYPES

try:
    from rclpy.event_handler import SubscriptionEventCallbacks
except ImportError:  # Humble
    from rclpy.qos_event import SubscriptionEventCallbacks

SIGNATURE_BYTES = 256
LINGER_S = 0.2
_KINDS: dict[str, str] = {**SENSOR_TYPES, **dict.fromkeys(BOX_TYPES, "box")}


@dataclass(frozen=True)
class Feed:
    topic: str
    msgtype: str
    reliable: bool


class SensorSubscriber:
    def __init__(
        self,
        node: Node,
        kind: str,
        topic: str,
        deliver: Callable[[Arrival], None],
        expected_type: str = "",
    ) -> None:
        """`kind` is `camera`, `lidar` or `box`. Only the last needs an `expected_type`."""
        self._node = node
        self._kind = kind
        self._deliver = deliver
        compressed = topic.endswith(TRANSPORT_SUFFIX)
        sibling = topic.removesuffix(TRANSPORT_SUFFIX) if compressed else topic + TRANSPORT_SUFFIX
        self._topics = (topic, sibling) if kind == "camera" else (topic,)
        self._msgtype = expected_type or (
            POINT_CLOUD if kind == "lidar" else COMPRESSED_IMAGE if compressed else IMAGE
        )
        self._standby_type = self._msgtype
        self._subscriptions: dict[Feed, Subscription] = {}
        self._unpaired: deque[tuple[bytes, Feed]] = deque(maxlen=MAX_FRAMES)
        self._heard_s: float | None = None
        self.topic = topic
        """The topic in use, which may be the sibling of the one asked for."""

    def follow(self) -> None:
        """Bring the subscriptions in line with the graph. Call it often."""
        wanted = self._wanted_feeds()
        self._unsubscribe([feed for feed in self._subscriptions if feed not in wanted])
        for feed in wanted:
            if feed not in self._subscriptions:
                self._subscribe(feed)

    def close(self) -> None:
        self._unsubscribe(list(self._subscriptions))

    def explain_silence(self) -> Condition:
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        usable = [publisher for publisher in publishers if self._is_usable(publisher)]
        if not publishers:
            return Condition(
                "stale", "no_publisher", f"Nothing publishes {self.topic}.{self._hint()}"
            )
        if not usable:
            needed = " or ".join(name for name, kind in _KINDS.items() if kind == self._kind)
            detail = f"{self.topic} carries {publishers[0].topic_type}, not {needed}."
            return Condition("stale", "wrong_type", detail)
        if self._heard_s is None and not any(map(_is_reliable, usable)):
            detail = (
                f"No frame has come from the best-effort publisher of {self.topic}. If it is "
                "sending, large frames are lost on the way: make it reliable, start it with "
                "fastdds_large_messages.xml, or raise net.core.rmem_max."
            )
            return Condition("stale", "qos", detail)
        detail = f"The publisher of {self.topic} sends nothing: it is idle, stuck or was killed."
        return Condition("stale", "publisher_silent", detail)

    def _wanted_feeds(self) -> list[Feed]:
        for topic in self._topics:
            usable = list(filter(self._is_usable, self._node.get_publishers_info_by_topic(topic)))
            if usable:
                # A process can hold a topic under one type only, so stay with one while it lasts.
                if all(publisher.topic_type != self._msgtype for publisher in usable):
                    self._msgtype = usable[0].topic_type
                offers = {_is_reliable(p) for p in usable if p.topic_type == self._msgtype}
                return [Feed(topic, self._msgtype, reliable) for reliable in offers]
        if self._heard_s is not None and time.monotonic() - self._heard_s < LINGER_S:
            return list(self._subscriptions)  # A departed publisher's last frames may be queued.
        return [Feed(self._topics[0], self._standby_type, reliable) for reliable in (True, False)]

    def _subscribe(self, feed: Feed) -> None:
        self._subscriptions[feed] = self._node.create_subscription(
            message_class(feed.msgtype),
            feed.topic,
            partial(self._on_message, feed),
            frame_qos(reliable=feed.reliable),
            # The default would warn of the mismatch that half of a waiting pair must have.
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
            raw=True,  # Frames that are dropped are then never deserialized.
        )
        self.topic = feed.topic
        self._heard_s = None
        self._unpaired.clear()

    def _unsubscribe(self, feeds: list[Feed]) -> None:
        for feed in feeds:
            self._node.destroy_subscription(self._subscriptions.pop(feed))

    def _on_message(self, feed: Feed, serialized: bytes) -> None:
        if not feed.reliable and len(self._subscriptions) > 1:
            publishers = self._node.get_publishers_info_by_topic(feed.topic)
            if publishers and all(map(_is_reliable, publishers)):
                return  # The reliable copy is coming, and in order.
        self._heard_s = time.monotonic()
        if not self._is_second_copy(feed, serialized):
            self._deliver(Arrival(serialized, feed.msgtype, self._heard_s))

    def _is_second_copy(self, feed: Feed, serialized: bytes) -> bool:
        """Copies pair off across the two feeds, so a frame that the driver repeats still counts."""
        signature = serialized[:SIGNATURE_BYTES] + serialized[-SIGNATURE_BYTES:]
        twin = (signature, Feed(feed.topic, feed.msgtype, not feed.reliable))
        if twin in self._unpaired:
            self._unpaired.remove(twin)
            return True
        self._unpaired.append((signature, feed))
        return False

    def _is_usable(self, publisher: TopicEndpointInfo) -> bool:
        return _KINDS.get(publisher.topic_type) == self._kind

    def _hint(self) -> str:
        own = {publisher.topic_name for publisher in self._node.publishers}
        others = [
            topic
            for topic, types in self._node.get_topic_names_and_types()
            if topic not in own
            and self._kind in map(_KINDS.get, types)
            and self._node.count_publishers(topic)
        ]
        return f" Published {self._kind} topics: {', '.join(sorted(others))}." if others else ""


def _is_reliable(publisher: TopicEndpointInfo) -> bool:
    return bool(publisher.qos_profile.reliability == ReliabilityPolicy.RELIABLE)
