"""The object benchmark: unknown classes and degraded objects, on KITTI's cropped objects."""

import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ood_monitor.calibration.fitting import fit_chain
from ood_monitor.calibration.object_rows import ObjectRows
from ood_monitor.calibration.plan import Part, Timeline
from ood_monitor.calibration.survey import FRAME_FACTS
from ood_monitor.config import Config, ObjectChain, load_config
from ood_monitor.detectors.detector import TrainingSet
from ood_monitor.detectors.knn import Knn
from ood_monitor.detectors.mahalanobis import Mahalanobis
from ood_monitor.errors import RecordingError
from ood_monitor.features.extractor import Features
from ood_monitor.features.objects.cropping import Crop
from ood_monitor.features.objects.setup import ObjectFeatures
from ood_monitor.monitor.objects import read_crop
from ood_monitor.monitor.scorer import Scorer
from ood_monitor.progress import Progress, silent
from ood_monitor.schema import Floats, Schema
from ood_monitor.stats.metrics import auroc, fpr95

KNOWN = ("Car", "Van", "Pedestrian", "Cyclist")
UNKNOWN = ("Misc", "Tram", "Truck", "Person_sitting")
LEAST_POINTS = 20
FITTING_SHARE = 0.6
TWIN_SHARE = 0.25
NOISE = 0.1
"""The paper gives no deviation. KITTI's intensity runs from 0 to 1."""

DEFAULT, PAPER, COUNT = "default", "paper: Fisher(MSP, KNN)", "point count alone"
_Points = NDArray[np.float32]


def _dropout(kept: float, points: _Points, rng: np.random.Generator) -> _Points:
    return points[rng.random(len(points)) < kept]


def _noisy(points: _Points, rng: np.random.Generator) -> _Points:
    intensity = np.clip(points[:, 3] + rng.normal(0, NOISE, len(points)), 0, 1)
    return np.column_stack([points[:, :3], intensity]).astype(np.float32)


DEGRADATIONS: dict[str, Callable[[_Points, np.random.Generator], _Points]] = {
    **{f"{kept:.0%} of points kept": partial(_dropout, kept) for kept in (0.5, 0.25, 0.1)},
    "noisy intensity": _noisy,
    "zeroed intensity": lambda points, _: points * np.array([1, 1, 1, 0], np.float32),
}


class Degradation(Schema):
    auroc: dict[str, float]
    """By score: all clean objects against the degraded copies that are still scored."""
    scored: int
    unscored_share: float


class ObjectBenchmark(Schema):
    fitting_objects: int
    known_objects: int
    unknown_objects: dict[str, int]
    unknown_auroc: dict[str, float]
    """By score."""
    unknown_fpr95: dict[str, float]
    auroc_by_class: dict[str, float]
    auroc_without_twins: float
    """Without the known objects that lie nearest to a fitting one, as they may be the same."""
    alpha: float
    known_flagged: float
    unknown_flagged: float
    degradations: dict[str, Degradation]
    withheld_known_auroc: dict[str, float]
    """Within the fitting frames, with each known class in turn standing in for the unknown."""


@dataclass(frozen=True)
class Objects:
    points: list[_Points]
    classes: NDArray[np.str_]
    frames: NDArray[np.int64]

    def where(self, chosen: NDArray[np.bool_]) -> "Objects":
        points = [self.points[row] for row in np.flatnonzero(chosen)]
        return Objects(points, self.classes[chosen], self.frames[chosen])

    def of(self, classes: Sequence[str]) -> "Objects":
        return self.where(np.isin(self.classes, classes))

    def judged(self) -> "Objects":
        return self.where(np.array([len(points) >= LEAST_POINTS for points in self.points]))

    def split(self, seed: int) -> tuple["Objects", "Objects"]:
        """By frame: those that fit, and those that judge."""
        frames = np.random.default_rng(seed).permutation(np.unique(self.frames))
        fits = np.isin(self.frames, frames[: int(FITTING_SHARE * len(frames))])
        return self.where(fits), self.where(~fits)


def read_objects(file: Path) -> Objects:
    try:
        with np.load(file) as stored:
            points = np.split(stored["points"].astype(np.float32), stored["offsets"][1:-1])
            objects = Objects(points, stored["classes"], stored["frames"])
    except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise RecordingError(f"Cannot read cropped objects from {file}: {error}") from error
    if missing := sorted({*KNOWN, *UNKNOWN} - set(objects.classes)):
        raise RecordingError(f"{file} has no object of these classes: {', '.join(missing)}.")
    return objects


