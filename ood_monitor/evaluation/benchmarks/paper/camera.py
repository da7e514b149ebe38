"""The paper's camera experiments, which CIFAR and PUG share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np

from ood_monitor.calibration.table import FeatureTable
from ood_monitor.evaluation.benchmarks.paper.camera_scores import (
    POOL,
    ClassifierScores,
    frozen_scores,
    judged,
)
from ood_monitor.evaluation.benchmarks.paper.facts import Benchmark
from ood_monitor.evaluation.benchmarks.paper.judging import Judge, delong_gain, require_enough
from ood_monitor.evaluation.benchmarks.paper.options import CameraOptions
from ood_monitor.evaluation.benchmarks.paper.results import Choice, Comparison, Run
from ood_monitor.evaluation.benchmarks.paper.scores import (
    CALIBRATION,
    FITTING,
    Panel,
    Parts,
    Scores,
    marked,
    mix_name,
    mixed,
    only,
)
from ood_monitor.evaluation.benchmarks.paper.stills import Stills
from ood_monitor.features.camera.geometry import size_text
from ood_monitor.progress import Progress
from ood_monitor.stats.fusion import FusionMethod
from ood_monitor.training.recipe import Recipe
from ood_monitor.words import counted

_TRIO = POOL[:3]
PAPERS_FISHER = mix_name("fisher", _TRIO)

_METHODS = ("KNN", "ODIN", "ASH", "ReAct", "MLS", "Energy", "MSP", "GEN", "Mahalanobis", "ViM")
_LAYERS = ("layer1", "layer2", "layer3", "layer4")
_BACKBONE_SETS = [mix for n in (2, 3) for mix in combinations(("RN50", "DINOv2", "CLIP"), n)]
_WIDER_SETS = [
    ("RN50", "DCT"),
    ("RN50", "CLIP", "DCT"),
    ("RN50", "DINOv2", "DCT"),
    ("RN50", "DINOv2", "CLIP", "DCT"),
    ("RN50", "DCT", "MC-Dropout"),
    ("RN50", "DINOv2", "MC-Dropout"),
    ("RN50", "DINOv2", "DCT", "MC-Dropout"),
]
PAPERS_HEADLINE = mix_name("z_mean", _WIDER_SETS[-1])

_TEXTS = {
    "methods": (
        "Single methods on one classifier",
        "ODIN, ReAct, ASH and DICE are pytorch-ood's. Every score is fitted on the fitting part.",
    ),
    "mixes": ("The eleven Fisher mixes", "Equal votes, with p-values from the calibration part."),
    "backbones": (
        "Across backbones",
        "A backbone's name stands for the class-conditional Mahalanobis distance of its features.",
    ),
    "layers": (
        "Layer by layer",
        "The class-conditional Mahalanobis distance of each stage of the classifier.",
    ),
    "leak": (
        "The paper's leaking protocol",
        "The leaking rows fit Mahalanobis on the calibration part itself, as the paper does. "
        "New images then lie further out than those that set the threshold: compare the false "
        "alarms. Where all of them reach the least p-value, Fisher's method ignores that score.",
    ),
    "augmentation": (
        "Test-time augmentation",
        "Each score's mean over cropped, flipped and tinted views. Fitting sees plain images.",
    ),
    "exposure": (
        "Outlier exposure",
        "A second classifier, trained to be unsure of the outliers.",
    ),
}


@dataclass(frozen=True)
class Experiments:
    """One seed's scores, by experiment."""

    parts: Parts
    seed: int
    panels: dict[str, Panel]
    accuracy: float


