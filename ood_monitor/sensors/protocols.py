"""The fields that the decoder reads, which rclpy's and rosbags' message classes share."""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

Buffer = Any
"""An `array.array` from rclpy, an ndarray from rosbags, or bytes."""


class Time(Protocol):
    sec: int
    nanosec: int


class Header(Protocol):
    stamp: Time
    frame_id: str


class Stamped(Protocol):
    header: Header


@runtime_checkable
class Image(Protocol):
    header: Header
    height: int
    width: int
    encoding: str
    is_bigendian: int
    step: int
    data: Buffer


@runtime_checkable
class CompressedImage(Protocol):
    header: Header
    format: str
    data: Buffer


class PointField(Protocol):
    name: str
    offset: int
    datatype: int


@runtime_checkable
class PointCloud2(Protocol):
    header: Header
    height: int
    width: int
    fields: Sequence[PointField]
    is_bigendian: bool
    point_step: int
    row_step: int
    data: Buffer


SensorMessage = Image | CompressedImage | PointCloud2
