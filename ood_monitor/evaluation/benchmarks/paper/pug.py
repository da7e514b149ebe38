"""The paper's main camera benchmark: PUG: Animals, in new worlds and with new animals."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from ood_monitor.evaluation.benchmarks.paper.camera import PAPERS_HEADLINE, CameraBenchmark
from ood_monitor.evaluation.benchmarks.paper.camera_scores import describe_frozen
from ood_monitor.evaluation.benchmarks.paper.judging import ALPHA, DELTA, require_enough
from ood_monitor.evaluation.benchmarks.paper.options import CameraOptions
from ood_monitor.evaluation.benchmarks.paper.results import Results
from ood_monitor.evaluation.benchmarks.paper.scores import only
from ood_monitor.evaluation.benchmarks.paper.stills import Decode, Stills
from ood_monitor.files import cache_dir
from ood_monitor.progress import Progress, silent
from ood_monitor.recordings.datasets.pug_forms import PugForm, Rows, open_pug
from ood_monitor.recordings.datasets.pug_split import IMAGES, split_pug
from ood_monitor.recordings.encoding import compressed_message, make_header
from ood_monitor.sensors.compressed import decode_compressed
from ood_monitor.sensors.frames import Picture

_SHIFTS = ("covariate", "semantic", "combined")
_ROWS_AT_ONCE = 1024
"""Parquet shards are unpacked to a scratch file, which this keeps small."""
_NOTE = "The paper's best mix, fixed beforehand, and the single score that it set out to beat."


def run_pug(folder: Path, options: CameraOptions, progress: Progress = silent) -> Results:
    form = open_pug(folder)
    splits = []
    for recipe in options.recipes():
        streams = split_pug(form.table, recipe.seed).streams
        require_enough(streams, "image")
        splits.append((recipe, {name: np.sort(rows) for name, rows in streams.items()}))
    labels = np.unique([render.animal for render in form.table], return_inverse=True)[1]
    stills = Stills(labels.astype(np.int64), partial(_pictures, form))
    frozen = describe_frozen(stills, options, progress)
    benchmark = CameraBenchmark("pug", stills, _SHIFTS, frozen, options, progress)

    runs = []
    for recipe, parts in splits:
        scored = benchmark.score(parts, recipe)
        headline = only(scored.panels["backbones"], [PAPERS_HEADLINE, "RN50"])
        runs.append(benchmark.judge(scored, headline, _NOTE))
    used = sum(runs[0].sizes.values())
    return Results(
        benchmark="pug",
        full_data_set=used == IMAGES,
        data=f"They ran on {used:,} images, and PUG: Animals has {IMAGES:,}.",
        setup=[
            *benchmark.setup(),
            "The paper's split does not add up to the data set's grid. This one keeps its shares "
            "of known animals and worlds, so the sizes differ.",
        ],
        alpha=ALPHA,
        delta=DELTA,
        runs=runs,
    )


def _pictures(form: PugForm, rows: Rows) -> Iterator[Decode]:
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        with form.images(rows[start : start + _ROWS_AT_ONCE], cache_dir(), silent) as files:
            for png in files:
                yield partial(_decoded, png)


def _decoded(png: bytes) -> Picture:
    message = compressed_message(make_header(0, ""), np.frombuffer(png, np.uint8), "png")
    return decode_compressed(message)
