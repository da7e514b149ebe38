"""A sensor's threshold, alarm and drift settings, from its fitting drives alone."""

from collections.abc import Sequence

import numpy as np

from ood_monitor.calibration.traces import Trace
from ood_monitor.errors import CalibrationError
from ood_monitor.profile.operating_point import OperatingPoint
from ood_monitor.stats.alarm import alarms_and_hours, fit_alarm
from ood_monitor.stats.drift import fit_drift
from ood_monitor.stats.null import EmpiricalNull

_BORDERLINE_ALPHAS = 2
_CAP_HEADROOM = 2


def fit_null(traces: Sequence[Trace]) -> EmpiricalNull:
    """The null of cross-fitted traces, each weighing the same."""
    sizes = [len(trace.scores) for trace in traces]
    return EmpiricalNull.fit(
        np.concatenate([trace.scores for trace in traces]), np.repeat(range(len(sizes)), sizes)
    )


def fit_operating_point(
    traces: Sequence[Trace], null: EmpiricalNull, alpha: float, period_s: float | None
) -> OperatingPoint:
    """From cross-fitted traces and their null. With no `period_s` there is no alarm."""
    try:
        threshold = null.threshold(alpha)
    except ValueError as error:
        raise CalibrationError(f"{error}: give more nominal frames, or another α") from error
    borderline = null.threshold(min(_BORDERLINE_ALPHAS * alpha, (1 + alpha) / 2))
    point = OperatingPoint(alpha=alpha, threshold=threshold, borderline_threshold=borderline)
    if period_s is None:
        return point
    streams = [trace.stream(threshold) for trace in traces]
    alarm = fit_alarm(streams, period_s)
    alarms, hours = np.array([alarms_and_hours(alarm, stream) for stream in streams]).T
    # Room for the worst rate seen, and for one alarm in a drive of the usual length.
    worst_rate = max((alarms / hours).max(), 1 / np.median(hours))
    return point.model_copy(
        update={
            "alarm": alarm,
            "drift": fit_drift(streams, period_s, alpha),
            "alarms_per_hour_cap": float(np.ceil(_CAP_HEADROOM * worst_rate)),
        }
    )
