"""CIFAR-10 against CIFAR-100 and SVHN."""

from pathlib import Path

import numpy as np

from ood_monitor.calibration.plan import Rows
from ood_monitor.evaluation.benchmarks.paper.camera import PAPERS_FISHER, CameraBenchmark
from ood_monitor.evaluation.benchmarks.paper.camera_scores import describe_frozen, judged
from ood_monitor.evaluation.benchmarks.paper.cifar_files import (
    PUBLISHED_SIZES,
    TRAINING,
    read_cifar,
)
from ood_monitor.evaluation.benchmarks.paper.judging import ALPHA, DELTA, require_enough
from ood_monitor.evaluation.benchmarks.paper.options import CameraOptions
from ood_monitor.evaluation.benchmarks.paper.results import Results
from ood_monitor.evaluation.benchmarks.paper.scores import CALIBRATION, FITTING, Parts, only
from ood_monitor.evaluation.benchmarks.paper.selection import LEGEND, SELECTION, Fusions
from ood_monitor.progress import Progress, silent

_SHIFTS = ("CIFAR-100", "SVHN")
_NOTE = (
    "The fusion that was chosen without the test sets, on frozen DINOv2, and the paper's Fisher "
    "mix on the classifier."
)


def run_cifar(folder: Path, options: CameraOptions, progress: Progress = silent) -> Results:
    stills, sets = read_cifar(folder)
    splits = [(recipe, split_cifar(sets, recipe.seed)) for recipe in options.recipes()]
    require_enough(splits[0][1], "image")
    frozen = describe_frozen(stills, options, progress)
    benchmark = CameraBenchmark("cifar", stills, _SHIFTS, frozen, options, progress)

    runs = []
    for recipe, parts in splits:
        fusions = Fusions(frozen, stills.labels, parts[FITTING])
        choice = fusions.choose(parts[SELECTION], progress)
        scored = benchmark.score(parts, recipe)
        headline = fusions.chosen(choice, judged(scored.parts, _SHIFTS))
        headline |= only(scored.panels["methods"], [PAPERS_FISHER])
        runs.append(benchmark.judge(scored, headline, _NOTE, choice))
    sizes = {name: len(rows) for name, rows in sets.items()}
    counts = [f"{size:,} of {PUBLISHED_SIZES[name]:,} {name}" for name, size in sizes.items()]
    return Results(
        benchmark="cifar",
        full_data_set=sizes == PUBLISHED_SIZES,
        data=f"They ran on {', '.join(counts[:-1])} and {counts[-1]} images.",
        setup=[*benchmark.setup(), LEGEND],
        alpha=ALPHA,
        delta=DELTA,
        runs=runs,
    )


def split_cifar(sets: dict[str, Rows], seed: int) -> Parts:
    """A sixth of the training images chooses the fusion, and another sixth calibrates."""
    shuffled = np.random.default_rng(seed).permutation(sets[TRAINING])
    sixth = len(shuffled) // 6
    pieces = np.split(shuffled, [len(shuffled) - 2 * sixth, len(shuffled) - sixth])
    parts = dict(zip((FITTING, SELECTION, CALIBRATION), map(np.sort, pieces), strict=True))
    return parts | {name: rows for name, rows in sets.items() if name != TRAINING}
