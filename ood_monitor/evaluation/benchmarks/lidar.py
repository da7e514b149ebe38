"""The LiDAR benchmark: sweeps, then objects."""

from dataclasses import replace
from pathlib import Path

from ood_monitor.config import load_config
from ood_monitor.errors import RecordingError
from ood_monitor.evaluation.benchmarks.objects import ObjectBenchmark, benchmark_objects
from ood_monitor.evaluation.benchmarks.objects_report import object_sections
from ood_monitor.evaluation.benchmarks.sweeps import (
    SweepBenchmark,
    benchmark_sweeps,
    sweep_sections,
)
from ood_monitor.evaluation.report import Report
from ood_monitor.progress import Progress, silent
from ood_monitor.schema import Schema

INPUTS = ("drive_a", "drive_c", "objects.npz")


class LidarBenchmark(Schema):
    sweeps: SweepBenchmark
    objects: ObjectBenchmark


def benchmark_lidar(data: Path, progress: Progress = silent) -> Report:
    if missing := [name for name in INPUTS if not (data / name).exists()]:
        raise RecordingError(f"The LiDAR benchmark needs {', '.join(missing)} in {data}.")
    calibration, judged, objects = (data / name for name in INPUTS)
    config = load_config()
    result = LidarBenchmark(
        sweeps=benchmark_sweeps(calibration, judged, config, progress),
        objects=benchmark_objects(objects, config, progress),
    )
    parts = {"Sweeps": sweep_sections(result.sweeps), "Objects": object_sections(result.objects)}
    return Report(
        "Degraded sweeps and unknown objects",
        "Real sweeps and objects from KITTI (Geiger, Lenz, Stiller and Urtasun), with injected "
        "faults, judged by monitors that were not calibrated on them.",
        [replace(section, part=part) for part, sections in parts.items() for section in sections],
        result,
    )
