"""A small point network, trained on the user's own objects. Only training needs torch."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ood_monitor.detectors.detector import Detector, TrainingSet
from ood_monitor.detectors.mahalanobis import Mahalanobis
from ood_monitor.detectors.vectors import Matrix, in_blocks, require_features
from ood_monitor.features.extractor import Features
from ood_monitor.schema import Arrays, Floats

LEAST_OF_A_CLASS = 10

_POINT_LAYERS = ((3, 32), (32, 64))
_OBJECT_LAYERS = ((128, 64), (64, 32))
_LAYERS = (*_POINT_LAYERS, *_OBJECT_LAYERS)
_BATCH = 48
_TRAINING_POINTS = 32
_LEARNING_RATE = 0.01
_JITTER = 0.03
_LEAST_STRETCH, _MOST_STRETCH = 0.3, 1.2
"""As natural logarithms: by a factor of 1.35 to 3.3, or its inverse."""
_DISTANCE = Mahalanobis(features=("embedding",), form="class_conditional", shrinkage=0.01)


class PointEncoder(Detector):
    """The class-conditional Mahalanobis distance of a PointNet's embedding (Qi et al., 2017).

    The network learns to tell the classes, if there are labels, from each other and from copies
    that are stretched out of shape. The copies keep its embedding sensitive to unknown shapes.
    """

    type: Literal["point_encoder"] = "point_encoder"
    features: tuple[Literal["points"]] = ("points",)
    steps: int = Field(1000, ge=10, le=100_000)

    def fit(self, training: TrainingSet) -> Arrays:
        require_features(training.features, self.features)
        rows = training.features[self.features[0]]
        classes = common_classes(training.labels, len(rows))
        fitted = _train(rows.reshape(len(rows), -1, 3), classes, self.steps, training.seed)
        blocks = np.array_split(rows, -(-len(rows) // 256))
        embedding = np.concatenate([_embedding(fitted, block) for block in blocks])
        return fitted | _DISTANCE.fit(TrainingSet({"embedding": embedding}, classes))

    def score(self, fitted: Arrays, features: Features) -> Floats:
        return in_blocks(
            features,
            self.features,
            features[self.features[0]].shape[-1] * _POINT_LAYERS[-1][1],
            lambda rows: _DISTANCE.score(fitted, {"embedding": _embedding(fitted, rows)}),
        )


def common_classes(labels: NDArray[np.int64] | None, rows: int) -> NDArray[np.int64]:
    """Classes numbered from 0. Rare ones, such as a marker namespace per object, count as one."""
    if labels is None:
        return np.zeros(rows, np.int64)
    _, members, counts = np.unique(labels, return_inverse=True, return_counts=True)
    merged = np.where(counts[members] >= LEAST_OF_A_CLASS, members, -1)
    return np.unique(merged, return_inverse=True)[1].astype(np.int64)


def _forward(xp: Any, layers: Sequence[tuple[Any, Any]], points: Any) -> Any:
    """`xp` is NumPy or torch, so that one definition of the network both trains and scores."""
    hidden = points
    for index, (weight, bias) in enumerate(layers):
        if index == len(_POINT_LAYERS):
            hidden = xp.concatenate([xp.amax(hidden, 1), hidden.mean(1)], 1)
        hidden = (hidden @ weight + bias).clip(min=0)
    return hidden


def _embedding(fitted: Arrays, rows: Matrix) -> Matrix:
    layers = [(fitted[f"weight{i}"], fitted[f"bias{i}"]) for i in range(len(_LAYERS))]
    embedding: Matrix = _forward(np, layers, rows.reshape(len(rows), -1, 3))
    return embedding


def _train(clouds: Floats, classes: NDArray[np.int64], steps: int, seed: int) -> Arrays:
    import torch

    rng = np.random.default_rng(seed)
    stretched = int(classes.max()) + 1
    *layers, (head, head_bias) = parameters = [
        (
            torch.tensor(rng.normal(0, (2 / shape[0]) ** 0.5, shape)).float().requires_grad_(),
            torch.zeros(shape[1], requires_grad=True),
        )
        for shape in (*_LAYERS, (_LAYERS[-1][1], stretched + 1))
    ]
    optimizer = torch.optim.AdamW([each for layer in parameters for each in layer])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _LEARNING_RATE, total_steps=steps)
    # Rare classes are drawn more often than they occur.
    chances = np.bincount(classes)[classes] ** -0.5
    threads = torch.get_num_threads()
    # Folds train side by side, and the number of threads would change the rounding.
    torch.set_num_threads(1)
    try:
        for rows in rng.choice(len(clouds), (steps, 2 * _BATCH), p=chances / chances.sum()):
            batch = clouds[rows][:, rng.permutation(clouds.shape[1])[:_TRAINING_POINTS]]
            batch *= np.exp(_log_scales(rng))[:, None]
            targets = np.concatenate([classes[rows[:_BATCH]], np.full(_BATCH, stretched)])
            logits = _forward(torch, layers, torch.from_numpy(batch)) @ head + head_bias
            loss: Any = torch.nn.functional.cross_entropy(logits, torch.from_numpy(targets))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
    finally:
        torch.set_num_threads(threads)
    return {
        f"{name}{index}": parameter.detach().numpy()
        for index, layer in enumerate(layers)
        for name, parameter in zip(("weight", "bias"), layer, strict=True)
    }


def _log_scales(rng: np.random.Generator) -> Floats:
    """By axis: half a batch is barely changed, and half is stretched along at least one."""
    far = rng.uniform(-_MOST_STRETCH, _MOST_STRETCH, (_BATCH, 3)) * (rng.random((_BATCH, 3)) < 0.5)
    surely = rng.uniform(_LEAST_STRETCH, _MOST_STRETCH, _BATCH) * rng.choice([-1, 1], _BATCH)
    far[np.arange(_BATCH), rng.integers(3, size=_BATCH)] = surely
    return np.concatenate([rng.normal(0, _JITTER, (_BATCH, 3)), far])
