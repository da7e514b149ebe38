"""The four methods that only the benchmarks need, as pytorch-ood implements them."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version
from itertools import islice

import numpy as np
import torch
from numpy.typing import NDArray
from pytorch_ood.detector import ASH, DICE, ODIN, ReAct

from ood_monitor.calibration.plan import Rows
from ood_monitor.detectors.detector import TrainingSet
from ood_monitor.detectors.vectors import Matrix, in_blocks
from ood_monitor.evaluation.benchmarks.paper.scores import Fitted
from ood_monitor.evaluation.benchmarks.paper.stills import Stills
from ood_monitor.features.camera.remembered import RememberedOutputs
from ood_monitor.features.camera.resize import Pyramid
from ood_monitor.features.camera.setup import NetworkSetup
from ood_monitor.features.camera.sources import TimmSource
from ood_monitor.features.camera.timm_network import load_timm
from ood_monitor.features.extractor import Features
from ood_monitor.progress import Progress
from ood_monitor.schema import Floats
from ood_monitor.training.classifier import best_device

# The paper's settings. It gives none for DICE, which gets the same share as the other two.
_PERCENTILE = 0.9
_ODIN = {"temperature": 1000.0, "eps": 1.4e-3}
_ODIN_BATCH = 16


def fit_shaping(training: TrainingSet, pooled: str, logits: str) -> dict[str, Fitted]:
    """ReAct, ASH and DICE, which reshape the last layer's input or weights and take the energy."""
    weight, bias = map(torch.tensor, training.last_layers[logits])
    rows, labels = torch.tensor(training.features[pooled]), torch.tensor(training.labels)

    def head(maps: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.linear(maps.flatten(1), weight, bias)

    def scoring(predict: Callable[[torch.Tensor], torch.Tensor]) -> Fitted:
        def score_rows(block: Matrix) -> Floats:
            return predict(torch.tensor(block)).numpy()

        return partial(in_blocks, names=[pooled], width=weight.numel(), score=score_rows)

    react = ReAct(None, head, percentile=_PERCENTILE).fit_feature_maps(rows, labels)
    ash = ASH(None, head, percentile=_PERCENTILE)
    dice = DICE(None, weight, bias, _PERCENTILE).fit_features(rows, labels)
    return {
        "ReAct": scoring(react.predict_feature_maps),
        "ASH": scoring(lambda block: ash.predict_feature_maps(block[:, :, None, None])),
        "DICE": scoring(dice.predict_features),
    }


def odin_scores(
    source: TimmSource, setup: NetworkSetup, stills: Stills, rows: Rows, progress: Progress
) -> Floats:
    """ODIN needs the gradient at the input, so it runs in torch. Its scores are remembered."""
    device = best_device()
    network = load_timm(source).requires_grad_(False).to(device)
    odin = ODIN(network, norm_std=list(setup.std), **_ODIN)

    def infer(batch: NDArray[np.float32]) -> Features:
        pictures = torch.from_numpy(batch).to(device).permute(0, 3, 1, 2)
        return {"odin": odin.predict(pictures).cpu().numpy()}

    kept = RememberedOutputs(f"ODIN {_ODIN} {version('pytorch-ood')} {source.model} {setup}")
    scores = []
    with progress("ODIN", -(-len(rows) // _ODIN_BATCH)) as advance:
        for batch in _normalised_batches(setup, stills, rows):
            scores.append(kept.get(batch, infer)["odin"])
            advance()
    return np.concatenate(scores, dtype=np.float64)


def _normalised_batches(
    setup: NetworkSetup, stills: Stills, rows: Rows
) -> Iterator[NDArray[np.float32]]:
    resized = (Pyramid(decode().pixels, 255).at(setup.size) for decode in stills.pictures(rows))
    while batch := list(islice(resized, _ODIN_BATCH)):
        yield ((np.stack(batch) - setup.mean) / setup.std).astype(np.float32)
