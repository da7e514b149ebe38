import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ood_monitor.calibration.folds import MOST_FITTING_ROWS, balanced, folds_by_part, folds_by_time


def drives_of(sizes):
    return np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])


@given(st.lists(st.integers(8, 40), min_size=2, max_size=12))
def test_no_fold_fits_on_a_drive_that_it_scores(sizes):
    drive_of = np.repeat(range(len(sizes)), sizes)
    folds = folds_by_part(drives_of(sizes))
    assert sorted(np.concatenate([fold.held_out for fold in folds])) == list(range(sum(sizes)))
    for fold in folds:
        assert not set(drive_of[fold.fitting]) & set(drive_of[fold.held_out])


@given(st.integers(19, 5000))
def test_one_drive_is_cut_in_time_with_a_gap(frames):
    folds = folds_by_time(np.arange(frames), period_s=0.1)
    assert np.array_equal(np.concatenate([fold.held_out for fold in folds]), np.arange(frames))
    for fold in folds:
        distance = np.abs(fold.fitting[:, None] - fold.held_out[[0, -1]]).min()
        assert distance > min(300, frames // 10)
        assert len(fold.fitting) >= 8
        assert not set(fold.fitting) & set(fold.held_out)


def test_a_scrap_of_a_second_drive_cannot_fit_a_fold():
    assert folds_by_part(drives_of([100, 2])) is None


def test_long_drives_give_way_to_keep_the_fit_bounded():
    rows = balanced(drives_of([50, 100_000, 200_000]))
    assert len(rows) == MOST_FITTING_ROWS
    assert np.histogram(rows, [0, 50, 100_050, 300_050])[0].tolist() == [50, 4975, 4975]
