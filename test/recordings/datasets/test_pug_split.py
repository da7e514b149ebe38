import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.pug_replica import grid

from ood_monitor.errors import RecordingError
from ood_monitor.recordings.datasets.pug_split import split_pug


def renders(table, seed):
    streams = split_pug(table, seed).streams
    return {name: [table[row] for row in rows] for name, rows in streams.items()}


def test_the_published_grid_gives_the_documented_split(real_data):
    factors = json.loads((real_data / "pug_factors.json").read_text())
    split = split_pug(grid(factors["character_name"], factors["world_name"], renders=48))
    assert (len(split.known_animals), len(split.known_worlds)) == (50, 30)
    assert {name: len(rows) for name, rows in split.streams.items()} == {
        "fitting": 32_000,
        "calibration": 4_000,
        "test": 36_000,
        "covariate": 50 * 34 * 48,
        "semantic": 20 * 30 * 48,
        "combined": 20 * 34 * 48,
    }


@given(st.integers(2, 9), st.integers(2, 7), st.integers(3, 5), st.integers(0, 2**32 - 1))
def test_each_image_is_in_the_one_stream_that_its_factors_name(animals, worlds, views, seed):
    table = grid("ABCDEFGHI"[:animals], "abcdefg"[:worlds], views)
    split = split_pug(table, seed)
    assert sorted(np.concatenate(list(split.streams.values()))) == list(range(len(table)))
    assert abs(len(split.known_animals) - animals * 50 / 70) <= 0.5
    assert abs(len(split.known_worlds) - worlds * 30 / 64) <= 0.5
    shifts = {"covariate": (True, False), "semantic": (False, True), "combined": (False, False)}
    for name, stream in renders(table, seed).items():
        found = {(r.animal in split.known_animals, r.world in split.known_worlds) for r in stream}
        assert found == {shifts.get(name, (True, True))}


def test_the_seed_decides_and_the_order_of_rows_does_not():
    table = grid()
    shuffled = random.Random(0).sample(table, len(table))
    assert renders(shuffled, 1) == renders(table, 1) != renders(table, 2)


def test_the_start_of_a_stream_is_not_one_animal():
    assert len({render.animal for render in renders(grid(), 0)["covariate"][:12]}) > 2


def test_a_render_listed_twice_cannot_both_fit_and_test():
    assert renders(grid() * 2, 0) == renders(grid(), 0)


@pytest.mark.parametrize("table", [[], grid(["Cat"]), grid(worlds=["Bar"]), grid("AB", "ab", 2)])
def test_a_grid_too_small_for_six_streams_is_refused(table):
    with pytest.raises(RecordingError, match="leave nothing for"):
        split_pug(table)
