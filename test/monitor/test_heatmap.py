import cv2
import numpy as np
import pytest
from support.camera_street import street_pictures, write_street_folder
from support.fleet import strange_picture

from ood_monitor.calibration.calibrate import calibrate
from ood_monitor.config import load_config
from ood_monitor.faults.fault import Episode
from ood_monitor.faults.registry import FAULTS
from ood_monitor.monitor.heatmap import GRID, heat_map, with_heat
from ood_monitor.monitor.reading import read_frame
from ood_monitor.monitor.scorer import Scorer
from ood_monitor.sensors.frames import Picture
from ood_monitor.stats.metrics import auroc


def heat_maps_of(profile):
    scorer, extractor = Scorer.of(profile, "camera"), profile.sensor("camera").setup.load()
    return lambda picture: heat_map(scorer, extractor, read_frame(extractor, lambda: picture))


@pytest.fixture(scope="module")
def heat_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("street")
    drives = [write_street_folder(folder / str(seed), seed) for seed in range(3)]
    return heat_maps_of(calibrate(drives, load_config("fast", camera={"faulted_copies": 168})))


@pytest.mark.parametrize("seed", range(3))
def test_the_heat_lies_on_a_blockage_and_a_clean_frame_stays_cold(heat_of, seed):
    clean = street_pictures(3)[4 * seed]
    blocked = FAULTS["camera"]["blockage"].apply(clean, Episode(2, seed))
    heat = cv2.resize(heat_of(blocked.frame), blocked.mask.shape[::-1])
    assert auroc(heat[~blocked.mask], heat[blocked.mask]) > 0.9
    assert heat_of(clean).mean() < 0.2 < 0.4 < heat[blocked.mask].mean() < 1


def test_features_without_a_map_heat_the_whole_picture_alike(small_fleet):
    heat = heat_maps_of(small_fleet.profile)(Picture(strange_picture()))
    assert heat.shape == (GRID, GRID)
    assert heat.min() > 0.9
    assert np.ptp(heat) < 0.01


@pytest.mark.parametrize(("dtype", "white"), [(np.uint8, 255), (np.uint16, 4095)])
def test_the_overlay_is_small_red_where_hot_and_untouched_where_cold(dtype, white):
    heat = np.full((GRID, GRID), 0.15)
    heat[:7, :7] = 0.7
    overlay = with_heat(Picture(np.full((900, 1600, 3), 0.4 * white, dtype)), heat)
    assert (overlay.shape, overlay.dtype) == ((270, 480, 3), np.uint8)
    assert (overlay[160:] == 102).all()
    red, green, blue = overlay[20, 20]
    assert red > 150 > green > blue
