"""The most sensitive thresholds whose certified flagged share meets a target."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from ood_monitor.calibration.certificates import Selection, certify
from ood_monitor.calibration.claims import Shares
from ood_monitor.calibration.evidence import flagged_shares
from ood_monitor.calibration.operating_point import fit_operating_point
from ood_monitor.calibration.split import SplitRule
from ood_monitor.calibration.traces import Trace
from ood_monitor.errors import CalibrationError
from ood_monitor.profile.certificate import Certificate, Unit
from ood_monitor.profile.operating_point import OperatingPoint
from ood_monitor.stats.bounds import useful_units
from ood_monitor.stats.null import EmpiricalNull

# Candidates for α, as parts of the target, from the least sensitive to the most. Those over 1 can
# pass because cross-fitted nulls come from weaker models than the final one.
_CANDIDATES = (0.002, 0.01, 0.025, *(step / 20 for step in range(1, 21)), 1.15, 1.3, 1.5, 2.0)


@dataclass(frozen=True)
class Fitting:
    """What `fit_operating_point` needs of a sensor."""

    traces: Sequence[Trace]
    null: EmpiricalNull
    period_s: float | None


def certify_target(
    fitting: Mapping[str, Fitting],
    traces: Mapping[str, Sequence[Trace]],
    *,
    target: float,
    unit: Unit = "drive",
    delta: float = 0.05,
    rule: SplitRule | None = None,
) -> tuple[dict[str, OperatingPoint], Certificate]:
    """Test candidates in a fixed order and stop at the first whose bound misses the target.

    A wrong choice needs the first candidate that is truly over the target to pass its test, which
    has probability at most δ. Raises CalibrationError where no candidate passes; given the
    `rule` that split the units, it also says how many to record in all.
    """
    if not 0 < target < 1:
        raise CalibrationError(f"the target is a share between 0 and 1, such as 0.05, not {target}")
    alphas, candidates, refusals = {}, {}, []
    for name, sensor in sorted(fitting.items()):
        grid = _candidates(sensor.null, target)
        candidates[name] = len(grid)
        shares_at = partial(flagged_shares, traces.get(name, ()), unit=unit)
        if (threshold := _select(grid, shares_at, target, delta)) is None:
            refusals.append(f"{name} {_shortfall(shares_at(max(grid)), target, delta, rule)}")
        else:
            alphas[name] = grid[threshold]
    if refusals:
        raise CalibrationError(f"Cannot certify {target * 100:g}%: {'; '.join(refusals)}")
    points = {
        name: fit_operating_point(sensor.traces, sensor.null, alphas[name], sensor.period_s)
        for name, sensor in fitting.items()
    }
    selection = Selection(target, candidates)
    return points, certify(points, traces, unit=unit, delta=delta, selection=selection)


def _candidates(null: EmpiricalNull, target: float) -> dict[float, float]:
    """Each distinct threshold with its α. The certifying units have no say in them."""
    alphas = [max(part * target, null.least_p_value) for part in _CANDIDATES if part * target < 1]
    return {null.threshold(alpha): alpha for alpha in alphas}


def _select(
    thresholds: Iterable[float], shares_at: Callable[[float], Shares], target: float, delta: float
) -> float | None:
    """The last threshold before the first that fails."""
    passed = None
    for threshold in thresholds:
        shares = shares_at(threshold)
        if not shares.suffice(delta) or shares.bound(delta) > target:
            break
        passed = threshold
    return passed


def _shortfall(shares: Shares, target: float, delta: float, rule: SplitRule | None) -> str:
    """What stands between the least sensitive candidate and the target."""
    units, needed = len(shares.values), shares.units_needed(target, delta)
    if needed is None:
        return (
            f"flags {shares.values.mean():.1%} even at its least sensitive threshold, so no number "
            f"of such {shares.unit}s is enough: look for invalid frames and for conditions that "
            "the fitting data lacks, or raise the target"
        )
    needed = max(needed, useful_units(delta), units + 1)
    in_all = f" ({rule.units_for(needed)} in all, with those that fit)" if rule else ""
    return (
        f"has {units} certifying {shares.unit}s and needs at least {needed - units} more like "
        f"them{in_all}, or a higher target"
    )
