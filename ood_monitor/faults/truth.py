"""The ground truth of a faulted bag: a table of its frames, and a picture of each mask."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import xxhash
from numpy.typing import NDArray
from PIL import Image

from ood_monitor.faults.fault import Faulted
from ood_monitor.faults.selection import Strike
from ood_monitor.spreadsheet import as_text

TRUTH_FILE = "faults.csv"
MASK_FOLDER = "masks"
_COLUMNS = (
    "topic",
    "stamp_ns",
    "received_ns",
    "fault",
    "cause",
    "severity",
    "sector_from_deg",
    "sector_to_deg",
    "mask",
)

Effect = tuple[Strike, Faulted[Any]]


class TruthWriter:
    def __init__(self, folder: Path, table: IO[str]) -> None:
        self._folder = folder
        self._rows = csv.writer(table)
        self._rows.writerow(_COLUMNS)

    def add(
        self, topic: str, stamp_ns: int | None, received_ns: int, effects: Sequence[Effect]
    ) -> None:
        """A row for each fault of a frame, or one without a fault if it was left alone."""
        frame = (as_text(topic), stamp_ns, received_ns)
        if not effects:
            self._rows.writerow([*frame, *[None] * (len(_COLUMNS) - len(frame))])
        for strike, faulted in effects:
            sector = [f"{edge:.2f}" for edge in faulted.sector_deg or ()] or ["", ""]
            mask = None if faulted.mask is None else self._save(faulted.mask)
            fault = (strike.fault.name, strike.fault.cause, strike.severity)
            self._rows.writerow([*frame, *fault, *sector, mask])

    def _save(self, mask: NDArray[np.bool_]) -> str:
        """Named by content, so that a fault which stays put needs one file."""
        digest = xxhash.xxh3_64_hexdigest(np.packbits(mask).tobytes(), seed=mask.shape[1])
        name = f"{MASK_FOLDER}/{digest}.png"
        path = self._folder / name
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            Image.fromarray(mask).save(path)
        return name


@contextmanager
def writing_truth(folder: Path) -> Iterator[TruthWriter]:
    with (folder / TRUTH_FILE).open("w", newline="", encoding="utf-8") as table:
        yield TruthWriter(folder, table)
