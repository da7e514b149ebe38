import pytest
from hypothesis import given
from hypothesis import strategies as st

from ood_monitor.ros.pacing import MAX_GAP_S, Timeline


def placed(messages):
    timeline = Timeline()
    return [timeline.place(topic, round(time_s * 1e9)) for topic, time_s in messages]


@pytest.mark.parametrize(
    ("messages", "due_s"),
    [
        ([("a", 7), ("b", 7), ("a", 7.05), ("b", 8)], [0, 0, 0.05, 1]),
        ([("a", 0), ("b", 0), ("a", 0), ("b", 0), ("a", 0)], [0, 0, 0.1, 0.1, 0.2]),
        ([("a", 1), ("a", 3600), ("a", 3600.5)], [0, MAX_GAP_S, MAX_GAP_S + 0.5]),
        ([("a", 1), ("a", 2), ("a", 1), ("a", 2)], [0, 1, 1.1, 2.1]),
    ],
    ids=["stamped", "zero stamps", "gap", "loop"],
)
def test_messages_are_due_as_recorded(messages, due_s):
    assert placed(messages) == pytest.approx(due_s)


@given(st.lists(st.tuples(st.sampled_from("abc"), st.floats(0, 2e9)), min_size=1))
def test_time_never_runs_back_or_stalls_for_long(messages):
    due_s = placed(messages)
    assert due_s == sorted(due_s)
    assert due_s[-1] <= MAX_GAP_S * len(messages)
