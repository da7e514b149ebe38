"""MCAP files, of the `ros2` or the `ros1` profile."""

import io
import struct
from collections import Counter
from collections.abc import Collection, Generator, Iterator
from pathlib import Path
from typing import IO

import yaml
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.stream_reader import read_magic
from rosbags.typesys.msg import normalize_msgtype

from ood_monitor.recordings.bags.storage import (
    Channel,
    Contents,
    RawMessage,
    decompressing,
    read_exactly,
)

_RECORD_HEAD = struct.Struct("<BQ")
_CHUNK_HEAD = struct.Struct("<28xI")
_CHUNK_DATA_LENGTH_BYTES = 8


def read_index(path: Path) -> Contents | None:
    with path.open("rb") as file:
        reader = SeekingReader(file)
        summary = reader.get_summary()
        if not (summary and summary.statistics and summary.chunk_indexes):
            return None
        counts: Counter[Channel] = Counter()
        for key, channel in summary.channels.items():
            schema = summary.schemas[channel.schema_id] if channel.schema_id else None
            count = summary.statistics.channel_message_counts.get(key, 0)
            counts[_channel(channel, schema)] += count
        if counts.total() != summary.statistics.message_count:
            return None
        return Contents(counts, custom_data=_custom_data(reader))


def read_indexed(path: Path, topics: Collection[str]) -> Iterator[RawMessage]:
    channels: dict[int, Channel] = {}
    with path.open("rb") as file:
        reader = SeekingReader(file, validate_crcs=True)
        for schema, channel, message in reader.iter_messages(topics):
            if channel.id not in channels:
                channels[channel.id] = _channel(channel, schema)
            yield RawMessage(channels[channel.id], message.log_time, message.data)


def scan(path: Path) -> Generator[RawMessage, None, None]:
    """The library's own scan would drop the last chunk of a killed recording, or cut a message."""
    schemas: dict[int, records.Schema] = {}
    channels: dict[int, Channel] = {}
    with path.open("rb") as file:
        read_magic(ReadDataStream(file))
        for opcode, body in _records(file):
            stream = ReadDataStream(io.BytesIO(body))
            if opcode == Opcode.SCHEMA:
                schema = records.Schema.read(stream)
                schemas[schema.id] = schema
            elif opcode == Opcode.CHANNEL:
                channel = records.Channel.read(stream)
                channels[channel.id] = _channel(channel, schemas.get(channel.schema_id))
            elif opcode == Opcode.MESSAGE:
                message = records.Message.read(stream, len(body))
                yield RawMessage(channels[message.channel_id], message.log_time, message.data)
            elif opcode == Opcode.DATA_END:
                return
    raise EOFError("the file has no end record")


def _records(stream: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Every whole record, with each chunk replaced by the records inside it."""
    while head := stream.read(_RECORD_HEAD.size):
        opcode, length = _RECORD_HEAD.unpack(head)
        if opcode != Opcode.CHUNK:
            yield opcode, read_exactly(stream, length)
            continue
        (name_length,) = _CHUNK_HEAD.unpack(stream.read(_CHUNK_HEAD.size))
        compression = read_exactly(stream, name_length).decode()
        size = int.from_bytes(read_exactly(stream, _CHUNK_DATA_LENGTH_BYTES), "little")
        # The records of an uncompressed chunk simply follow.
        if compression:
            yield from _records(decompressing(io.BytesIO(stream.read(size)), compression))


def _channel(channel: records.Channel, schema: records.Schema | None) -> Channel:
    msgtype = schema.name if schema else ""
    return Channel(
        channel.topic,
        normalize_msgtype(msgtype) if channel.message_encoding == "ros1" else msgtype,
        channel.message_encoding,
        schema.data.decode(errors="replace") if schema else "",
        channel.metadata.get("offered_qos_profiles", ""),
    )


def _custom_data(reader: SeekingReader) -> dict[str, str]:
    """rosbag2 keeps a copy of metadata.yaml in the file, so this also serves a bare .mcap."""
    custom_data: dict[str, str] = {}
    for record in reader.iter_metadata():
        if text := record.metadata.get("serialized_metadata"):
            custom_data |= yaml.safe_load(text).get("custom_data") or {}
    return custom_data
