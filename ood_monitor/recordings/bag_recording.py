"""The sensor topics of a bag."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import cast

from ood_monitor.errors import InvalidFrameError
from ood_monitor.recordings.bags.bag import Bag
from ood_monitor.recordings.bags.serialization import standard_types, to_cdr, to_cdr_or_unchanged
from ood_monitor.recordings.bags.storage import Channel, RawMessage
from ood_monitor.recordings.recording import Sample, Topic
from ood_monitor.recordings.samples import check_sensor_topics, payload_fingerprint
from ood_monitor.sensors.boxes import BOX_TYPES
from ood_monitor.sensors.frames import Frame
from ood_monitor.sensors.images import refuse_depth
from ood_monitor.sensors.messages import SENSOR_TYPES, decode_message, stamp_ns
from ood_monitor.sensors.protocols import CompressedImage, Image, SensorMessage

HAS_STAMPS_KEY = "ood_monitor.has_stamps"
HAS_TOPIC_NAMES_KEY = "ood_monitor.has_topic_names"
IS_STILLS_KEY = "ood_monitor.is_stills"
_OWN_OVERLAY = re.compile(r"/ood_monitor/.+/overlay")
_PACKET_HINTS = ("packet", "velodynescan", "pandarscan", "livox")


class BagRecording:
    """A ROS 1 or ROS 2 bag. `bag` gives the raw messages of every topic."""

    def __init__(self, path: Path, bag: Bag) -> None:
        self.path = path
        self.bag = bag
        self.notes = bag.notes
        self.has_stamps = bag.custom_data.get(HAS_STAMPS_KEY) != str(False)
        self.has_topic_names = bag.custom_data.get(HAS_TOPIC_NAMES_KEY) != str(False)
        self.is_stills = bag.custom_data.get(IS_STILLS_KEY) == str(True)
        channels: dict[str, list[Channel]] = defaultdict(list)
        for channel, _ in bag.counts.most_common():
            channels[channel.topic].append(channel)
        self.topics = {name: self._topic(channels[name]) for name in sorted(channels)}

    def samples(self, topics: Collection[str]) -> Iterator[Sample]:
        check_sensor_topics(self, topics)
        clock_offsets: dict[str, int] = defaultdict(int)
        for raw in self.bag.messages(topics):
            topic = raw.channel.topic
            try:
                sample = _sample(raw)
                clock_offsets[topic] = sample.stamp_ns - sample.received_ns
            except InvalidFrameError as error:
                # Stay on the sensor's own clock, so that damage does not look like a jump in time.
                sample = _unreadable_sample(raw, raw.received_ns + clock_offsets[topic], error)
            yield sample

    def _topic(self, channels: list[Channel]) -> Topic:
        main = channels[0]
        count = sum(self.bag.counts[channel] for channel in channels)
        unusable = self._why_unusable(main, count)
        kind = None if unusable else SENSOR_TYPES[main.msgtype]
        return Topic(main.topic, main.msgtype, count, kind, unusable)

    def _why_unusable(self, channel: Channel, count: int) -> str:
        if channel.msgtype in BOX_TYPES:
            return "No sensor, but calibration looks here for the boxes of a LiDAR's objects."
        if channel.msgtype not in SENSOR_TYPES:
            if any(hint in channel.msgtype.lower() for hint in _PACKET_HINTS):
                return "Raw LiDAR packets. Replay them through the driver, and record its cloud."
            return "Not an image or a point cloud."
        if _OWN_OVERLAY.fullmatch(channel.topic):
            return "The monitor's own heat map."
        if channel.encoding not in ("cdr", "ros1"):
            return f"Serialised as {channel.encoding!r}, not as a ROS message."
        if count == 0:
            return "No message was recorded."
        return self._why_depth(channel.topic) if SENSOR_TYPES[channel.msgtype] == "camera" else ""

    def _why_depth(self, topic: str) -> str:
        """Only a message tells depth from colour, so look at the first that can be read."""
        for raw in self.bag.messages([topic]):
            with suppress(InvalidFrameError):
                return _depth_refusal(deserialize_sensor(to_cdr(raw), raw.channel.msgtype))
        return ""


def _depth_refusal(message: SensorMessage) -> str:
    try:
        if isinstance(message, Image):
            refuse_depth(message.encoding)
        elif isinstance(message, CompressedImage):
            refuse_depth(message.format)
    except InvalidFrameError as error:
        return str(error)
    return ""


def deserialize_sensor(cdr: bytes, msgtype: str) -> SensorMessage:
    if msgtype not in SENSOR_TYPES:
        raise InvalidFrameError("unsupported", f"A {msgtype} came on a sensor's topic.")
    try:
        return cast("SensorMessage", standard_types().deserialize_cdr(memoryview(cdr), msgtype))
    except Exception as error:
        raise InvalidFrameError("malformed", f"The message cannot be read: {error}") from error


def _sample(raw: RawMessage) -> Sample:
    cdr = to_cdr(raw)
    message = deserialize_sensor(cdr, raw.channel.msgtype)
    return Sample(
        raw.channel.topic,
        stamp_ns(message),
        raw.received_ns,
        decode=lambda: decode_message(message),
        fingerprint=lambda: payload_fingerprint(message.data),
        serialize=lambda: cdr,
    )


def _unreadable_sample(raw: RawMessage, stamp: int, error: InvalidFrameError) -> Sample:
    cause, detail = error.cause, str(error)
    data = to_cdr_or_unchanged(raw)

    def decode() -> Frame:
        raise InvalidFrameError(cause, detail)

    return Sample(
        raw.channel.topic,
        stamp,
        raw.received_ns,
        decode,
        fingerprint=lambda: payload_fingerprint(data),
        serialize=lambda: data,
    )
