import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from ood_monitor.recordings.bags.serialization import standard_types
from ood_monitor.recordings.box_encoding import Link, encode_transforms
from ood_monitor.sensors import transforms
from ood_monitor.sensors.transforms import TF_MESSAGE, MissingTransformError, TransformBuffer, rigid

SECOND = 10**9
STILL = (0, 0, 0, 1)
poses = st.tuples(
    st.tuples(*[st.floats(-100, 100)] * 3),
    st.tuples(*[st.floats(-3, 3)] * 3).map(lambda v: Rotation.from_rotvec(v).as_quat()),
)


def add(buffer, stamp_ns, *links, is_static=False):
    message = standard_types().deserialize_cdr(encode_transforms(links, stamp_ns), TF_MESSAGE)
    buffer.add(message, is_static=is_static)


def yawed(degrees):
    return Rotation.from_euler("z", degrees, degrees=True).as_quat()


@given(poses, poses, poses)
def test_a_lookup_goes_up_one_branch_and_down_another(base, lidar, mast):
    buffer = TransformBuffer()
    add(buffer, SECOND, Link("map", "base", *base), Link("/map", "mast", *mast))
    add(buffer, 0, Link("base", "/lidar", *lidar), is_static=True)
    expected = np.linalg.inv(rigid(*base) @ rigid(*lidar)) @ rigid(*mast)
    np.testing.assert_allclose(buffer.lookup("lidar", "mast", SECOND), expected, atol=1e-9)
    np.testing.assert_allclose(
        buffer.lookup("base", "lidar", 99 * SECOND), rigid(*lidar), atol=1e-9
    )


def test_it_interpolates_the_short_way_round_whatever_the_order_of_arrival():
    buffer = TransformBuffer()
    add(buffer, 2 * SECOND, Link("map", "base", (4, 0, 0), yawed(-170)))
    add(buffer, SECOND, Link("map", "base", (0, 0, 0), yawed(170)))
    found = buffer.lookup("map", "base", SECOND + SECOND // 4)
    np.testing.assert_allclose(found, rigid((1, 0, 0), yawed(175)), atol=1e-9)


@pytest.mark.parametrize("at_s", [0.9, 2.5, 4.1])
def test_it_neither_extrapolates_nor_bridges_a_long_silence(at_s):
    buffer = TransformBuffer()
    for second in (1, 4):
        add(buffer, second * SECOND, Link("map", "base", (0, 0, 0), STILL))
    with pytest.raises(MissingTransformError, match="'map' to 'base' is not known at"):
        buffer.lookup("base", "map", round(at_s * SECOND))


def test_unlinked_frames_are_named_and_never_taken_for_the_same():
    buffer = TransformBuffer()
    add(buffer, 0, Link("a", "b", (0, 0, 0), STILL), Link("b", "a", (0, 0, 0), STILL))
    add(buffer, 0, Link("map", "lidar", (np.nan, 0, 0), STILL), is_static=True)
    for source in ("map", "a", ""):
        with pytest.raises(MissingTransformError, match=f"from '{source}' to 'lidar'"):
            buffer.lookup("lidar", source, 0)
    assert (buffer.lookup("lidar", "/lidar", 0) == np.eye(4)).all()


def test_old_transforms_are_forgotten_and_time_may_start_again():
    buffer = TransformBuffer()
    for second in range(1, 31):
        add(buffer, second * SECOND, Link("map", "base", (second, 0, 0), STILL))
    assert buffer.lookup("map", "base", 20 * SECOND)[0, 3] == 20
    with pytest.raises(MissingTransformError):
        buffer.lookup("map", "base", 19 * SECOND)
    add(buffer, SECOND, Link("map", "base", (-1, 0, 0), STILL))
    assert buffer.lookup("map", "base", SECOND)[0, 3] == -1


def test_a_frame_for_every_tracked_object_crowds_out_only_the_silent_ones(monkeypatch):
    monkeypatch.setattr(transforms, "MAX_FRAMES", 5)
    buffer = TransformBuffer()
    add(buffer, 0, Link("base", "lidar", (1, 0, 0), STILL), is_static=True)
    for number in range(20):
        add(buffer, number, Link("base", f"track{number}", (0, 0, 0), STILL))
    assert buffer.lookup("lidar", "track19", 19)[0, 3] == -1
    with pytest.raises(MissingTransformError):
        buffer.lookup("lidar", "track0", 0)
