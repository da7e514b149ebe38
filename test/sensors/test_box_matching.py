from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ood_monitor.recordings.bags.serialization import standard_types
from ood_monitor.recordings.box_encoding import Link, encode_transforms
from ood_monitor.sensors.box_matching import KEEP_NS, WAIT_NS, BoxMatcher
from ood_monitor.sensors.boxes import Boxes
from ood_monitor.sensors.transforms import TF_MESSAGE, TransformBuffer

PERIOD_NS = 10**8


def boxes_at(stamp_ns, frame_id="lidar", count=1):
    boxes = Boxes.upright([[10, 0, 0, 4, 2, 2, 0]] * count)
    return replace(boxes, frame_id=frame_id, stamp_ns=stamp_ns)


@given(st.permutations([(kind, n) for kind in "sb" for n in range(1, 6)]), st.integers(-40, 40))
def test_boxes_find_their_own_sweep_in_any_order_of_arrival(arrivals, offset_ms):
    matcher, matches = BoxMatcher(0.1, TransformBuffer()), []
    for kind, number in arrivals:
        if kind == "s":
            matcher.add_sweep(number, "lidar", number * PERIOD_NS, 0)
        else:
            matcher.add_boxes(boxes_at(number * PERIOD_NS + offset_ms * 10**6), 0)
        matches += matcher.ready(0)
    expected = [(n, n * PERIOD_NS) for kind, n in arrivals if kind == "b"]
    assert [(match.sweep, match.stamp_ns) for match in matches] == expected


def test_boxes_wait_for_their_transform():
    transforms = TransformBuffer()
    matcher = BoxMatcher(0.1, transforms)
    matcher.add_sweep("sweep", "lidar", PERIOD_NS, 0)
    matcher.add_boxes(boxes_at(PERIOD_NS, "base"), 0)
    assert not matcher.ready(WAIT_NS - 1)
    cdr = encode_transforms([Link("base", "lidar", (1, 0, 2), (0, 0, 0, 1))], 0)
    transforms.add(standard_types().deserialize_cdr(cdr, TF_MESSAGE), is_static=True)
    [match] = matcher.ready(WAIT_NS - 1)
    assert match.boxes.centers.tolist() == [[9, 0, -2]]


@pytest.mark.parametrize(
    ("boxes", "cause"),
    [
        (boxes_at(PERIOD_NS, "map"), "no_transform"),
        (boxes_at(2 * PERIOD_NS), "no_sweep"),
        (boxes_at(0), "unstamped"),
    ],
)
def test_boxes_that_wait_in_vain_say_why(boxes, cause):
    matcher = BoxMatcher(0.1, TransformBuffer())
    matcher.add_sweep("sweep", "lidar", PERIOD_NS, 0)
    matcher.add_boxes(boxes, 0)
    assert [match.boxes.cause for match in matcher.ready(WAIT_NS)] == [cause]


def test_old_sweeps_are_let_go():
    matcher = BoxMatcher(0.1, TransformBuffer())
    matcher.add_sweep("old", "lidar", PERIOD_NS, 0)
    matcher.add_sweep("new", "lidar", 2 * PERIOD_NS, KEEP_NS + 1)
    matcher.add_boxes(boxes_at(PERIOD_NS), 0)
    assert [match.sweep for match in matcher.ready(KEEP_NS + 1)] == [None]
