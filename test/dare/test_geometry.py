"""Positions from disparities, and noticing from the pictures that the views are swapped."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import textured_pair

from dare_ros.divers.findings import Position
from dare_ros.stereo.files import find_pairs
from dare_ros.stereo.ranging import RangeEstimator
from dare_ros.stereo.swap_check import SwapCheck, looks_swapped
from onboard_common.bags.writer import make_camera_info
from onboard_common.geometry.camera import Camera
from onboard_common.images.file_tree import FileTree
from onboard_common.images.frames import Frame

FOCAL = 800.0
BASELINE = 0.12


def camera_info(baseline=0.0, binning=0, crop=(0, 0, 0, 0)):
    info = make_camera_info(1280, 960, FOCAL, baseline, 0)
    info.binning_x = info.binning_y = binning
    info.roi = SimpleNamespace(
        **dict(zip(("x_offset", "y_offset", "width", "height"), crop, strict=True))
    )
    return info


def locate(box, disparity, left, right):
    """Return the position of a hand with that box and disparity, between those two cameras."""
    ranges = RangeEstimator()
    width, height = (left or right).size
    blank = Frame(np.zeros((height, width, 3), np.uint8))
    ranges.begin(blank, blank, (left, right))
    return ranges.place_hand(box, disparity)


@given(
    st.floats(-0.5, 0.5),
    st.floats(-0.4, 0.4),
    st.floats(0.8, 4),
    st.sampled_from([0, 1, 2, 4]),
    st.sampled_from([((0, 0, 0, 0),) * 2, ((200, 80, 800, 600), (120, 80, 800, 600))]),
)
def test_a_hand_is_found_where_it_is_however_the_views_are_binned_and_cropped(
    left_of, above, ahead, binning, crops
):
    scale = max(binning, 1)
    x_left, x_right = (
        (640 - FOCAL * (left_of + offset) / ahead - crop[0]) / scale
        for offset, crop in zip((0, BASELINE), crops, strict=True)
    )
    y = (480 - FOCAL * above / ahead - crops[0][1]) / scale
    position = locate(
        (x_left - 9, y - 7, x_left + 9, y + 7),
        x_left - x_right,
        Camera.rectified(camera_info(0, binning, crops[0])),
        Camera.rectified(camera_info(BASELINE, binning, crops[1])),
    )
    distance = math.hypot(left_of, above, ahead)
    assert position.bearing == pytest.approx(math.atan2(left_of, ahead), abs=0.003)
    assert position.elevation == pytest.approx(math.asin(above / distance), abs=0.003)
    assert position.range == pytest.approx(distance, rel=0.003)


def test_a_range_is_unknown_without_two_cameras_a_baseline_and_a_positive_disparity():
    left, right = Camera.rectified(camera_info()), Camera.rectified(camera_info(BASELINE))
    box = (600, 440, 680, 520)
    assert locate(box, 48, left, right).range == pytest.approx(2)
    assert locate(box, 48, None, right) == Position()
    for disparity, other in ((48, None), (48, left), (None, right), (0, right), (-5, right)):
        assert locate(box, disparity, left, other) == Position(0, 0, None)


def test_real_pairs_show_which_way_round_they_are(data):
    pairs = find_pairs(FileTree(data / "caddy/sample"))[::4]
    frames = [(left.read(), right.read()) for left, right in pairs]
    assert {(looks_swapped(*pair), looks_swapped(*pair[::-1])) for pair in frames} == {
        (False, True)
    }


def test_pictures_with_no_depth_give_no_verdict_on_a_swap():
    scene, other = (Frame(textured_pair(seed)[0]) for seed in (0, 1))
    blank = Frame(np.zeros_like(scene.pixels))
    assert {looks_swapped(*pair) for pair in ((scene, scene), (scene, other), (blank, blank))} == {
        None
    }


def test_the_swap_verdict_ignores_one_odd_pair_and_follows_a_lasting_change():
    left, right = map(Frame, textured_pair())
    check, verdicts = SwapCheck(), []
    for pairs in ([(right, left), (left, right)], [(right, left)] * 40, [(left, right)] * 40):
        for pair in pairs:
            check.add(*pair)
        verdicts.append(check.swapped)
    assert verdicts == [False, True, False]
