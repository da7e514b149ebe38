"""Every single score of the paper's camera experiments, for one split and one seed."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ood_monitor.calibration.plan import Rows
from ood_monitor.calibration.table import FeatureTable
from ood_monitor.detectors.detector import Detector, TrainingSet
from ood_monitor.detectors.knn import Knn
from ood_monitor.detectors.last_layer import McDropout, Vim
from ood_monitor.detectors.logits import Energy, Gen, MaxLogit, Msp
from ood_monitor.detectors.mahalanobis import Mahalanobis
from ood_monitor.evaluation.benchmarks.paper.augmentation import augmented
from ood_monitor.evaluation.benchmarks.paper.baselines import fit_shaping, odin_scores
from ood_monitor.evaluation.benchmarks.paper.classifier import trained_on
from ood_monitor.evaluation.benchmarks.paper.options import CameraOptions
from ood_monitor.evaluation.benchmarks.paper.scores import (
    CALIBRATION,
    TEST,
    Fitted,
    Panel,
    Parts,
    Scores,
    fit_all,
    score_parts,
    training_set,
)
from ood_monitor.evaluation.benchmarks.paper.stills import Stills, describe, learn_setup
from ood_monitor.features.camera.sources import DctSource, Source
from ood_monitor.progress import Progress
from ood_monitor.training.recipe import Recipe

POOL = ("MSP", "Energy", "Mahalanobis", "KNN")
"""What the paper's eleven mixes are drawn from."""

_POOLED, _LOGITS = "net.pooled", "net.logits"
_WHOLE_BANK = 50_000


def _distance(feature: str) -> Mahalanobis:
    return Mahalanobis(features=(feature,), form="class_conditional", shrinkage=1e-3)


_DETECTORS: dict[str, Detector] = {
    "MSP": Msp(features=(_LOGITS,)),
    "Energy": Energy(features=(_LOGITS,)),
    "MLS": MaxLogit(features=(_LOGITS,)),
    "GEN": Gen(features=(_LOGITS,)),
    "Mahalanobis": _distance(_POOLED),
    "KNN": Knn(features=(_POOLED,), normalize=True, max_bank=_WHOLE_BANK),
    "ViM": Vim(features=(_POOLED, _LOGITS)),
    "MC-Dropout": McDropout(features=(_POOLED, _LOGITS)),
} | {layer: _distance(f"net.{layer}") for layer in ("layer1", "layer2", "layer3")}
_FROZEN = {"DINOv2": "dinov2.cls", "CLIP": "clip.pooled", "DCT": "dct"}


def describe_frozen(stills: Stills, options: CameraOptions, progress: Progress) -> FeatureTable:
    """The features that no seed changes."""
    sources: dict[str, Source] = {"dinov2": options.dinov2, "dct": DctSource()}
    if options.clip:
        sources["clip"] = options.clip
    return describe(learn_setup(stills, sources), stills, stills.rows, progress, "Frozen backbones")


def judged(parts: Parts, shifts: tuple[str, ...]) -> Parts:
    return {name: parts[name] for name in (CALIBRATION, TEST, *shifts)}


def frozen_scores(
    table: FeatureTable, stills: Stills, fitting: Rows, parts: Parts, seed: int
) -> Panel:
    training = training_set(table, fitting, stills.labels, seed)
    detectors = {name: _distance(tap) for name, tap in _FROZEN.items() if tap in training.features}
    return score_parts(fit_all(detectors, training), table, parts)


class ClassifierScores:
    """Trains on `fitting`, and scores `parts`."""

    def __init__(
        self,
        stills: Stills,
        fitting: Rows,
        parts: Parts,
        options: CameraOptions,
        recipe: Recipe,
        progress: Progress,
        outliers: Path | None = None,
    ) -> None:
        self._stills, self._parts, self._progress = stills, parts, progress
        self._fitting, self._seed = fitting, recipe.seed
        self._source = trained_on(stills, fitting, options.classifier, recipe, progress, outliers)
        self._setup = learn_setup(stills, {"net": self._source})
        self._table = describe(self._setup, stills, stills.rows, progress, "Classifier")
        self._rows = np.sort(np.concatenate(list(parts.values())))
        self._places = {name: self._rows.searchsorted(rows) for name, rows in parts.items()}

    def accuracy(self) -> float:
        rows = self._parts[TEST]
        predicted = self._table.scores(lambda found: found[_LOGITS].argmax(axis=1), rows)
        classes = np.unique(self._stills.labels[self._fitting])
        return float(np.mean(predicted == classes.searchsorted(self._stills.labels[rows])))

    def clean(self) -> Panel:
        panel = score_parts(self._fitted, self._table, self._parts)
        # The last stage, pooled, is what the classifier reads: the paper has three names for it.
        return panel | dict.fromkeys(("RN50", "layer4"), panel["Mahalanobis"])

    def mahalanobis(self, rows: Rows) -> Scores:
        fitted = fit_all({_POOLED: _distance(_POOLED)}, self._training(rows))
        return score_parts(fitted, self._table, self._parts)[_POOLED]

    def odin(self) -> Scores:
        network = self._setup.networks["net"]
        scores = odin_scores(self._source, network, self._stills, self._rows, self._progress)
        return {part: scores[places] for part, places in self._places.items()}

    def over_views(self, views: int) -> Panel:
        """Each score's mean over the views. Calibration sees views too, so α still holds."""
        fitted = {name: self._fitted[name] for name in POOL}
        panels = []
        for view in range(views):
            stills = augmented(self._stills, self._seed, view)
            stage = f"View {view + 1} of {views}"
            table = describe(self._setup, stills, self._rows, self._progress, stage)
            panels.append(score_parts(fitted, table, self._places))
        return {
            name: {part: np.mean([p[name][part] for p in panels], axis=0) for part in self._parts}
            for name in POOL
        }

    @cached_property
    def _fitted(self) -> dict[str, Fitted]:
        training = replace(self._training(self._fitting), last_layers=self._setup.last_layers())
        return fit_all(_DETECTORS, training) | fit_shaping(training, _POOLED, _LOGITS)

    def _training(self, rows: Rows) -> TrainingSet:
        return training_set(self._table, rows, self._stills.labels, self._seed)
