"""The scenes of a nuScenes download, and which of their files are there."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ood_monitor.errors import RecordingError
from ood_monitor.recordings.datasets.bag_folder import file_inside, source_digest

Row = dict[str, Any]
# Its own requirements would replace NumPy 2 and OpenCV.
INSTALL = "pip install --no-deps nuscenes-devkit==1.2.0 cachetools pillow pyquaternion tqdm"


@dataclass(frozen=True)
class Scene:
    name: str
    log: str
    location: str
    description: str
    frames: Sequence[Row]
    """The cameras' and the LiDAR's rows of `sample_data`, in time order."""

    def mentions(self, word: str) -> bool:
        """The description is all that nuScenes says of light and weather."""
        return bool(re.search(rf"\b{word}", self.description, re.IGNORECASE))


@dataclass(frozen=True)
class SceneFiles:
    frames: Sequence[Row]
    """Those whose file is there."""
    missing_sweeps: int
    missing_channels: Sequence[str]


def choose_version(root: Path, asked: str | None) -> str:
    """The folder of tables. `mini` will do for `v1.0-mini`."""
    found = sorted(table.parent.name for table in root.glob("*/scene.json"))
    if not found:
        raise RecordingError(
            f"{root} is not a nuScenes folder. That holds samples, maps and a folder of tables "
            "such as v1.0-mini."
        )
    matching = [name for name in found if asked is None or name in (asked, f"v1.0-{asked}")]
    if len(matching) != 1:
        raise RecordingError(f"{root} holds {', '.join(found)}. Choose one with --version.")
    return matching[0]


class Tables:
    """`devkit` is a `nuscenes.NuScenes`, which keeps every table in memory."""

    def __init__(self, root: Path, version: str) -> None:
        try:
            from nuscenes import NuScenes
        except ImportError as error:
            raise RecordingError(
                f"nuScenes needs its devkit ({error}). Run `scripts/setup datasets`, or: {INSTALL}"
            ) from None
        self._root, self._folder = root, root / version
        try:
            self.devkit = NuScenes(version, str(root), verbose=False)
        except Exception as error:  # The devkit raises bare ones, too.
            raise self._damaged(error) from error
        with self.checked():
            self.scenes = self._read_scenes()

    @contextmanager
    def checked(self) -> Iterator[None]:
        """Turn what a missing row or a wrong value causes into an error that names the tables."""
        try:
            yield
        except (AssertionError, LookupError, TypeError, ValueError) as error:
            raise self._damaged(error) from error

    def file(self, frame: Row) -> Path:
        return file_inside(self._root, frame["filename"])

    def find_files(self, scene: Scene) -> SceneFiles:
        """Downloads come without sweeps, or by sensor. None has only some of its key frames."""
        present: list[Row] = []
        absent: list[Row] = []
        for frame in scene.frames:
            (present if self._is_there(frame) else absent).append(frame)
        channels = {frame["channel"] for frame in present}
        gaps = [frame for frame in absent if frame["channel"] in channels]
        if lost := next((frame for frame in gaps if frame["is_key_frame"]), None):
            raise RecordingError(
                f"{scene.name} lacks the key frame {self.file(lost)}. Unpack the download again, "
                "or choose other scenes with --scene."
            )
        return SceneFiles(present, len(gaps), sorted({f["channel"] for f in absent} - channels))

    def digest(self, scene: Scene, frames: Sequence[Row]) -> str:
        """Of all that goes into the scene's bag and into its row of the manifest."""
        get = self.devkit.get
        samples = sorted({frame["sample_token"] for frame in frames})
        return source_digest(
            map(self.file, frames),
            (scene.log, scene.location, scene.description),
            frames,
            [get("ego_pose", frame["ego_pose_token"]) for frame in frames],
            [get("calibrated_sensor", frame["calibrated_sensor_token"]) for frame in frames],
            [get("sample_annotation", box) for s in samples for box in get("sample", s)["anns"]],
        )

    def _is_there(self, frame: Row) -> bool:
        try:
            return self.file(frame).is_file()
        except OSError as error:
            raise RecordingError(f"Cannot read {self.file(frame)}: {error.strerror}.") from error

    def _read_scenes(self) -> dict[str, Scene]:
        # By sample, not along `next`: in tables that were cut down, those links lead nowhere.
        frames = defaultdict(list)
        for frame in self.devkit.sample_data:
            if frame["sensor_modality"] in ("camera", "lidar"):
                sample = self.devkit.get("sample", frame["sample_token"])
                frames[sample["scene_token"]].append(frame)
        for name, count in Counter(scene["name"] for scene in self.devkit.scene).items():
            if count > 1 or not re.fullmatch(r"\w[\w.+-]*", name):
                raise ValueError(f"{name!r} names two scenes, or cannot name a folder")
        scenes = {}
        for row in sorted(self.devkit.scene, key=lambda row: row["name"]):
            log = self.devkit.get("log", row["log_token"])
            scenes[row["name"]] = Scene(
                row["name"],
                log["logfile"] or log["token"],
                log["location"],
                row["description"],
                sorted(frames[row["token"]], key=lambda f: (f["timestamp"], f["channel"])),
            )
        return scenes

    def _damaged(self, error: Exception) -> RecordingError:
        return RecordingError(
            f"The tables in {self._folder} cannot be used ({type(error).__name__}: {error}). "
            "Unpack the metadata again, with its maps."
        )
