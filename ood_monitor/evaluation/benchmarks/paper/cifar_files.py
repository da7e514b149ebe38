"""Reading CIFAR-10, CIFAR-100 and SVHN: as .npz files, or as they are published."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ood_monitor.calibration.plan import Rows
from ood_monitor.errors import RecordingError
from ood_monitor.evaluation.benchmarks.paper.scores import TEST
from ood_monitor.evaluation.benchmarks.paper.stills import Decode, Stills
from ood_monitor.progress import silent
from ood_monitor.sensors.frames import Picture
from ood_monitor.training.images import load_images

TRAINING = "training"
FILES = {
    TRAINING: "cifar10_train.npz",
    TEST: "cifar10_test.npz",
    "CIFAR-100": "cifar100_test.npz",
    "SVHN": "svhn_test.npz",
}
PUBLISHED_SIZES = {TRAINING: 50_000, TEST: 10_000, "CIFAR-100": 10_000, "SVHN": 26_032}

_SHAPE = (32, 32, 3)
_Labelled = tuple[NDArray[np.uint8], NDArray[Any]]


def read_cifar(folder: Path) -> tuple[Stills, dict[str, Rows]]:
    """All four sets as one, and the rows of each."""
    has_npz = any((folder / name).exists() for name in FILES.values())
    sets = [_npz(folder / name) for name in FILES.values()] if has_npz else _published(folder)
    images = np.concatenate([images for images, _ in sets])
    # By name, so that the training and test files agree even if one lacks a class.
    names = np.concatenate([labels.astype(str) for _, labels in sets])
    labels = np.unique(names, return_inverse=True)[1].astype(np.int64)

    def pictures(rows: Rows) -> Iterator[Decode]:
        return (partial(Picture, images[row]) for row in rows)

    ends = np.cumsum([len(labels) for _, labels in sets])
    rows = np.split(np.arange(len(images)), ends[:-1])
    return Stills(labels, pictures), dict(zip(FILES, rows, strict=True))


def _npz(file: Path) -> _Labelled:
    found = load_images(file, silent, labelled=True)
    first = found.read(0)
    if first.shape != _SHAPE or first.dtype != np.uint8:
        raise RecordingError(
            f"{file} holds {first.dtype} images of shape {first.shape}. They must be 32×32×3 uint8."
        )
    images = np.stack([found.read(row) for row in range(len(found.labels))])
    return images, np.array(found.classes)[found.labels]


def _published(folder: Path) -> list[_Labelled]:
    """torchvision checks each file's checksum before it unpickles it, and downloads nothing."""
    from torchvision.datasets import CIFAR10, CIFAR100, SVHN

    def opened(what: str, read: Callable[[], Any]) -> Any:
        try:
            return read()
        except RuntimeError:
            raise RecordingError(
                f"{folder} holds neither {', '.join(FILES.values())} nor an intact {what}. Give "
                "those four files, or unpack the published cifar-10-batches-py, cifar-100-python "
                "and SVHN's test_32x32.mat there."
            ) from None

    cifars = [
        opened(kind.base_folder, partial(kind, folder, train=train))
        for kind, train in ((CIFAR10, True), (CIFAR10, False), (CIFAR100, False))
    ]
    svhn = opened("test_32x32.mat", partial(SVHN, folder, split="test"))
    sets = [(cifar.data, np.array(cifar.targets)) for cifar in cifars]
    return [*sets, (svhn.data.transpose(0, 2, 3, 1), svhn.labels)]
