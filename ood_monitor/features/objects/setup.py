"""The object feature stage: its configuration, which is all that describing an object needs."""

from pydantic import Field

from ood_monitor.errors import InvalidFrameError
from ood_monitor.features.extractor import Features
from ood_monitor.features.objects.cropping import Crop
from ood_monitor.features.objects.descriptors import FEATURE_NAMES, describe_object
from ood_monitor.schema import Schema
from ood_monitor.sensors.frames import Frame

FEW_POINTS = "few_points"


class ObjectFeatures(Schema):
    min_points: int = Field(10, ge=5)
    """A box with fewer is unscored."""

    def names(self) -> list[str]:
        return list(FEATURE_NAMES)

    def extract(self, frame: Frame) -> Features:
        assert isinstance(frame, Crop), "objects are described from their crops"
        if len(frame.points) < self.min_points:
            raise InvalidFrameError(
                FEW_POINTS, f"It holds {len(frame.points)} points, and needs {self.min_points}."
            )
        return describe_object(frame)
