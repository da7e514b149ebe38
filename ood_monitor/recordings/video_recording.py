"""Video files."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
from numpy.typing import NDArray

from ood_monitor.errors import InvalidFrameError, RecordingError
from ood_monitor.recordings.encoding import image_message, make_header, serialize
from ood_monitor.recordings.recording import Sample, Topic
from ood_monitor.recordings.samples import (
    MADE_UP_PERIOD_NS,
    MADE_UP_START_NS,
    check_sensor_topics,
    payload_fingerprint,
)
from ood_monitor.sensors.limits import check_picture_size
from ood_monitor.sensors.messages import DEFAULT_TOPICS, IMAGE, decode_message

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".avi", ".webm")
_TOPIC = DEFAULT_TOPICS["camera"]


class VideoRecording:
    """One camera, stamped at the video's frame rate."""

    has_stamps = False
    has_topic_names = False
    is_stills = False

    def __init__(self, path: Path) -> None:
        self.path = path
        self.notes: list[str] = []
        with _capture(path) as video:
            rate = video.get(cv2.CAP_PROP_FPS)
            count = int(video.get(cv2.CAP_PROP_FRAME_COUNT))
            if count <= 0:
                count = sum(1 for _ in iter(video.grab, False))
        self._period_ns = round(1e9 / rate) if rate > 0 else MADE_UP_PERIOD_NS
        self.topics = {_TOPIC: Topic(_TOPIC, IMAGE, count, "camera")}

    def samples(self, topics: Collection[str]) -> Iterator[Sample]:
        check_sensor_topics(self, topics)
        if not topics:
            return
        count = 0
        with _capture(self.path) as video:
            while (read := video.read())[0]:
                yield _sample(read[1], MADE_UP_START_NS + count * self._period_ns)
                count += 1
        if count < (claimed := self.topics[_TOPIC].messages):
            self.notes[:] = [f"{self.path.name} claims {claimed:,} frames, but has {count:,}."]


@contextmanager
def _capture(path: Path) -> Iterator[cv2.VideoCapture]:
    # An absolute path, which FFmpeg cannot mistake for a URL.
    video = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    try:
        if not video.isOpened():
            raise RecordingError(f"{path} is a damaged video, or one that OpenCV cannot decode.")
        width, height = video.get(cv2.CAP_PROP_FRAME_WIDTH), video.get(cv2.CAP_PROP_FRAME_HEIGHT)
        check_picture_size(int(width), int(height))
        yield video
    except InvalidFrameError as error:
        raise RecordingError(f"{path} cannot be used. {error}") from error
    finally:
        video.release()


def _sample(bgr: NDArray[Any], stamp: int) -> Sample:
    message = image_message(make_header(stamp, "camera"), bgr, "bgr8")
    return Sample(
        _TOPIC,
        stamp,
        stamp,
        decode=lambda: decode_message(message),
        fingerprint=lambda: payload_fingerprint(message.data),
        serialize=lambda: serialize(message),
    )
