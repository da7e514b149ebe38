"""From scores to figures. Every threshold comes from the calibration part."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ood_monitor.calibration.claims import Shares
from ood_monitor.errors import CalibrationError
from ood_monitor.evaluation.benchmarks.paper.facts import Benchmark, cited_auroc
from ood_monitor.evaluation.benchmarks.paper.results import Bound, Cell, Comparison, Gain
from ood_monitor.evaluation.benchmarks.paper.scores import CALIBRATION, TEST, Panel, Parts, Scores
from ood_monitor.stats.bootstrap import Scored, separation
from ood_monitor.stats.bounds import hoeffding_margin
from ood_monitor.stats.delong import delong_p_values, error_terms, place
from ood_monitor.stats.null import EmpiricalNull
from ood_monitor.words import counted

ALPHA = 0.05
DELTA = 0.05
_LEAST_ROWS = 2
_LEAST_CALIBRATION = round(1 / ALPHA) - 1


def require_enough(parts: Parts, unit: str) -> None:
    """Refuse a split that cannot be judged, before any long work."""
    for name, rows in parts.items():
        least = _LEAST_CALIBRATION if name == CALIBRATION else _LEAST_ROWS
        if len(rows) < least:
            raise CalibrationError(
                f"The {name} part has {counted(len(rows), unit)}, and needs at least {least}. "
                "Give more of the data set."
            )


@dataclass(frozen=True)
class Judge:
    benchmark: Benchmark
    drives: Mapping[str, NDArray[np.intp]] = field(default_factory=dict)
    """By part, the drive of each row. Without them, rows are independent stills."""

    def compare(self, title: str, note: str, panel: Panel, shifts: Sequence[str]) -> Comparison:
        cells = {
            name: {shift: self._cell(name, scores, shift) for shift in shifts}
            for name, scores in panel.items()
        }
        return Comparison(title=title, note=note, scores=cells)

    def scored(self, scores: Scores, part: str) -> Scored:
        return Scored(scores[part], self.drives.get(part))

    def threshold(self, scores: Scores) -> float:
        return EmpiricalNull.fit(scores[CALIBRATION], self.drives.get(CALIBRATION)).threshold(ALPHA)

    def bound_by_row(self, scores: Scores, unit: str, claims: int) -> Bound:
        """Counts every test row, as the paper does. It holds only if they are independent."""
        flagged = (scores[TEST] > self.threshold(scores)).astype(np.float64)
        shares = Shares(flagged, "frame", yes_or_no=True)
        return _bound(shares, unit, "Clopper–Pearson", claims, valid=TEST not in self.drives)

    def bound_by_drive(self, scores: Scores, unit: str, claims: int) -> Bound:
        _, drives, sizes = np.unique(self.drives[TEST], return_inverse=True, return_counts=True)
        shares = np.bincount(drives, scores[TEST] > self.threshold(scores)) / sizes
        return _bound(Shares(shares, "drive"), unit, "betting", claims, valid=True)

    def _cell(self, name: str, scores: Scores, shift: str) -> Cell:
        ours = separation(
            self.scored(scores, TEST), self.scored(scores, shift), self.threshold(scores)
        )
        paper, where = cited_auroc(self.benchmark, name, shift) or (None, None)
        return Cell(ours=ours, paper_auroc=paper, paper_place=where)


def delong_gain(scores: Scores, baseline: Scores, shift: str) -> Gain:
    """For independent stills."""
    ours, theirs = (place(each[TEST], [each[shift]]) for each in (scores, baseline))
    difference = ours[0].auroc - theirs[0].auroc
    error = np.linalg.norm(error_terms(ours) - error_terms(theirs))
    p_value = delong_p_values(np.array(difference), np.array(error))
    return Gain(difference=difference, p_value=float(p_value))


def _bound(shares: Shares, unit: str, method: str, claims: int, *, valid: bool) -> Bound:
    units = len(shares.values)
    return Bound(
        unit=unit,
        units=units,
        empirical=float(shares.values.mean()),
        bound=shares.bound(DELTA) if valid else None,
        method=method,
        hoeffding_margin=hoeffding_margin(units, DELTA),
        joint_hoeffding_margin=hoeffding_margin(units, DELTA, claims),
    )
