"""A small, synthetic PUG: Animals in both published layouts."""

import csv
import itertools
import zlib

import cv2
import numpy as np

from ood_monitor.recordings.datasets.pug_split import Render

ANIMALS = ("Goldfish", "Caribou", "Elephant", "Camel", "Penguin", "Zebra", "Bear")
WORLDS = ("Egypt", "Desert", "Arena", "TokyoNight")
SCALES, YAWS, TEXTURES = (0.7, 1.0, 1.3), (0, 45, 225, 315), ("Default", "Sky", "Grass", "Asphalt")


def grid(animals=ANIMALS, worlds=WORLDS, renders=12):
    """A label table, grouped by animal. The real one has 48 renders of an animal in a world."""
    views = [(s, y, t) for t in TEXTURES for y in YAWS for s in SCALES][:renders]
    return [Render(a, w, *view) for a, w, view in itertools.product(animals, worlds, views)]


def png(render, side=32):
    """The animal's pattern in the middle of the world's, and noise that is the render's own."""
    pixels = _pattern(render.world, side, cells=4)
    middle = slice(side // 4, side // 4 + side // 2)
    pixels[middle, middle] = _pattern(render.animal, side // 2, cells=2)
    name = f"{render.animal} {render.world} {render.scale:g} {render.yaw:g} {render.texture}"
    noisy = pixels + _random(name).normal(0, 8, pixels.shape)
    return cv2.imencode(".png", noisy.clip(0, 255).astype(np.uint8))[1].tobytes()


def write_tarball(folder, table, side=32):
    """Returns the PUG_Animal folder."""
    root = folder / "PUG_Animal"
    rows = [{"filename": f"{n:06}.png", **_columns(render)} for n, render in enumerate(table)]
    for row, render in zip(rows, table, strict=True):
        (root / render.animal).mkdir(parents=True, exist_ok=True)
        (root / render.animal / row["filename"]).write_bytes(png(render, side))
    with (root / "labels_pug_animal.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return root


def write_shards(folder, table, side=32, shards=3, group_rows=25):
    """Returns the folder, as a download of the hub's repository has it."""
    import pyarrow as pa
    from pyarrow import parquet

    (folder / "data").mkdir(parents=True)
    for number, rows in enumerate(np.array_split(np.arange(len(table)), shards)):
        records = [
            {"image": {"bytes": png(table[row], side), "path": None}, **_columns(table[row])}
            for row in rows
        ]
        name = f"train-{number:05}-of-{shards:05}.parquet"
        parquet.write_table(pa.Table.from_pylist(records), folder / "data" / name, group_rows)
    return folder


def _columns(render):
    return {
        "world_name": render.world,
        "character_name": render.animal,
        "character_scale": render.scale,
        "camera_yaw": render.yaw,
        "character_texture": render.texture,
    }


def _random(name):
    return np.random.default_rng(zlib.crc32(name.encode()))


def _pattern(name, side, cells):
    coarse = _random(name).uniform(30, 225, (cells, cells, 3))
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_NEAREST)
