"""The sweeps of a recording, each with its boxes in its own frame."""

import heapq
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

from ood_monitor.errors import InvalidFrameError
from ood_monitor.recordings.bag_recording import BagRecording, deserialize_sensor
from ood_monitor.recordings.bags.storage import Channel, RawMessage
from ood_monitor.recordings.box_encoding import encode_boxes
from ood_monitor.recordings.box_types import deserialize
from ood_monitor.recordings.folder_recording import FolderRecording
from ood_monitor.recordings.kitti_labels import LABELS_TOPIC, has_kitti_labels, read_kitti_boxes
from ood_monitor.recordings.recording import Recording, Sample
from ood_monitor.sensors.box_matching import KEEP_NS, WAIT_NS, BoxMatcher, Match
from ood_monitor.sensors.boxes import BOX_TYPES, MARKER_ARRAY, PROPOSALS, Boxes, decode_boxes
from ood_monitor.sensors.frames import Frame
from ood_monitor.sensors.messages import POINT_CLOUD
from ood_monitor.sensors.transforms import TF_STATIC_TOPIC, TF_TOPIC, TransformBuffer

_OWN_TOPICS = "/ood_monitor/"
"""A recording may hold the monitor's own markers."""


class NumberedSweep(NamedTuple):
    number: int
    """Among the messages of its topic."""
    sample: Sample

    def decode(self) -> Frame:
        return self.sample.decode()


def box_sources(recording: Recording) -> dict[str, str]:
    """The topics that may hold boxes, with their types. KITTI's labels stand for one."""
    if isinstance(recording, FolderRecording):
        lidars = [name for name, topic in recording.topics.items() if topic.kind == "lidar"]
        labelled = any(has_kitti_labels(file) for t in lidars for file in recording.files(t))
        return {LABELS_TOPIC: MARKER_ARRAY} if labelled else {}
    topics = [each for each in recording.topics.values() if not each.name.startswith(_OWN_TOPICS)]
    return {
        each.name: each.msgtype for each in topics if each.msgtype in BOX_TYPES and each.messages
    }


def matched_boxes(
    recording: Recording, sweep_topic: str, source: str, period_s: float, sweeps: int | None = None
) -> Iterator[Match[NumberedSweep]]:
    """From one of `box_sources`, or PROPOSALS. `sweeps` ends it after so many."""
    samples = islice(recording.samples([sweep_topic]), sweeps)
    numbered = (NumberedSweep(*each) for each in enumerate(samples))
    if source == PROPOSALS:
        yield from (Match(sweep.sample.stamp_ns, None, sweep) for sweep in numbered)
    elif isinstance(recording, BagRecording):
        yield from _from_bag(recording, numbered, source, period_s)
    elif isinstance(recording, FolderRecording):
        for sweep, file in zip(numbered, recording.files(sweep_topic), strict=False):
            try:
                yield Match(sweep.sample.stamp_ns, read_kitti_boxes(file), sweep)
            except InvalidFrameError as error:
                yield Match(sweep.sample.stamp_ns, error, sweep)


def label_messages(recording: Recording) -> Iterator[RawMessage]:
    """A folder's KITTI labels, as a bag would hold them. Damaged ones are added to its notes."""
    if not isinstance(recording, FolderRecording) or not box_sources(recording):
        return
    topic = next(name for name, each in recording.topics.items() if each.kind == "lidar")
    channel = Channel(LABELS_TOPIC, MARKER_ARRAY, "cdr")
    for sample, file in zip(recording.samples([topic]), recording.files(topic), strict=True):
        try:
            frame_id = deserialize_sensor(sample.serialize(), POINT_CLOUD).header.frame_id
            boxes = replace(read_kitti_boxes(file), frame_id=frame_id, stamp_ns=sample.stamp_ns)
            yield RawMessage(channel, sample.received_ns, encode_boxes(boxes))
        except InvalidFrameError as error:
            if str(error) not in recording.notes:
                recording.notes.append(str(error))


def _from_bag(
    recording: BagRecording, sweeps: Iterator[NumberedSweep], source: str, period_s: float
) -> Iterator[Match[NumberedSweep]]:
    transforms = TransformBuffer()
    matcher = BoxMatcher[NumberedSweep](period_s, transforms)
    # A recorder may get the latched transforms after the first sweeps, which they hold for too.
    for raw in recording.bag.messages([TF_STATIC_TOPIC]):
        _add_transforms(transforms, raw)
    others = recording.bag.messages([source, TF_TOPIC, TF_STATIC_TOPIC])
    last_sweep_ns: list[int] = []

    def arriving_sweeps() -> Iterator[tuple[int, NumberedSweep | RawMessage]]:
        received_ns = 0
        for sweep in sweeps:
            yield (received_ns := sweep.sample.received_ns), sweep
        last_sweep_ns.append(received_ns)

    now_ns = 0
    for now_ns, item in heapq.merge(
        arriving_sweeps(), ((raw.received_ns, raw) for raw in others), key=itemgetter(0)
    ):
        if last_sweep_ns and now_ns > last_sweep_ns[0] + KEEP_NS:
            break
        if isinstance(item, NumberedSweep):
            with suppress(InvalidFrameError):  # Its boxes are then reported as without a sweep.
                header = deserialize_sensor(item.sample.serialize(), POINT_CLOUD).header
                matcher.add_sweep(item, header.frame_id, item.sample.stamp_ns, now_ns)
        elif item.channel.topic == source:
            matcher.add_boxes(read_boxes(item), now_ns)
        else:
            _add_transforms(transforms, item)
        yield from matcher.ready(now_ns)
    yield from matcher.ready(now_ns + WAIT_NS)


def read_boxes(raw: RawMessage) -> Boxes | InvalidFrameError:
    try:
        return decode_boxes(deserialize(raw), raw.channel.msgtype)
    except InvalidFrameError as error:
        return error


def _add_transforms(transforms: TransformBuffer, raw: RawMessage) -> None:
    with suppress(InvalidFrameError, AttributeError):  # What is then missing is reported by name.
        transforms.add(deserialize(raw), is_static=raw.channel.topic == TF_STATIC_TOPIC)