def benchmark_objects(file: Path, config: Config, progress: Progress = silent) -> ObjectBenchmark:
    fitting, judging = read_objects(file).split(config.seed)
    fitting, judging = fitting.of(KNOWN), judging.judged()
    known, unknown = judging.of(KNOWN), judging.of(UNKNOWN)
    describe = partial(_describe, config.objects.features)
    scorers = _fit(fitting, _compared(config.objects), config.seed, progress)
    clean, novel = describe(known.points), describe(unknown.points)
    nominal, shifted = _scores(scorers, clean), _scores(scorers, novel)
    threshold = scorers[DEFAULT].fused_null.threshold(config.alpha)

    degradations = {}
    for name, degrade in DEGRADATIONS.items():
        rng = np.random.default_rng(config.seed)
        copies = _scores(scorers, describe([degrade(points, rng) for points in known.points]))
        degradations[name] = Degradation(
            auroc={key: auroc(nominal[key], copies[key]) for key in nominal},
            scored=len(copies[DEFAULT]),
            unscored_share=1 - len(copies[DEFAULT]) / len(known.points),
        )
    classes = [name for name in UNKNOWN if name in unknown.classes]
    return ObjectBenchmark(
        fitting_objects=len((bank := describe(fitting.points))["count"]),
        known_objects=len(known.points),
        unknown_objects={name: int((unknown.classes == name).sum()) for name in classes},
        unknown_auroc={key: auroc(nominal[key], shifted[key]) for key in nominal},
        unknown_fpr95={key: fpr95(nominal[key], shifted[key]) for key in nominal},
        auroc_by_class={
            name: auroc(nominal[DEFAULT], shifted[DEFAULT][unknown.classes == name])
            for name in classes
        },
        auroc_without_twins=auroc(nominal[DEFAULT][~_twins(bank, clean)], shifted[DEFAULT]),
        alpha=config.alpha,
        known_flagged=float(np.mean(nominal[DEFAULT] > threshold)),
        unknown_flagged=float(np.mean(shifted[DEFAULT] > threshold)),
        degradations=degradations,
        withheld_known_auroc=withhold_known_classes(fitting, config.objects, config.seed, progress),
    )


def withhold_known_classes(
    objects: Objects, chain: ObjectChain, seed: int, progress: Progress = silent
) -> dict[str, float]:
    """The task on which designs are compared, so that the unknown classes need never be seen."""
    fitting, judging = objects.split(seed)
    aurocs = {}
    for withheld in KNOWN:
        others = [name for name in KNOWN if name != withheld]
        [scorer] = _fit(fitting.of(others), {f"without {withheld}": chain}, seed, progress).values()
        aurocs[withheld] = auroc(
            *(
                scorer.score(_describe(chain.features, side.judged().points))
                for side in (judging.of(others), objects.of([withheld]))
            )
        )
    return aurocs


def _compared(default: ObjectChain) -> dict[str, ObjectChain]:
    paper = load_config("paper").objects
    count = {"detectors": {"count": Mahalanobis(features=("count",))}, "weights": {}}
    return {DEFAULT: default, PAPER: paper, COUNT: paper.model_copy(update=count)}


def _fit(
    objects: Objects, chains: dict[str, ObjectChain], seed: int, progress: Progress
) -> dict[str, Scorer]:
    """Through calibration's own code, with each frame standing for a drive."""
    frames, sweep_of = np.unique(objects.frames, return_inverse=True)
    parts = [Part(str(frame), str(frame), {}, np.array([row])) for row, frame in enumerate(frames)]
    first = next(iter(chains.values()))
    timeline = Timeline([], parts, np.zeros(len(frames), FRAME_FACTS), 1.0, None)
    rows = ObjectRows(first.features, timeline, seed)
    for points, label, sweep in zip(objects.points, objects.classes, sweep_of, strict=True):
        rows.add(sweep, read_crop(first.features, Crop(points)), label, fits=True)
    data = rows.with_copies(first)
    # Without faulted copies no vote is taken away, so the other chains stay as published.
    plain = replace(data, injections=[])
    return {
        name: fit_chain(
            name, chain, data if chain is first else plain, rows.parts(parts), seed, progress
        ).scorer
        for name, chain in chains.items()
    }


def _describe(features: ObjectFeatures, objects: Sequence[_Points]) -> Features:
    """A row for each object that is scored."""
    rows = [features.extract(Crop(p)) for p in objects if len(p) >= features.min_points]
    if not rows:
        raise RecordingError(f"No object of a test has {features.min_points} points or more.")
    return {name: np.stack([row[name] for row in rows]) for name in features.names()}


def _scores(scorers: dict[str, Scorer], features: Features) -> dict[str, Floats]:
    """Each chain's fused score, and then its detectors' own."""
    scores = {}
    for name, scorer in scorers.items():
        columns = scorer.detector_scores(features)
        scores[name] = scorer.fuse(columns)
        if columns.shape[1] > 1:
            keys = (f"{name.partition(':')[0]}: {key}" for key in scorer.chain.detectors)
            scores |= zip(keys, columns.T, strict=True)
    return scores


def _twins(fitting: Features, judged: Features) -> NDArray[np.bool_]:
    """The file names no drive or track, so likeness stands in for being the same object."""
    nearest = Knn(features=("descriptor",), k=1, standardize=True, max_bank=len(fitting["count"]))
    distances = nearest.score(nearest.fit(TrainingSet(fitting)), judged)
    return np.asarray(distances <= np.quantile(distances, TWIN_SHARE))
