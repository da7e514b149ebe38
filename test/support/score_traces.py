"""Traces and flag streams at 10 Hz."""

import numpy as np

from ood_monitor.calibration.traces import Trace
from ood_monitor.stats.alarm import FlagStream

PERIOD_NS = 10**8


def stamps(frames):
    return 10**18 + PERIOD_NS * np.arange(frames)


def trace(unit, scores, drive="", **strata):
    return Trace(str(unit), strata, stamps(len(scores)), np.asarray(scores, float), drive)


def stream(flagged):
    flagged = [bool(flag) for flag in flagged]
    return FlagStream(stamps(len(flagged)).tolist(), flagged, [False] * len(flagged))
