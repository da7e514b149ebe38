"""PUG: Animals as six bags of labelled, independent stills."""

from functools import partial
from pathlib import Path

import numpy as np

from ood_monitor.progress import Progress, silent
from ood_monitor.recordings.datasets.bag_folder import Converted, PlannedBag, claimed
from ood_monitor.recordings.datasets.pug_forms import PugForm, Rows, open_pug
from ood_monitor.recordings.datasets.pug_split import (
    DEFAULT_SEED,
    IMAGES,
    PugSplit,
    Render,
    split_pug,
)
from ood_monitor.recordings.encoding import compressed_message, make_header, serialize
from ood_monitor.recordings.labels import LABEL_TYPE, encode_label, label_topic
from ood_monitor.recordings.rig import TRANSPORT_SUFFIX
from ood_monitor.recordings.samples import MADE_UP_PERIOD_NS, MADE_UP_START_NS
from ood_monitor.recordings.writing import BagWriter
from ood_monitor.sensors.messages import COMPRESSED_IMAGE, DEFAULT_TOPICS

TOPIC = DEFAULT_TOPICS["camera"] + TRANSPORT_SUFFIX


def convert_pug(
    root: Path, output: Path, seed: int = DEFAULT_SEED, progress: Progress = silent
) -> Converted:
    """Write a bag for each stream of the split, except those that an earlier run finished."""
    form = open_pug(root)
    split = split_pug(form.table, seed)
    bags = [
        PlannedBag(name, len(rows), form.digest, partial(_write_stream, form, rows))
        for name, rows in split.streams.items()
    ]
    with claimed(output, {"data set": "pug", "seed": str(seed)}, progress) as folder:
        kept = folder.register(bags)
        folder.fill(bags, kept)
    return Converted({bag.name: bag.frames for bag in bags}, kept, _notes(form.table, split, seed))


def _write_stream(form: PugForm, rows: Rows, path: Path, progress: Progress) -> None:
    with (
        BagWriter(path, has_stamps=False, has_topic_names=False, is_stills=True) as bag,
        form.images(rows, path.parent, progress) as images,
        progress(path.name, len(rows)) as advance,
    ):
        for index, (row, image) in enumerate(zip(rows, images, strict=True)):
            stamp_ns = MADE_UP_START_NS + index * MADE_UP_PERIOD_NS
            header = make_header(stamp_ns, "camera")
            message = compressed_message(header, np.frombuffer(image, np.uint8), "png")
            label = encode_label(form.table[row].animal)
            bag.write(label_topic(TOPIC), LABEL_TYPE, stamp_ns, label)
            bag.write(TOPIC, COMPRESSED_IMAGE, stamp_ns, serialize(message))
            advance()


def _notes(table: list[Render], split: PugSplit, seed: int) -> list[str]:
    animals, worlds = {render.animal for render in table}, {render.world for render in table}
    used = sum(map(len, split.streams.values()))
    notes = [
        f"With seed {seed}, {len(split.known_animals)} of {len(animals)} animals and "
        f"{len(split.known_worlds)} of {len(worlds)} worlds are known."
    ]
    if used < len(table):
        notes.append(f"Rows left out as repeats of an earlier render: {len(table) - used:,}.")
    if used != IMAGES:
        notes.append(
            f"These are {used:,} images, and PUG: Animals has {IMAGES:,}. "
            "Figures from them are not the benchmark's."
        )
    return notes
