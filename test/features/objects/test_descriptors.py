import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.transform import Rotation
from support.object_scenes import SIZES, surface

from ood_monitor.errors import InvalidFrameError
from ood_monitor.features.objects.cropping import Crop
from ood_monitor.features.objects.setup import ObjectFeatures

FEATURES = ObjectFeatures(min_points=5)


def car():
    return surface(SIZES["car"], np.random.default_rng(0))


@given(
    arrays(
        np.float32, st.tuples(st.integers(5, 300), st.just(4)), elements=st.floats(-9, 9, width=32)
    ),
    st.none() | st.floats(0, 200),
)
def test_any_points_give_finite_features_of_one_size(points, range_m):
    features = FEATURES.extract(Crop(points, range_m=range_m))
    assert list(features) == FEATURES.names()
    assert [len(vector) for vector in features.values()] == [16, 4, 19, 192, 1]
    assert all(np.isfinite(vector).all() for vector in features.values())


@pytest.mark.parametrize("yaw_deg", [0, 35, 90, 200])
def test_size_needs_no_heading(yaw_deg):
    points = car()
    points[:, :3] = Rotation.from_euler("z", yaw_deg, degrees=True).apply(points[:, :3])
    _, reach, half_width, height = np.expm1(FEATURES.extract(Crop(points))["size"])
    assert [reach, half_width, height] == pytest.approx([np.hypot(2.05, 0.85), 0.85, 1.4], abs=0.03)


def test_density_is_judged_against_range():
    near, far = (FEATURES.extract(Crop(car(), range_m=r))["texture"] for r in (10.0, 40.0))
    assert (far - near)[far != near] == pytest.approx([-np.log(4), np.log(16)])


def test_too_few_points_are_not_described():
    with pytest.raises(InvalidFrameError, match="holds 4 points, and needs 5"):
        FEATURES.extract(Crop(car()[:4]))
