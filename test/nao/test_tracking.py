import math

import pytest
from sensor_msgs.msg import CameraInfo

from nao_detector_ros.tracking import Robot, Tracker
from onboard_common.geometry.camera import Camera

SIZE = (640, 480)


def robot(x):
    return Robot((x - 20, 190, x + 20, 290), 0.9)


def follow(frames, stamps=None):
    tracker = Tracker()
    return [
        [
            each.track_id
            for each in tracker.update([robot(x) for x in xs], SIZE, stamp * 33_000_000, None)
        ]
        for stamp, xs in zip(stamps or range(len(frames)), frames, strict=True)
    ]


def test_ids_survive_a_change_of_order_and_missed_frames():
    assert follow([[100, 400], [405, 104], [410], [], [112, 420]]) == [
        [1, 2],
        [2, 1],
        [2],
        [],
        [1, 2],
    ]


def test_ids_survive_a_head_turn_wider_than_the_robots_are_apart():
    assert follow([[100, 200], [100, 200], [220, 320], [340, 440]]) == [[1, 2]] * 4


def test_robots_that_cross_keep_their_ids():
    assert follow([[200 + 9 * step, 400 - 9 * step] for step in range(24)])[-1] == [1, 2]


def test_ids_are_not_reused_after_a_long_absence_or_a_jump_back():
    assert follow([[100]] * 3, [100, 200, 1]) == [[1], [2], [3]]


def bearing(x, size=SIZE, **fields):
    info = CameraInfo(
        **{"width": 640, "height": 480, "k": [500.0, 0, 319.5, 0, 500, 239.5, 0, 0, 1]} | fields
    )
    return Tracker().update([robot(x)], size, 0, Camera.from_info(info))[0].bearing


def test_bearing_is_positive_to_the_left_and_follows_binning():
    assert bearing(70) == pytest.approx(math.atan(0.5))
    assert bearing(285, (320, 240), binning_x=2, binning_y=2) == pytest.approx(
        -math.atan(0.5), abs=2e-3
    )


def test_bearing_is_unknown_without_a_fitting_calibration():
    assert bearing(70, k=[0.0] * 9) is None
    assert bearing(70, (320, 240)) is None
