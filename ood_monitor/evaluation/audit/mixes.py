"""The candidates that are fixed before any data is seen: single scores and equal-weight mixes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, combinations, islice
from typing import get_args

import numpy as np

from ood_monitor.evaluation.audit.frames import Frames
from ood_monitor.evaluation.audit.result import Family, Setting
from ood_monitor.schema import Floats
from ood_monitor.stats.delong import Placements, place
from ood_monitor.stats.fusion import FusionMethod

MAX_SUBSETS = 120


@dataclass(frozen=True, eq=False)
class Trial:
    """A candidate, and how it ranked each shift."""

    name: str
    family: Family
    setting: Setting | None
    placed: list[Placements]


def place_shifts(frames: Frames, scores: Floats) -> list[Placements]:
    nominal, *shifts = frames.by_side(scores)
    return place(nominal, shifts)


def setting_name(setting: Setting) -> str:
    votes = {name: weight for name, weight in setting.weights.items() if weight}
    if len(votes) == 1:
        return f"{next(iter(votes))} alone"
    equal = len(set(votes.values())) == 1
    parts = (name if equal else f"{weight:g} × {name}" for name, weight in votes.items())
    return f"{setting.fusion}({', '.join(parts)})"


def single_trials(frames: Frames) -> list[Trial]:
    # A z-score keeps the raw score's order, which p-values coarsen.
    return [_trial(frames, "z_mean", [index]) for index in range(len(frames.detectors))]


def mix_trials(frames: Frames) -> Iterator[Trial]:
    for subset in subsets(len(frames.detectors)):
        for method in get_args(FusionMethod):
            yield _trial(frames, method, subset)


def subsets(detectors: int) -> list[tuple[int, ...]]:
    """Up to the cap: all detectors, then pairs, all but one, triples, all but two, and so on."""
    sizes = sorted(range(2, detectors + 1), key=lambda size: min(size - 1.5, detectors - size))
    every = chain.from_iterable(combinations(range(detectors), size) for size in sizes)
    return list(islice(every, MAX_SUBSETS))


def _trial(frames: Frames, method: FusionMethod, subset: Sequence[int]) -> Trial:
    weights = {name: float(index in subset) for index, name in enumerate(frames.detectors)}
    setting = Setting(fusion=method, weights=weights)
    # This orders frames as `fuse` does, without looking up the same p-values for every mix.
    combine = np.maximum if method == "min_p" else np.add
    scores = combine.reduce(frames.evidence[method][list(subset)])
    family: Family = "mix" if len(subset) > 1 else "single"
    return Trial(setting_name(setting), family, setting, place_shifts(frames, scores))
