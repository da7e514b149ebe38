"""The two published forms of PUG: Animals: the unpacked tarball, and the hub's Parquet shards."""

import csv
import math
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ood_monitor.errors import RecordingError
from ood_monitor.progress import Progress
from ood_monitor.recordings.datasets.bag_folder import file_inside, source_digest
from ood_monitor.recordings.datasets.pug_split import Render
from ood_monitor.recordings.folder_recording import visible_entries

COLUMNS = ("character_name", "world_name", "character_scale", "camera_yaw", "character_texture")
_TARBALL_FOLDER = "PUG_Animal"
_BATCH_ROWS = 32
_BUFFER_BYTES = 1 << 20

Rows = NDArray[np.intp]
Images = Iterable[bytes]


class PugForm(Protocol):
    table: list[Render]
    digest: str

    def images(
        self, rows: Rows, scratch: Path, progress: Progress
    ) -> AbstractContextManager[Images]:
        """The PNG files of these rows, in this order. `scratch` is a folder with room for them."""


def open_pug(root: Path) -> PugForm:
    """Read the label table of whichever form lies in the folder. Raises RecordingError."""
    with _reading(root):
        for folder in filter(Path.is_dir, (root / _TARBALL_FOLDER, root)):
            tables = [file for file in visible_entries(folder) if file.suffix.lower() == ".csv"]
            if len(tables) > 1:
                names = ", ".join(file.name for file in tables)
                raise RecordingError(f"{folder} holds {names}. Leave only the label table there.")
            if tables:
                return _Tarball(tables[0])
        if shards := sorted(root.rglob("[!.]*.parquet")):
            return _Shards(shards)
    raise RecordingError(
        f"{root} is not PUG: Animals. Give the unpacked {_TARBALL_FOLDER} folder, with its CSV "
        "file, or the folder of the hub's Parquet shards."
    )


class _Tarball:
    def __init__(self, labels: Path) -> None:
        self._root = labels.parent
        self.table: list[Render] = []
        self._names: list[str] = []
        with _reading(labels), labels.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.DictReader(file, skipinitialspace=True)
            _require_columns(labels, reader.fieldnames or (), "filename")
            for row in reader:
                self.table.append(_render(row, f"{labels}, line {reader.line_num}"))
                self._names.append(row["filename"] or "")
        self.digest = source_digest(map(self._file, range(len(self.table))), self.table)

    @contextmanager
    def images(self, rows: Rows, scratch: Path, progress: Progress) -> Iterator[Images]:
        yield map(self._read, rows)

    def _read(self, row: int) -> bytes:
        with _reading(file := self._file(row)):
            return file.read_bytes()

    def _file(self, row: int) -> Path:
        return file_inside(self._root, self.table[row].animal, self._names[row])


class _Shards:
    def __init__(self, shards: Sequence[Path]) -> None:
        self.table: list[Render] = []
        self._groups: list[tuple[Path, int, range]] = []
        """Each row group's shard, number and rows of the table."""
        for shard in shards:
            with _parquet(shard) as file:
                _require_columns(shard, file.schema_arrow.names, "image")
                for group in range(file.num_row_groups):
                    rows = file.read_row_group(group, list(COLUMNS)).to_pylist()
                    start = len(self.table)
                    self.table += [_render(row, str(shard)) for row in rows]
                    self._groups.append((shard, group, range(start, len(self.table))))
        self.digest = source_digest(shards, self.table)

    @contextmanager
    def images(self, rows: Rows, scratch: Path, progress: Progress) -> Iterator[Images]:
        # Parquet reads well only in its own order, so the shuffle goes through a file. That has
        # no name, and so vanishes with the process.
        places = np.zeros((len(self.table), 2), np.int64)
        with tempfile.TemporaryFile(dir=scratch) as spill:
            with progress("unpacking", len(rows)) as advance:
                for row, image in self._in_stored_order(rows):
                    places[row] = len(image), spill.tell()
                    spill.write(image)
                    advance()
            spill.flush()
            yield (os.pread(spill.fileno(), *places[row]) for row in rows)

    def _in_stored_order(self, rows: Rows) -> Iterator[tuple[int, bytes]]:
        wanted = set(rows.tolist())
        for shard, group, stored in self._groups:
            if wanted.isdisjoint(stored):
                continue
            with _parquet(shard) as file:
                batches = file.iter_batches(_BATCH_ROWS, [group], ["image"], use_threads=False)
                cells = (cell for batch in batches for cell in batch.column(0))
                for row, cell in zip(stored, cells, strict=True):
                    if row in wanted:
                        yield row, _image_bytes(cell.as_py())


def _image_bytes(cell: Any) -> bytes:
    """The hub stores an image as a struct of `bytes` and `path`."""
    image = cell.get("bytes") if isinstance(cell, dict) else cell
    if not isinstance(image, bytes):
        raise ValueError("a row of the column `image` holds no bytes")
    return image


@contextmanager
def _parquet(shard: Path) -> Iterator[Any]:
    try:
        from pyarrow import ArrowException, parquet
    except ImportError:
        raise RecordingError(
            "Parquet shards need pyarrow. Run `scripts/setup datasets`, or: pip install pyarrow"
        ) from None
    with (
        _reading(shard, ArrowException),
        parquet.ParquetFile(shard, buffer_size=_BUFFER_BYTES, pre_buffer=False) as file,
    ):
        yield file


@contextmanager
def _reading(path: Path, *more_errors: type[Exception]) -> Iterator[None]:
    errors: tuple[type[Exception], ...] = (OSError, ValueError, csv.Error, *more_errors)
    try:
        yield
    except errors as error:
        raise RecordingError(f"Cannot read {path}: {error}. Is the download whole?") from error


def _require_columns(file: Path, found: Sequence[str], image_column: str) -> None:
    if missing := [name for name in (image_column, *COLUMNS) if name not in found]:
        raise RecordingError(f"{file} is not of PUG: Animals: it lacks {', '.join(missing)}.")


def _render(row: Mapping[str, Any], where: str) -> Render:
    animal, world, scale, yaw, texture = (row[name] for name in COLUMNS)
    try:
        if all((animal, world, texture)) and math.isfinite(float(scale) + float(yaw)):
            return Render(
                sys.intern(animal), sys.intern(world), float(scale), float(yaw), sys.intern(texture)
            )
    except (TypeError, ValueError):
        pass
    raise RecordingError(
        f"{where}: a row needs three names, a scale and a yaw, "
        f"not {(animal, world, texture, scale, yaw)}."
    )
