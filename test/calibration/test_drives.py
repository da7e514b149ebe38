import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ood_monitor.calibration.drives import RecordingFacts, group_into_drives
from ood_monitor.calibration.split import SplitRule, split_units

MINUTE = 60 * 10**9


def timed(name, start, end):
    return RecordingFacts(name, name, (start * MINUTE, end * MINUTE))


def with_frames(name, frames):
    return RecordingFacts(name, name, fingerprints=np.array(frames, np.uint64))


def grouped(*recordings):
    drives = group_into_drives(recordings)
    return sorted("".join(sorted(r.name for r in drive.recordings)) for drive in drives)


def test_thirty_minutes_join_and_more_do_not():
    assert grouped(timed("a", 0, 10), timed("b", 40, 50), timed("c", 81, 90)) == ["ab", "c"]


def test_a_long_recording_bridges_the_short_ones_that_it_spans():
    assert grouped(timed("a", 0, 300), timed("b", 5, 6), timed("c", 200, 201)) == ["abc"]


def test_recordings_without_stamps_are_their_own_unless_they_share_a_group():
    labelled = [RecordingFacts(name, name, group="monday") for name in "ab"]
    assert grouped(*labelled, RecordingFacts("c", "c"), RecordingFacts("d", "d")) == [
        "ab",
        "c",
        "d",
    ]


def test_a_copy_counts_once():
    [drive] = group_into_drives([RecordingFacts("b", "same"), RecordingFacts("a", "same")])
    assert [r.name for r in drive.recordings] == ["a"]
    assert [r.name for r in drive.copies] == ["b"]


def test_a_restamped_copy_ties_the_outings_that_it_falls_in():
    copy = RecordingFacts("z", "a", (1000 * MINUTE, 1001 * MINUTE))
    assert grouped(timed("a", 0, 1), copy, timed("b", 1002, 1003)) == ["ab"]


def test_an_excerpt_joins_its_drive_but_one_common_frame_does_not():
    recordings = (
        with_frames("a", range(50)),
        with_frames("b", [7]),
        with_frames("c", [0, 90, 91, 92]),
    )
    assert grouped(*recordings) == ["ab", "c"]


def test_a_drive_whose_weather_changed_is_a_stratum_of_its_own():
    parts = [RecordingFacts(w, w, group="g", strata={"weather": w}) for w in ("rain", "dry")]
    assert group_into_drives(parts)[0].strata == {"weather": "dry+rain"}


@given(st.lists(st.tuples(st.integers(0, 600), st.integers(0, 60)), max_size=12), st.randoms())
def test_grouping_matches_the_definition_in_any_order(spans, random):
    recordings = [timed(chr(97 + i), start, start + n) for i, (start, n) in enumerate(spans)]
    expected = []
    for facts in recordings:
        near = [
            group
            for group in expected
            if any(
                max(facts.span_ns[0], r.span_ns[0]) - min(facts.span_ns[1], r.span_ns[1])
                <= 30 * MINUTE
                for r in group
            )
        ]
        expected = [g for g in expected if g not in near] + [[facts, *(r for g in near for r in g)]]
    shuffled = random.sample(recordings, len(recordings))
    assert grouped(*shuffled) == sorted("".join(sorted(r.name for r in g)) for g in expected)
    assert group_into_drives(shuffled) == group_into_drives(recordings)


@pytest.mark.parametrize(
    ("drives", "certifying"), [(1, 0), (23, 0), (24, 14), (52, 26), (500, 400)]
)
def test_no_drive_is_spent_until_a_useful_bound_is_in_reach(drives, certifying):
    assert SplitRule.of("drive", 0.05).certifying(drives) == certifying


@given(st.sets(st.text(max_size=4), max_size=60), st.randoms())
def test_the_split_is_a_partition_that_ignores_order(units, random):
    rule = SplitRule.of("drive", 0.05)
    fitting, certifying = split_units(sorted(units), rule, seed=0)
    assert sorted(fitting + certifying) == sorted(units)
    assert split_units(random.sample(sorted(units), len(units)), rule, 0) == (fitting, certifying)
