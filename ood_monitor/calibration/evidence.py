"""What an operating point does on the certifying units."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from ood_monitor.calibration.claims import DriveAlarms, Shares
from ood_monitor.calibration.traces import Trace
from ood_monitor.errors import CalibrationError
from ood_monitor.profile.certificate import BlockDependence, Unit
from ood_monitor.profile.operating_point import OperatingPoint
from ood_monitor.stats.alarm import alarms_and_hours
from ood_monitor.stats.dependence import between_group_share, lag_autocorrelation


def flagged_shares(traces: Sequence[Trace], threshold: float, unit: Unit) -> Shares:
    flags = [trace.flagged(threshold) for trace in traces]
    # The objects of one still are not independent, so they give one share between them.
    if unit == "frame" and all(trace.unscored is None for trace in traces):
        return Shares(np.concatenate([np.empty(0), *flags]), unit, yes_or_no=True)
    return Shares(np.array([np.count_nonzero(flag) / len(flag) for flag in flags]), unit)


class SensorEvidence:
    def __init__(self, point: OperatingPoint, traces: Sequence[Trace], unit: Unit) -> None:
        for name, times in Counter(trace.unit for trace in traces).items():
            if times > 1:
                raise CalibrationError(f"{name} is given {times} times, but may certify only once")
        # Blocks come in time order. Sorting the others keeps even the rounding free of their order.
        self.traces = traces if unit == "block" else sorted(traces, key=lambda trace: trace.unit)
        self.point = point
        self.shares = flagged_shares(self.traces, point.threshold, unit)
        self.strata = {
            name: {value: flagged_shares(of, point.threshold, unit) for value, of in values.items()}
            for name, values in _by_stratum(self.traces).items()
        }
        self.alarms = _drive_alarms(point, self.traces) if unit == "drive" else None

    @property
    def all_shares(self) -> list[Shares]:
        """One for each claim that could be made."""
        strata = [shares for values in self.strata.values() for shares in values.values()]
        return [self.shares, *strata, *(self.alarms.shares if self.alarms else ())]

    def block_dependence(self) -> BlockDependence | None:
        if self.shares.unit != "block" or not self.traces:
            return None
        by_drive = defaultdict(list)
        for trace, share in zip(self.traces, self.shares.values, strict=True):
            by_drive[trace.drive].append(share)
        series = list(by_drive.values())
        return BlockDependence(
            drives=len(series),
            lag_1_autocorrelation=lag_autocorrelation(series),
            between_drive_share=between_group_share(series),
        )


def rig_alarms(sensors: Sequence[SensorEvidence]) -> DriveAlarms:
    """Over the drives that all share: every sensor's alarms, in the shortest sensor's hours.

    Alarms that overlap count apart, so the rig's own rate is no higher, and no common clock is
    needed.
    """
    shared = set.intersection(*({trace.unit for trace in sensor.traces} for sensor in sensors))
    parts = [
        (sensor.alarms, [i for i, trace in enumerate(sensor.traces) if trace.unit in shared])
        for sensor in sensors
        if sensor.alarms
    ]
    return DriveAlarms(
        alarms=np.sum([part.alarms[rows] for part, rows in parts], axis=0),
        hours=np.min([part.hours[rows] for part, rows in parts], axis=0),
        cap=sum(part.cap for part, _ in parts),
    )


def _drive_alarms(point: OperatingPoint, traces: Sequence[Trace]) -> DriveAlarms | None:
    if point.alarm is None:
        return None
    rows = [alarms_and_hours(point.alarm, trace.stream(point.threshold)) for trace in traces]
    alarms, hours = np.reshape(rows, (-1, 2)).T
    return DriveAlarms(alarms, hours, point.alarms_per_hour_cap)


def _by_stratum(traces: Sequence[Trace]) -> dict[str, dict[str, list[Trace]]]:
    strata: dict[str, dict[str, list[Trace]]] = {}
    members = [(stratum, trace) for trace in traces for stratum in trace.strata.items()]
    for (name, value), trace in sorted(members, key=lambda member: member[0]):
        strata.setdefault(name, {}).setdefault(value, []).append(trace)
    return strata
