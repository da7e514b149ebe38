"""The picture sizes and bit depth that a camera was calibrated on."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveInt

from ood_monitor.errors import CalibrationError, InvalidFrameError
from ood_monitor.schema import Schema
from ood_monitor.sensors.frames import Frame, Picture

Size = tuple[PositiveInt, PositiveInt]
"""Width, then height."""

Bits = Literal[8, 10, 12, 14, 16]

# Rectification crops one camera's pictures a little differently from day to day.
SIZE_TOLERANCE = 0.03
# Fewer pictures of another format than this are strays; more are a second camera.
SECOND_CAMERA_SHARE = 0.05


class _Format(NamedTuple):
    size: Size
    storage_bits: int

    @classmethod
    def of(cls, pixels: NDArray[Any]) -> "_Format":
        return cls((pixels.shape[1], pixels.shape[0]), 8 * pixels.itemsize)

    def resembles(self, usual: "_Format") -> bool:
        near = np.allclose(self.size, usual.size, rtol=SIZE_TOLERANCE)
        return near and self.storage_bits == usual.storage_bits

    def __str__(self) -> str:
        return f"{size_text(self.size)} uint{self.storage_bits}"


class Geometry(Schema):
    """The accepted sizes, the usual one first, and the bits that a pixel value uses."""

    sizes: tuple[Size, ...] = Field(min_length=1)
    bits: Bits

    @property
    def white_level(self) -> int:
        return (1 << self.bits) - 1

    @classmethod
    def learn(cls, frames: Iterable[Picture]) -> "Geometry":
        """Stream a sample of one camera's pictures. Their order does not matter."""
        counts: Counter[_Format] = Counter()
        peaks: Counter[_Format] = Counter()
        for frame in frames:
            if not _is_blank(frame.pixels):
                found = _Format.of(frame.pixels)
                counts[found] += 1
                peaks[found] = max(peaks[found], int(frame.pixels.max()))
        accepted = _formats_of_one_camera(counts)
        peak = max(peaks[found] for found in accepted)
        depths = get_args(Bits)[1:] if accepted[0].storage_bits > 8 else (8,)
        return cls(
            sizes=tuple(found.size for found in accepted),
            bits=next(bits for bits in depths if peak < 1 << bits),
        )

    def admit(self, frame: Frame) -> NDArray[Any]:
        """The pixels of a frame that this camera could have made, else InvalidFrameError."""
        if not isinstance(frame, Picture):
            raise InvalidFrameError("geometry", "Got a point cloud, but this sensor is a camera.")
        pixels = frame.pixels
        dtype = np.dtype(np.uint8 if self.bits == 8 else np.uint16)
        if pixels.shape[2:] != (3,) or pixels.dtype != dtype:
            raise _mismatch(f"is {pixels.dtype} of shape {pixels.shape}", f"H×W×3 {dtype}")
        size = _Format.of(pixels).size
        if size not in self.sizes:
            raise _mismatch(f"is {size_text(size)}", " or ".join(map(size_text, self.sizes)))
        if _is_blank(pixels):
            colour = tuple(pixels[0, 0].tolist())
            raise InvalidFrameError("blank", f"The whole picture is one colour, RGB {colour}.")
        if self.bits not in (8, 16) and (peak := pixels.max()) > self.white_level:
            raise _mismatch(f"holds the value {peak}", f"{self.bits}-bit pixels")
        return pixels


def size_text(size: Size) -> str:
    return f"{size[0]}×{size[1]}"


def _formats_of_one_camera(counts: Counter[_Format]) -> list[_Format]:
    if not counts:
        raise CalibrationError("The camera has no picture that is not blank. Check the drives.")
    ranked = sorted(counts, key=lambda found: (counts[found], found), reverse=True)
    accepted = [found for found in ranked if found.resembles(ranked[0])]
    others = counts.total() - sum(counts[found] for found in accepted)
    if others >= SECOND_CAMERA_SHARE * counts.total():
        listing = ", ".join(f"{found} ({counts[found]} sampled)" for found in ranked[:8])
        raise CalibrationError(
            f"The pictures come from different cameras: {listing}. Calibrate each on its own."
        )
    return accepted


def _is_blank(pixels: NDArray[Any]) -> bool:
    # A sparse grid settles it for almost every real picture.
    return all((pixels[::step, ::step] == pixels[:1, :1]).all() for step in (32, 1))


def _mismatch(found: str, calibrated: str) -> InvalidFrameError:
    return InvalidFrameError(
        "geometry",
        f"The picture {found}, but the camera was calibrated on {calibrated}. "
        "Restore the camera's settings, or calibrate again.",
    )
