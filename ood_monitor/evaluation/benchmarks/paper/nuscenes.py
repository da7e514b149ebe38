"""The paper's LiDAR benchmark: objects of unknown classes, and degraded ones, in nuScenes."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ood_monitor.calibration.plan import Rows
from ood_monitor.config import ObjectChain, load_config
from ood_monitor.errors import CalibrationError
from ood_monitor.evaluation.benchmarks.objects import DEGRADATIONS
from ood_monitor.evaluation.benchmarks.paper.facts import UNKNOWN_OBJECTS
from ood_monitor.evaluation.benchmarks.paper.judging import ALPHA, DELTA, Judge, require_enough
from ood_monitor.evaluation.benchmarks.paper.nuscenes_objects import CLEAN, Objects, read_objects
from ood_monitor.evaluation.benchmarks.paper.results import Results, Run
from ood_monitor.evaluation.benchmarks.paper.scores import (
    CALIBRATION,
    FITTING,
    TEST,
    fit_all,
    marked,
    mixed,
    only,
    score_parts,
    training_set,
)
from ood_monitor.progress import Progress, silent
from ood_monitor.recordings.datasets.nuscenes_tables import Tables, choose_version
from ood_monitor.words import counted

FULL_VERSION, FULL_SCENES = "v1.0-trainval", 850

_NAMES = {"msp": "MSP", "energy": "Energy", "knn": "KNN"}
_PAIR = ("MSP", "KNN")


def run_nuscenes(
    folder: Path, version: str | None, seeds: Iterable[int], progress: Progress = silent
) -> Results:
    version, chain = choose_version(folder, version), load_config("paper").objects
    objects = read_objects(Tables(folder, version), chain.features, progress)
    runs = [_run(objects, chain, seed) for seed in seeds]
    logs = counted(len(np.unique(objects.logs)), "log")
    return Results(
        benchmark="nuscenes",
        full_data_set=(version, objects.scenes) == (FULL_VERSION, FULL_SCENES),
        data=f"They ran on {counted(objects.scenes, 'scene')} in {logs} of {version}, "
        f"and {FULL_VERSION} has {FULL_SCENES}.",
        setup=[
            "The ten classes of the detection task are known, and all others are unknown. An "
            f"object or degraded copy with fewer than {chain.features.min_points} points is left "
            "out. The paper does not give its descriptor or classifier: these are those of the "
            "preset `paper`.",
            "Each log serves one part, and shifted objects come from the test logs. Intervals "
            "resample logs. The bound that counts logs is on the mean of their flagged shares.",
        ],
        alpha=ALPHA,
        delta=DELTA,
        runs=runs,
    )


def split_objects(objects: Objects, seed: int) -> dict[str, Rows]:
    """Two fifths of the logs fit, one calibrates and two test. Empty shifts are left out."""
    logs = np.random.default_rng(seed).permutation(np.unique(objects.logs))
    if len(logs) < 3:
        raise CalibrationError(
            f"These scenes come from {counted(len(logs), 'log')}. Fitting, calibration and testing "
            "each need their own: give scenes of three logs or more."
        )
    fitting, calibrating = round(0.4 * len(logs)), round(0.2 * len(logs))
    fits, calibrates, tests = (
        np.isin(objects.logs, own) for own in np.split(logs, [fitting, fitting + calibrating])
    )
    nominal = objects.is_known & (objects.degradations == CLEAN)
    unknown = tests & ~objects.is_known
    needed = {
        FITTING: nominal & fits,
        CALIBRATION: nominal & calibrates,
        TEST: nominal & tests,
        UNKNOWN_OBJECTS: unknown,
    }
    parts = {name: np.flatnonzero(mask) for name, mask in needed.items()}
    require_enough(parts, "object")
    others = {str(n): unknown & (objects.classes == n) for n in np.unique(objects.classes[unknown])}
    others |= {name: tests & (objects.degradations == name) for name in DEGRADATIONS}
    return parts | {name: np.flatnonzero(mask) for name, mask in others.items() if mask.any()}


def _run(objects: Objects, chain: ObjectChain, seed: int) -> Run:
    parts = split_objects(objects, seed)
    judged = {name: rows for name, rows in parts.items() if name != FITTING}
    labels = np.unique(objects.classes, return_inverse=True)[1].astype(np.int64)
    training = training_set(objects.table, parts[FITTING], labels, seed)
    detectors = {name: chain.detectors[key] for key, name in _NAMES.items()}
    single = score_parts(fit_all(detectors, training), objects.table, judged)
    judge = Judge("nuscenes", {name: objects.logs[rows] for name, rows in judged.items()})
    logs = judge.drives[CALIBRATION]

    pair = mixed(single, "fisher", _PAIR, logs)
    mixes = mixed(single, "fisher", list(single), logs)
    mixes |= mixed(single, "fisher", ("MSP", "Energy"), logs)
    leaking = mixed(single, "fisher", _PAIR, anchor=TEST)
    classes = [name for name in judged if name in objects.classes]
    comparisons = {
        "headline": judge.compare(
            "Headline",
            "The paper's best mix, fixed beforehand, and its best single score.",
            pair | only(single, ["MSP"]),
            [UNKNOWN_OBJECTS],
        ),
        "methods": judge.compare(
            "Unknown objects",
            "The leaking row takes its p-values from the nominal test objects, as the paper does.",
            single | pair | mixes | marked(leaking, "leaking"),
            [UNKNOWN_OBJECTS],
        ),
        "classes": judge.compare(
            "By unknown class", "The set-up gives each class's size.", single | pair, classes
        ),
    }
    if degraded := [name for name in DEGRADATIONS if name in judged]:
        comparisons["degradation"] = judge.compare(
            "Degraded objects",
            "All clean test objects against the copies that still have enough points.",
            single | pair | mixed(single, "stouffer", _PAIR, logs),
            degraded,
        )
    ((name, scores),) = pair.items()
    return Run(
        seed=seed,
        sizes={part: len(rows) for part, rows in parts.items()},
        headline=name,
        comparisons=comparisons,
        bounds=[
            judge.bound_by_drive(scores, "log", len(classes)),
            judge.bound_by_row(scores, "object", len(classes)),
        ],
    )
