"""Distance to the nearest fitting frames."""

from typing import Literal

import numpy as np
from pydantic import Field

from ood_monitor.detectors.detector import TrainingSet
from ood_monitor.detectors.vectors import DistanceDetector, Matrix, in_blocks, squared_norms
from ood_monitor.features.extractor import Features
from ood_monitor.schema import Arrays, Floats

_LARGEST_NEIGHBOURHOOD = 0.1
"""As a share of the bank. Beyond it, the k-th neighbour is no longer near."""


class Knn(DistanceDetector):
    """‖x − x_(k)‖, the Euclidean distance to the k-th nearest row of a bank of fitting rows.

    Sun et al., 2022, arXiv:2204.06507, who use it with `normalize`.
    """

    type: Literal["knn"] = "knn"
    k: int = Field(50, ge=1)
    max_bank: int = Field(4096, ge=2)
    """More rows than this are subsampled, which bounds the profile's size and a frame's cost."""

    def fit(self, training: TrainingSet) -> Arrays:
        fitted, bank = self.fit_space(training.features)
        full_bank = min(training.full_size or len(bank), self.max_bank)
        if len(bank) > self.max_bank:
            kept = np.random.default_rng(training.seed).permutation(len(bank))[: self.max_bank]
            bank = bank[np.sort(kept)]
        # The distance depends on k's share of the bank, so a fold keeps the final fit's share.
        share = min(self.k / full_bank, _LARGEST_NEIGHBOURHOOD)
        return fitted | {
            "bank": bank,
            "half_norms": squared_norms(bank) / 2,
            "k": np.array([max(1, round(share * len(bank)))], np.int64),
        }

    def score(self, fitted: Arrays, features: Features) -> Floats:
        return in_blocks(
            features,
            self.features,
            max(fitted["bank"].shape),
            lambda *parts: _kth_distances(fitted, self.place(fitted, self.join(parts))),
        )


def _kth_distances(fitted: Arrays, rows: Matrix) -> Floats:
    bank, rank = fitted["bank"], int(fitted["k"][0]) - 1
    # ‖b‖²/2 − x·b orders the bank as ‖x − b‖ does. The chosen row is then measured directly.
    order = rows @ bank.T
    np.subtract(fitted["half_norms"], order, out=order)
    neighbours = order.argpartition(rank, axis=1)[:, rank]
    return np.sqrt(squared_norms(rows - bank[neighbours]))
