"""What the readers of MCAP, sqlite3 and ROS 1 files have in common."""

import bz2
from collections import Counter
from collections.abc import Collection, Generator, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple, Protocol, cast

import lz4.frame
import zstandard

MAX_RECORD_BYTES = 1 << 31


@dataclass(frozen=True)
class Channel:
    """A topic as one file stores it."""

    topic: str
    msgtype: str
    encoding: str
    """`cdr` or `ros1`, or something that is no ROS message."""
    definition: str = ""
    qos: str = ""
    """rosbag2's `offered_qos_profiles`, in YAML."""


class RawMessage(NamedTuple):
    channel: Channel
    received_ns: int
    data: bytes


@dataclass(frozen=True)
class Contents:
    """What one file holds."""

    counts: Counter[Channel]
    is_indexed: bool = True
    is_cut: bool = False
    custom_data: dict[str, str] = field(default_factory=dict)


class Storage(Protocol):
    """A module that reads one file format. Damage raises whatever its library raises."""

    def read_index(self, path: Path) -> Contents | None:
        """None, or an exception, if the file has to be scanned instead."""

    def read_indexed(self, path: Path, topics: Collection[str]) -> Iterator[RawMessage]:
        """The messages of these topics, in the order in which they were received."""

    def scan(self, path: Path) -> Generator[RawMessage, None, None]:
        """Every message, in the file's order. Raises where the file is cut."""


def read_exactly(stream: IO[bytes], size: int) -> bytes:
    """Raises EOFError where a record is cut."""
    if size > MAX_RECORD_BYTES:
        raise ValueError(f"a record claims {size:,} bytes; the limit is {MAX_RECORD_BYTES:,}")
    data = stream.read(size)
    if len(data) < size:
        raise EOFError("the file ends inside a record")
    return data


def decompressing(stream: IO[bytes], compression: str) -> IO[bytes]:
    """Decompress as a stream, so that a chunk which is cut still gives its first messages."""
    if compression == "zstd":
        return zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True)
    if compression == "lz4":
        return cast("IO[bytes]", lz4.frame.open(stream))
    if compression == "bz2":
        return bz2.BZ2File(stream)
    raise ValueError(f"the compression {compression!r} is unknown")
