"""ROS 1 bags."""

import io
from collections import Counter
from collections.abc import Collection, Generator, Iterator
from pathlib import Path
from typing import IO, BinaryIO, cast

import yaml
from rosbags.interfaces import Connection, ConnectionExtRosbag1
from rosbags.rosbag1.reader import Header, Reader, RecordType, normalize
from rosbags.typesys.msg import normalize_msgtype

from ood_monitor.recordings.bags.storage import (
    Channel,
    Contents,
    RawMessage,
    decompressing,
    read_exactly,
)

_MAGIC = b"#ROSBAG V2.0\n"
_UNSET = {"sec": 0, "nsec": 0}
_LATCHED_QOS = yaml.safe_dump(
    [
        {
            "history": "keep_last",
            "depth": 1,
            "reliability": "reliable",
            "durability": "transient_local",
            "deadline": _UNSET,
            "lifespan": _UNSET,
            "liveliness": "automatic",
            "liveliness_lease_duration": _UNSET,
            "avoid_ros_namespace_conventions": False,
        }
    ]
)


def read_index(path: Path) -> Contents:
    counts: Counter[Channel] = Counter()
    with Reader(path) as reader:
        for connection in reader.connections:
            counts[_indexed_channel(connection)] += connection.msgcount
    return Contents(counts)


def read_indexed(path: Path, topics: Collection[str]) -> Iterator[RawMessage]:
    with Reader(path) as reader:
        wanted = [connection for connection in reader.connections if connection.topic in topics]
        channels = {connection.id: _indexed_channel(connection) for connection in wanted}
        for connection, received_ns, data in reader.messages(wanted):
            yield RawMessage(channels[connection.id], received_ns, data)


def scan(path: Path) -> Generator[RawMessage, None, None]:
    """The library refuses a bag without its index."""
    channels: dict[int, Channel] = {}
    with path.open("rb") as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise ValueError("it is no ROS 1 bag of version 2.0")
        for header, body in _records(file):
            if header.get_uint8("op") == RecordType.CONNECTION:
                channels[header.get_uint32("conn")] = _scanned_channel(header, body)
            elif header.get_uint8("op") == RecordType.MSGDATA:
                yield RawMessage(channels[header.get_uint32("conn")], header.get_time("time"), body)
    raise EOFError("the bag has no index")


def _records(stream: IO[bytes]) -> Iterator[tuple[Header, bytes]]:
    """Every whole record, with each chunk replaced by the records inside it."""
    while cast("io.BufferedReader", stream).peek(1):
        header = Header.read(cast("BinaryIO", stream))
        size = int.from_bytes(read_exactly(stream, 4), "little")
        if header.get_uint8("op") != RecordType.CHUNK:
            yield header, read_exactly(stream, size)
        # The records of an uncompressed chunk simply follow.
        elif (compression := header.get_string("compression")) != "none":
            # The recorder fills in a chunk's size only when it closes the chunk.
            chunk = io.BytesIO(stream.read(size)) if size else stream
            yield from _records(decompressing(chunk, compression))


def _indexed_channel(connection: Connection) -> Channel:
    is_latched = cast("ConnectionExtRosbag1", connection.ext).latching
    qos = _LATCHED_QOS if is_latched else ""
    return Channel(connection.topic, connection.msgtype, "ros1", connection.msgdef.data, qos)


def _scanned_channel(header: Header, body: bytes) -> Channel:
    details = Header.read(io.BytesIO(len(body).to_bytes(4, "little") + body))
    return Channel(
        normalize(header.get_string("topic")),
        normalize_msgtype(details.get_string("type")),
        "ros1",
        details.get_string("message_definition"),
        _LATCHED_QOS if details.get("latching") == b"1" else "",
    )
