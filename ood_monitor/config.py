"""What calibration is asked to do: a preset, changed by the user's file and options."""

import difflib
from collections.abc import Iterable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints, ValidationError, model_validator
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from ood_monitor.detectors.registry import AnyDetector
from ood_monitor.errors import ConfigError
from ood_monitor.faults.registry import FAULTS
from ood_monitor.features.camera.setup import CameraFeatures
from ood_monitor.features.lidar.setup import LidarFeatures
from ood_monitor.features.objects.distortions import OBJECT_FAULTS
from ood_monitor.features.objects.setup import ObjectFeatures
from ood_monitor.schema import Schema
from ood_monitor.sensors.frames import SensorKind
from ood_monitor.stats.fusion import FusionMethod

PRESETS = ("default", "fast", "paper")
MAX_CONFIG_BYTES = 100_000
# A file that names detectors or sources means those and no others.
BY_DETECTOR = ("weights", "ordinary")
REPLACED_WHOLE = ("detectors", "sources", *BY_DETECTOR)

Unit = Literal["drive", "frame", "block"]
Share = Annotated[float, Field(gt=0, le=0.5)]
# Names become parts of topic names and keys, so they follow ROS's rules for those.
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z](_?[A-Za-z0-9])*$", max_length=100)]


class Chain(Schema):
    """From features to one score."""

    detectors: dict[Name, AnyDetector] = Field(min_length=1)
    fusion: FusionMethod = "z_mean"
    weights: dict[Name, Annotated[float, Field(ge=0)]] = Field(default_factory=dict)
    """A detector that is not named here has weight 1."""
    ordinary: dict[Name, float] = Field(default_factory=dict)
    """Scores that a change of scene alone explains. Few drives set no threshold below them."""
    faults: tuple[str, ...] | None = None
    """The faults that heads train on. All of them if not given."""
    faulted_copies: int = Field(1200, ge=50, le=50_000)

    def weight(self, detector: str) -> float:
        return self.weights.get(detector, 1.0)

    def check_names(self, features: list[str], faults: Iterable[str]) -> None:
        for detector in self.detectors.values():
            for feature in () if detector.optional else detector.features:
                _require_known("feature", feature, features)
        for name in (*self.weights, *self.ordinary):
            _require_known("detector", name, list(self.detectors))
        for fault in self.faults or ():
            _require_known("fault", fault, list(faults))
        if not any(map(self.weight, self.detectors)):
            raise ValueError("every detector has weight 0")


class CameraChain(Chain):
    features: CameraFeatures

    @model_validator(mode="after")
    def _names_exist(self) -> "CameraChain":
        self.check_names(self.features.names(), FAULTS["camera"])
        return self


class LidarChain(Chain):
    features: LidarFeatures

    @model_validator(mode="after")
    def _names_exist(self) -> "LidarChain":
        self.check_names(self.features.names(), FAULTS["lidar"])
        return self


class ObjectChain(Chain):
    features: ObjectFeatures
    boxes: str | dict[Name, str] = "auto"
    """A topic, `auto`, `proposals` or `off`. It may be given for each LiDAR, by its name."""

    def source(self, sensor: str) -> str:
        return self.boxes if isinstance(self.boxes, str) else self.boxes.get(sensor, "off")

    @model_validator(mode="after")
    def _names_exist(self) -> "ObjectChain":
        self.check_names(self.features.names(), OBJECT_FAULTS)
        return self


class Config(Schema):
    alpha: Share = 0.05
    """The share of nominal frames that the threshold aims to flag."""
    delta: Share = 0.05
    """The chance that a certified bound is wrong."""
    certify: Share | None = None
    """A target for the bound, which then sets the threshold in place of alpha."""
    unit: Unit | None = None
    """What the certificate counts: drives, unless every recording is marked as stills."""
    block_s: float = Field(60.0, gt=0)
    seed: int = Field(0, ge=0)
    sensors: dict[Name, str] = Field(default_factory=dict)
    """Sensor names and their topics. Calibration finds them by itself if none is given."""
    camera: CameraChain
    lidar: LidarChain
    objects: ObjectChain

    def chain(self, kind: SensorKind) -> CameraChain | LidarChain:
        return self.camera if kind == "camera" else self.lidar


def load_config(preset: str = "default", file: Path | None = None, **options: Any) -> Config:
    """The preset, overridden by the file, overridden by the options that are not None."""
    if preset not in PRESETS:
        raise ConfigError(f"There is no preset {preset!r}. Choose from {', '.join(PRESETS)}.")
    presets = files("ood_monitor") / "presets"
    names = {
        "camera": f"camera_{preset}.yaml",
        "lidar": "lidar.yaml",
        "objects": "objects_paper.yaml" if preset == "paper" else "objects.yaml",
    }
    settings = {
        kind: YAML(typ="safe").load((presets / name).read_bytes()) for kind, name in names.items()
    }
    if file:
        settings = _overridden(settings, _read_yaml(file))
    given = {name: value for name, value in options.items() if value is not None}
    try:
        return Config.model_validate(_overridden(settings, given))
    except ValidationError as error:
        faults = "".join(f"\n  {_explain(fault)}" for fault in error.errors())
        raise ConfigError(f"The configuration is not valid:{faults}") from None


def _read_yaml(file: Path) -> Mapping[str, Any]:
    try:
        if file.stat().st_size > MAX_CONFIG_BYTES:
            raise ConfigError(f"{file} is over {MAX_CONFIG_BYTES:,} bytes: is it a configuration?")
        settings = YAML(typ="safe").load(file)
    except (OSError, YAMLError, RecursionError) as error:
        raise ConfigError(f"Cannot read {file}: {error}") from None
    if not isinstance(settings, Mapping | None):
        raise ConfigError(f"{file} must hold `key: value` lines, such as `alpha: 0.05`.")
    return settings or {}


def _overridden(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    outdated = BY_DETECTOR if "detectors" in changes else ()
    merged = {key: value for key, value in base.items() if key not in outdated}
    for key, change in changes.items():
        old = base.get(key)
        if isinstance(old, Mapping) and key not in REPLACED_WHOLE:
            # A section whose lines are all commented out reads as None.
            change = (
                _overridden(old, change or {}) if isinstance(change, Mapping | None) else change
            )
        merged[key] = change
    return merged


def _explain(fault: ErrorDetails) -> str:
    where = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        schema = Config.model_json_schema()
        keys = {
            key
            for part in (schema, *schema["$defs"].values())
            for key in part.get("properties", ())
        }
        return f"{where}: unknown key.{_suggestion(str(fault['loc'][-1]), list(keys))}"
    if fault["type"] == "string_pattern_mismatch":
        return f"{where}: a name starts with a letter and has only letters, digits and single _."
    message = fault["msg"].removeprefix("Value error, ")
    shown = isinstance(fault["input"], str | int | float)
    return f"{where}: {message}" + (f", not {fault['input']!r}" if shown else "")


def _require_known(what: str, name: str, known: list[str]) -> None:
    if name not in known:
        raise ValueError(
            f"there is no {what} {name!r}.{_suggestion(name, known)} Known: {', '.join(known)}"
        )


def _suggestion(word: str, known: list[str]) -> str:
    nearest = difflib.get_close_matches(word.lower(), sorted(set(known) - {word}), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""
