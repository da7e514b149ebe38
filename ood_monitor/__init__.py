"""Certified out-of-distribution monitoring of camera and LiDAR frames."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ood_monitor.errors import OodMonitorError
from ood_monitor.monitor.verdict import Verdict

if TYPE_CHECKING:
    from ood_monitor.monitor.monitor import Monitor
    from ood_monitor.monitor.objects import ObjectMonitor
else:

    def __getattr__(name: str) -> Any:
        # Importing the monitor takes most of a second, which `--help` should not wait for.
        if name == "Monitor":
            return import_module("ood_monitor.monitor.monitor").Monitor
        if name == "ObjectMonitor":
            return import_module("ood_monitor.monitor.objects").ObjectMonitor
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = ["Monitor", "ObjectMonitor", "OodMonitorError", "Verdict"]
