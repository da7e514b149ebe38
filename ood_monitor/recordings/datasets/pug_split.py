"""Which images of PUG: Animals are known, and which are shifted in which way."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ood_monitor.errors import RecordingError

DEFAULT_SEED = 42
ANIMALS, KNOWN_ANIMALS = 70, 50
WORLDS, KNOWN_WORLDS = 64, 30
IMAGES = ANIMALS * WORLDS * 48
# The paper's 14,400 : 1,800 : 16,200 images to fit, calibrate and test.
FITTING_SHARE, CALIBRATION_SHARE = 8 / 18, 1 / 18


class Render(NamedTuple):
    """A row of the label table."""

    animal: str
    world: str
    scale: float
    yaw: float
    texture: str


@dataclass(frozen=True)
class PugSplit:
    known_animals: tuple[str, ...]
    known_worlds: tuple[str, ...]
    streams: dict[str, NDArray[np.intp]]
    """Rows of the table, shuffled, so that the start of a stream is a random sample of it."""


def split_pug(table: Sequence[Render], seed: int = DEFAULT_SEED) -> PugSplit:
    """The six streams. They depend on the seed and on the renders, but not on their order.

    A render that is listed twice is used once, so that it cannot both fit and test.
    """
    first_rows: dict[Render, int] = {}
    for row, render in enumerate(table):
        first_rows.setdefault(render, row)
    # Unlike a Generator's, these draws are promised to stay the same in every NumPy.
    random = np.random.RandomState(seed)
    animals = _draw((render.animal for render in table), KNOWN_ANIMALS / ANIMALS, random)
    worlds = _draw((render.world for render in table), KNOWN_WORLDS / WORLDS, random)
    rows = random.permutation(np.array([first_rows[key] for key in sorted(first_rows)], np.intp))
    has_animal = np.array([table[row].animal in animals for row in rows], bool)
    has_world = np.array([table[row].world in worlds for row in rows], bool)

    known = rows[has_animal & has_world]
    sizes = [max(1, round(len(known) * share)) for share in (FITTING_SHARE, CALIBRATION_SHARE)]
    fitting, calibration, test = np.split(known, np.cumsum(sizes))
    streams = {
        "fitting": fitting,
        "calibration": calibration,
        "test": test,
        "covariate": rows[has_animal & ~has_world],
        "semantic": rows[~has_animal & has_world],
        "combined": rows[~has_animal & ~has_world],
    }
    if empty := [name for name, stream in streams.items() if not len(stream)]:
        raise RecordingError(
            f"These {len(rows):,} images leave nothing for: {', '.join(empty)}. The split needs "
            "two or more animals, each in two or more worlds, and three known images."
        )
    return PugSplit(tuple(sorted(animals)), tuple(sorted(worlds)), streams)


def _draw(names: Iterable[str], share: float, random: np.random.RandomState) -> set[str]:
    """A smaller grid keeps the share of known names. Of two or more, neither side is empty."""
    ordered = sorted(set(names))
    return {ordered[i] for i in random.permutation(len(ordered))[: round(len(ordered) * share)]}
