"""Fitting detectors on one part of a data set, and scoring and fusing the others."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ood_monitor.calibration.plan import Rows
from ood_monitor.calibration.table import FeatureTable
from ood_monitor.detectors.detector import Detector, TrainingSet
from ood_monitor.features.extractor import Features
from ood_monitor.schema import Floats
from ood_monitor.stats.fusion import FusionMethod, fuse
from ood_monitor.stats.null import EmpiricalNull

FITTING, CALIBRATION, TEST = "fitting", "calibration", "test"

Parts = Mapping[str, Rows]
Fitted = Callable[[Features], Floats]
Scores = dict[str, Floats]
"""One detector's or mix's scores of each part: calibration, the nominal test part, each shift."""
Panel = dict[str, Scores]
"""By the name under which a score is printed, and under which the paper's figure is looked up."""

_METHOD_NAMES = {"fisher": "Fisher", "stouffer": "Stouffer", "min_p": "min-p", "z_mean": "z-mean"}


def training_set(
    table: FeatureTable, rows: Rows, labels: NDArray[np.int64], seed: int
) -> TrainingSet:
    valid = rows[table.is_valid(rows)]
    return TrainingSet(table.take(valid), labels[valid], seed=seed)


def fit_all(detectors: Mapping[str, Detector], training: TrainingSet) -> dict[str, Fitted]:
    return {name: partial(each.score, each.fit(training)) for name, each in detectors.items()}


def score_parts(fitted: Mapping[str, Fitted], table: FeatureTable, parts: Parts) -> Panel:
    """One pass over the table serves every detector. Invalid frames count as flagged."""
    panel: Panel = {name: {} for name in fitted}
    for part, rows in parts.items():
        valid = table.is_valid(rows)
        columns = np.full((len(rows), len(fitted)), np.inf)
        if valid.any():
            columns[valid] = table.apply(
                lambda features: np.column_stack([score(features) for score in fitted.values()]),
                rows[valid],
            )
        for name, column in zip(fitted, columns.T, strict=True):
            panel[name][part] = np.where(np.isfinite(column), column, np.inf)
    return panel


def mix_name(method: FusionMethod, members: Sequence[str]) -> str:
    return members[0] if len(members) == 1 else f"{_METHOD_NAMES[method]}({', '.join(members)})"


def mixed(
    panel: Panel,
    method: FusionMethod,
    members: Sequence[str],
    groups: NDArray[np.intp] | None = None,
    anchor: str = CALIBRATION,
) -> Panel:
    """The one mix, against nulls of the part `anchor`, whose drives `groups` gives."""
    if len(members) == 1:
        return only(panel, members)
    nulls = [EmpiricalNull.fit(panel[name][anchor], groups) for name in members]
    fused = {
        part: fuse(method, nulls, np.column_stack([panel[name][part] for name in members]))
        for part in panel[members[0]]
    }
    return {mix_name(method, members): fused}


def only(panel: Panel, names: Sequence[str]) -> Panel:
    return {name: panel[name] for name in names}


def marked(panel: Panel, mark: str) -> Panel:
    return {f"{name}, {mark}": scores for name, scores in panel.items()}
