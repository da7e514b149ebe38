"""`ood-monitor benchmark cifar`, `pug` and `nuscenes`: the paper's experiments."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ood_monitor.cli.console import progress
from ood_monitor.cli.options import BenchmarkData, NewFolder, data_set
from ood_monitor.errors import ConfigError
from ood_monitor.files import require_free

if TYPE_CHECKING:
    from ood_monitor.evaluation.benchmarks.paper.options import CameraOptions
    from ood_monitor.evaluation.benchmarks.paper.results import Results

Seed = Annotated[int, Option(min=0, max=2**31, help="Fixes the split and the training.")]
Seeds = Annotated[int, Option(min=1, max=100, help="Runs, each with the next seed.")]
FineTune = Annotated[
    bool, Option("--fine-tune/--probe", help="Train all of ResNet-50, or only its last layer.")
]
Size = Annotated[int, Option(min=32, max=1024, help="The side of ResNet-50's input.")]
Odin = Annotated[bool, Option(help="Run ODIN, which takes a gradient for every image.")]
Views = Annotated[
    int, Option("--tta", min=0, max=100, help="Views for test-time augmentation. The paper has 10.")
]
Outliers = Annotated[
    Path | None,
    Option(exists=True, help="A folder or .npz of unrelated images, for outlier exposure."),
]
Clip = Annotated[
    Path | None,
    Option(exists=True, dir_okay=False, help="CLIP ViT-B/16's weights in timm's layout."),
]


def cifar(
    data: BenchmarkData,
    output: NewFolder,
    fine_tune: FineTune = False,
    size: Size = 128,
    odin: Odin = True,
    views: Views = 0,
    outliers: Outliers = None,
    clip: Clip = None,
    seed: Seed = 42,
    seeds: Seeds = 1,
) -> None:
    """Rerun the paper on CIFAR-10 against CIFAR-100 and SVHN."""
    require_free(output, overwrite=False)
    options = _camera_options(fine_tune, size, odin, views, outliers, clip, seed, seeds)

    from ood_monitor.evaluation.benchmarks.paper.cifar import run_cifar

    _deliver(run_cifar(data_set(data, "cifar"), options, progress), output)


def pug(
    data: BenchmarkData,
    output: NewFolder,
    fine_tune: FineTune = True,
    size: Size = 224,
    odin: Odin = False,
    views: Views = 0,
    outliers: Outliers = None,
    clip: Clip = None,
    seed: Seed = 42,
    seeds: Seeds = 1,
) -> None:
    """Rerun the paper on PUG: Animals, from the unpacked tarball or the hub's Parquet shards."""
    require_free(output, overwrite=False)
    options = _camera_options(fine_tune, size, odin, views, outliers, clip, seed, seeds)

    from ood_monitor.evaluation.benchmarks.paper.pug import run_pug

    _deliver(run_pug(data_set(data, "pug"), options, progress), output)


def nuscenes(
    data: BenchmarkData,
    output: NewFolder,
    version: Annotated[
        str | None, Option(help="The tables to use, where the folder holds several.")
    ] = None,
    seed: Seed = 42,
    seeds: Seeds = 1,
) -> None:
    """Rerun the paper on the LiDAR objects of nuScenes: unknown classes, and degraded points."""
    require_free(output, overwrite=False)

    from ood_monitor.evaluation.benchmarks.paper.nuscenes import run_nuscenes

    folder = data_set(data, "nuscenes")
    _deliver(run_nuscenes(folder, version, range(seed, seed + seeds), progress), output)


def _camera_options(
    fine_tune: bool,
    size: int,
    odin: bool,
    views: int,
    outliers: Path | None,
    clip: Path | None,
    seed: int,
    seeds: int,
) -> "CameraOptions":
    if not find_spec("pytorch_ood"):
        raise ConfigError(
            "This benchmark compares with pytorch-ood. "
            "Run `scripts/setup benchmark`, or: pip install pytorch-ood"
        )

    from ood_monitor.evaluation.benchmarks.paper.options import CLIP, DINOV2, RESNET, CameraOptions
    from ood_monitor.training.recipe import Recipe

    return CameraOptions(
        classifier=RESNET.model_copy(update={"size": (size, size)}),
        dinov2=DINOV2,
        recipe=Recipe(method="fine_tune" if fine_tune else "probe", seed=seed),
        runs=seeds,
        clip=CLIP.model_copy(update={"checkpoint": clip.absolute()}) if clip else None,
        odin=odin,
        views=views,
        outliers=outliers,
    )


def _deliver(results: "Results", output: Path) -> None:
    from ood_monitor.cli.sections import deliver
    from ood_monitor.evaluation.benchmarks.paper.page import build_report

    report = build_report(results)
    deliver(report, output, report.sections)
