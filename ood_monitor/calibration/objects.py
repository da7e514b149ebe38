"""Calibrating the objects of a LiDAR, under that LiDAR's own split."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil

import numpy as np

from ood_monitor.calibration.box_search import Census, Source, choose_source, streams_with
from ood_monitor.calibration.fitting import FittedChain, fit_chain
from ood_monitor.calibration.object_rows import ObjectRows
from ood_monitor.calibration.plan import Part, Plan, Timeline, rows_of
from ood_monitor.config import Config
from ood_monitor.errors import CalibrationError, InvalidFrameError
from ood_monitor.features.objects.cropping import Crop
from ood_monitor.features.objects.setup import ObjectFeatures
from ood_monitor.monitor.objects import crop_scene, read_crop
from ood_monitor.monitor.reading import Reading
from ood_monitor.parallel import ordered_map
from ood_monitor.profile.operating_point import OperatingPoint
from ood_monitor.profile.profile import ObjectProfile, objects_of
from ood_monitor.progress import Progress
from ood_monitor.recordings.boxes import NumberedSweep, matched_boxes
from ood_monitor.sensors.box_matching import Match

LEAST_OBJECTS = 40

_Scene = tuple[Sequence[str], list[Crop], list[Reading | InvalidFrameError | None]]


@dataclass(frozen=True)
class FittedObjects:
    source: Source
    features: ObjectFeatures
    census: Census
    rows: ObjectRows
    chain: FittedChain

    def stored(self, plan: Plan, point: OperatingPoint) -> ObjectProfile:
        return ObjectProfile(
            source=self.source.name,
            msgtype=self.source.msgtype,
            features=self.features,
            chain=self.chain.scorer.chain,
            point=point,
            fit=self.chain.fit,
            units=len(self.rows.parts([*plan.fitting, *plan.certifying])),
            boxes=self.census.boxes,
            unscored=self.census.unscored,
            unusable_messages=dict(self.census.failures),
        )


def fit_objects(
    sensor: str, plan: Plan, config: Config, progress: Progress, *, is_lone: bool
) -> tuple[FittedObjects | None, list[str]]:
    """The fitted objects, where there are any to trust, and what the user should know."""
    chain = config.objects
    source, notes = choose_source(chain.source(sensor), plan, chain.features, is_lone=is_lone)
    if source is None:
        return None, notes
    rows, census = _read_objects(
        source.name, plan.timeline, plan.fitting, chain.features, config.seed, progress
    )
    if objection := census.objection(source):
        return None, [objection, *notes]
    parts = rows.parts(plan.fitting)
    try:
        if (found := len(rows_of(parts))) < (least := max(LEAST_OBJECTS, ceil(1 / config.alpha))):
            raise CalibrationError(f"It gives {found} objects to fit on, and {least} are needed.")
        data = rows.with_copies(chain)
        fitted = fit_chain(objects_of(sensor), chain, data, parts, config.seed, progress)
    except CalibrationError as error:
        return None, [source.reject(str(error)), *notes]
    return FittedObjects(source, chain.features, census, rows, fitted), notes


def read_known_objects(
    objects: ObjectProfile, timeline: Timeline, progress: Progress
) -> ObjectRows:
    """The objects of new drives, from the source that was calibrated. They may have none."""
    rows, census = _read_objects(objects.source, timeline, (), objects.features, 0, progress)
    if (census.boxes or census.failures) and (fault := census.fault()[0]):
        raise CalibrationError(f"The objects of {objects.source} cannot be certified. {fault}")
    return rows


def _read_objects(
    source: str,
    timeline: Timeline,
    fitting: Sequence[Part],
    features: ObjectFeatures,
    seed: int,
    progress: Progress,
) -> tuple[ObjectRows, Census]:
    """One pass over the recordings that have the source."""
    rows, census = ObjectRows(features, timeline, seed), Census(features.min_points)
    fits = np.zeros(len(timeline.frames), bool)
    fits[rows_of(fitting)] = True
    streams = streams_with(source, timeline.streams)
    with progress(f"Describing the objects of {source}", len(streams)) as advance:
        for stream in streams:
            matches = matched_boxes(
                stream.source.recording, stream.topic, source, timeline.period_s
            )
            for sweep, scene in ordered_map(partial(_read_scene, features), matches):
                census.add(scene if isinstance(scene, InvalidFrameError) else scene[1])
                if sweep and not isinstance(scene, InvalidFrameError):
                    row = int(stream.rows[sweep.number])
                    for label, _, reading in zip(*scene, strict=True):
                        rows.add(row, reading, label, fits=fits[row])
            advance()
    return rows, census


def _read_scene(
    features: ObjectFeatures, match: Match[NumberedSweep]
) -> tuple[NumberedSweep | None, _Scene | InvalidFrameError]:
    try:
        boxes, crops = crop_scene(features, match.decoder(NumberedSweep.decode), match.boxes)
    except InvalidFrameError as error:
        return match.sweep, error
    labels = boxes.labels or [""] * len(boxes)
    return match.sweep, (labels, crops, [read_crop(features, crop) for crop in crops])
