"""Folds in which no frame is scored by a model that saw it, or saw its neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ood_monitor.calibration.plan import Rows, spread

FOLDS = 5
LEAST_FITTING_ROWS = 8
MOST_FITTING_ROWS = 10_000
GAP_S = 30.0
GAP_SHARE = 0.1


@dataclass(frozen=True)
class Fold:
    fitting: Rows
    held_out: Rows


def balanced(parts: Sequence[Rows]) -> Rows:
    """The rows to fit on: all, or a bounded sample in which long drives give way first."""
    room, sample = MOST_FITTING_ROWS, []
    for index, rows in enumerate(sorted(parts, key=len)):
        sample.append(spread(rows, -(-room // (len(parts) - index))))
        room -= len(sample[-1])
    return np.sort(np.concatenate(sample))


def folds_by_part(parts: Sequence[Rows]) -> list[Fold] | None:
    """Whole drives, or stills, are held out. None if too little would be left to fit on."""
    count = min(FOLDS, len(parts))
    if count < 2:
        return None
    folds = [
        Fold(
            balanced([rows for index, rows in enumerate(parts) if index % count != fold]),
            np.concatenate(parts[fold::count]),
        )
        for fold in range(count)
    ]
    return folds if all(len(fold.fitting) >= LEAST_FITTING_ROWS for fold in folds) else None


def folds_by_time(rows: Rows, period_s: float) -> list[Fold]:
    """Blocks of one drive are held out, and the frames just before and after them are not used."""
    gap = max(1, round(min(GAP_S / period_s, GAP_SHARE * len(rows))))
    return [
        Fold(
            balanced(
                [np.concatenate([rows[: max(block[0] - gap, 0)], rows[block[-1] + 1 + gap :]])]
            ),
            rows[block],
        )
        for block in np.array_split(np.arange(len(rows)), FOLDS)
    ]