@dataclass(frozen=True)
class CameraBenchmark:
    name: Benchmark
    stills: Stills
    shifts: tuple[str, ...]
    frozen: FeatureTable
    options: CameraOptions
    progress: Progress

    def score(self, parts: Parts, recipe: Recipe) -> Experiments:
        # Counted as flagged, a damaged file would pass for a detected shift.
        parts = {name: rows[self.frozen.is_valid(rows)] for name, rows in parts.items()}
        require_enough(parts, "image")
        options, fitting, scored = self.options, parts[FITTING], judged(parts, self.shifts)
        train = partial(
            ClassifierScores, self.stills, fitting, scored, options, recipe, self.progress
        )
        classifier = train()
        single = classifier.clean()
        single |= frozen_scores(self.frozen, self.stills, fitting, scored, recipe.seed)
        if options.odin:
            single["ODIN"] = classifier.odin()
        panels = {
            "methods": _present(single, [*_METHODS, "DICE"]) | mixed(single, "fisher", _TRIO),
            "mixes": _mixes(
                single, "fisher", [m for n in (2, 3, 4) for m in combinations(POOL, n)]
            ),
            "backbones": _present(single, ["RN50", "DINOv2", "CLIP", "DCT", "MC-Dropout"])
            | _mixes(single, "fisher", _BACKBONE_SETS)
            | _mixes(single, "z_mean", [*_BACKBONE_SETS, *_WIDER_SETS]),
            "layers": only(single, _LAYERS) | mixed(single, "fisher", _LAYERS),
            "leak": _leak(single, classifier.mahalanobis(parts[CALIBRATION])),
        }
        if options.views:
            averaged = marked(classifier.over_views(options.views), "augmented")
            panels["augmentation"] = only(single, POOL) | averaged
        if options.outliers:
            exposed = marked(only(train(options.outliers).clean(), POOL), "exposed")
            panels["exposure"] = only(single, POOL) | exposed
        return Experiments(parts, recipe.seed, panels, classifier.accuracy())

    def judge(
        self, scored: Experiments, headline: Panel, note: str, choice: Choice | None = None
    ) -> Run:
        """`headline` holds the score that is certified, and then its baseline."""
        judge = Judge(self.name)
        comparisons: dict[str, Comparison] = {
            "headline": judge.compare("Headline", note, headline, self.shifts)
        }
        with self.progress("Bootstrapping", len(scored.panels)) as advance:
            for key, panel in scored.panels.items():
                comparisons[key] = judge.compare(*_TEXTS[key], panel, self.shifts)
                advance()
        (name, scores), (_, baseline) = headline.items()
        return Run(
            seed=scored.seed,
            sizes={part: len(rows) for part, rows in scored.parts.items()},
            accuracy=scored.accuracy,
            headline=name,
            choice=choice,
            comparisons=comparisons,
            gains={shift: delong_gain(scores, baseline, shift) for shift in self.shifts},
            bounds=[judge.bound_by_row(scores, "image", len(self.shifts))],
        )

    def setup(self) -> Iterator[str]:
        options = self.options
        training = "a linear probe on frozen" if options.recipe.method == "probe" else "fine-tuned"
        net = options.classifier
        yield (
            f"The classifier (RN50) is {training} {net.model} at {size_text(net.size)}. "
            "The paper trains its own ResNet-50, whose weights were not used here."
        )
        yield f"DINOv2 is frozen {options.dinov2.model} at {size_text(options.dinov2.size)}."
        yield f"CLIP is frozen {options.clip.model}." if options.clip else "CLIP is left out."
        if not options.odin:
            yield "ODIN is left out."
        for cause, count in self.frozen.invalid_causes(self.stills.rows).items():
            yield f"Left out as unusable ({cause}): {counted(count, 'image')}."


def _present(panel: Panel, names: Sequence[str]) -> Panel:
    return only(panel, [name for name in names if name in panel])


def _mixes(panel: Panel, method: FusionMethod, sets: Sequence[Sequence[str]]) -> Panel:
    found: Panel = {}
    for members in sets:
        if all(name in panel for name in members):
            found |= mixed(panel, method, members)
    return found


def _leak(single: Panel, leaking: Scores) -> Panel:
    theirs = only(single, _TRIO) | {"Mahalanobis": leaking}
    floored = {name: _floored(scores) for name, scores in theirs.items()}
    return (
        only(single, ["Mahalanobis"])
        | marked(only(theirs, ["Mahalanobis"]), "leaking")
        | mixed(single, "fisher", _TRIO)
        | marked(mixed(floored, "fisher", _TRIO), "leaking")
        | mixed(single, "fisher", _TRIO[:2])
    )


def _floored(scores: Scores) -> Scores:
    """The paper's p-values stop at 1 / (n + 1). Ours go on falling, which would hide the leak."""
    calibration = scores[CALIBRATION]
    ceiling = np.nextafter(calibration[np.isfinite(calibration)].max(), np.inf)
    return {part: np.where(np.isfinite(s), np.minimum(s, ceiling), s) for part, s in scores.items()}
