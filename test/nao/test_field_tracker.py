"""The field tracker, fed with hand-made measurements at 30 Hz."""

import math

import numpy as np
import pytest

from nao_detector_ros.field.ground import GroundPosition, GroundView
from nao_detector_ros.field.track import Attributes, Measurement
from nao_detector_ros.field.tracker import FieldTracker
from nao_detector_ros.field.tracker_settings import TrackerSettings
from onboard_common.geometry.pose import Pose

FRAME = 10**9 // 30
AHEAD, LEFT = (GroundView(0, 0, yaw, 0.5, 0.8, math.inf) for yaw in (0, 1.5))


def at(x, y, stddev=0.05, attributes=(0, 0, 0)):
    """Return a measurement of a robot at (x, y). `attributes` are jersey, team and posture."""
    position = GroundPosition(x, y, (stddev**2, 0, 0, stddev**2))
    return Measurement(position, 0.9, Attributes(*attributes))


def feed(tracker, frames, measurements, view=AHEAD):
    """Show the same measurements in each of the numbered frames, and return the listed ids."""
    for frame in frames:
        tracker.update("top", frame * FRAME, measurements, view, Pose())
    return [each.track_id for each in tracker.robots()]


def test_a_robot_out_of_view_is_remembered_and_found_again():
    tracker = FieldTracker()
    assert feed(tracker, range(20), [at(2, 0)]) == [1]
    sharp = tracker.robots()[0].position.covariance[0]
    assert feed(tracker, range(20, 120), [at(0, 1)], LEFT) == [2, 1]
    remembered = tracker.robots()[1]
    assert remembered.unseen_time == pytest.approx(100 / 30)
    assert remembered.position.covariance[0] > 10 * sharp
    assert feed(tracker, range(120, 125), [at(2.3, 0.2)]) == [2, 1]
    assert feed(tracker, range(125, 320), [at(2.3, 0.2)]) == [1]


def test_a_robot_that_is_in_view_but_not_detected_is_deleted_unless_it_is_hidden():
    tracker = FieldTracker()
    feed(tracker, range(20), [at(1, 0), at(3, 0.1), at(2, 0.7)])
    assert feed(tracker, range(20, 35), [at(1, 0)]) == [1, 3, 2]
    assert feed(tracker, range(35, 60), [at(1, 0)]) == [1, 2]


def test_a_robot_is_listed_from_its_second_sighting_in_a_row():
    tracker = FieldTracker()
    assert feed(tracker, [0], [at(2, 0)]) == feed(tracker, range(1, 9), []) == []
    assert feed(tracker, [9], [at(2, 0)]) == []
    assert feed(tracker, [10], [at(2, 0)]) == [1]


def test_walking_and_turning_are_taken_out_even_when_one_camera_lags():
    tracker, random = FieldTracker(), np.random.default_rng(0)

    def odometry(time):
        return Pose.from_angles((0.2 * time, 0, 0), yaw=0.8 * time)

    def relative(time):
        return [odometry(time).inverse().apply(*each) for each in ((3, 0, 0), (4, 0.25 * time, 0))]

    for frame in range(4, 94):
        for camera, stamp in (("top", frame * FRAME), ("bottom", (frame - 4) * FRAME)):
            seen = [at(*random.normal(each[:2], 0.03)) for each in relative(stamp / 1e9)]
            tracker.update(camera, stamp, seen, None, odometry(stamp / 1e9))
    now = tracker.stamp / 1e9
    still, walker = tracker.robots()
    assert (tracker.stamp, still.track_id, walker.track_id) == (93 * FRAME, 1, 2)
    assert (still.position.x, still.position.y) == pytest.approx(relative(now)[0][:2], abs=0.05)
    assert still.velocity == pytest.approx((0, 0), abs=0.05)
    assert walker.velocity == pytest.approx(
        odometry(now).inverse().rotate(0, 0.25, 0)[:2], abs=0.05
    )


def test_without_odometry_velocities_are_relative():
    tracker = FieldTracker()
    for frame in range(90):
        tracker.update("top", frame * FRAME, [at(3 - 0.25 * frame / 30, 0)])
        if frame == 3:
            assert tracker.robots()[0].velocity is None
    (robot,) = tracker.robots()
    assert (robot.track_id, robot.velocity) == (1, pytest.approx((-0.25, 0), abs=0.04))


def test_a_vague_and_a_precise_view_of_one_robot_make_one_precise_track():
    tracker = FieldTracker()
    for frame in range(10):
        tracker.update("top", frame * FRAME, [at(0.8, 0, 0.15, (2, 1, 1))])
        tracker.update("bottom", frame * FRAME, [at(0.55, 0, 0.02)])
    (robot,) = tracker.robots()
    assert (robot.position.x, robot.attributes) == (pytest.approx(0.55, abs=0.02), (2, 1, 1))
    assert robot.position.covariance[0] < 0.05**2


def test_a_few_misread_jerseys_are_outvoted_but_a_fall_shows_at_once():
    tracker = FieldTracker()
    feed(tracker, range(60), [at(2, 0, attributes=(2, 1, 1))])
    feed(tracker, range(60, 75), [at(2, 0, attributes=(4, 0, 2))])
    assert [each.attributes for each in tracker.robots()] == [(2, 1, 2)]


def test_jerseys_keep_neighbours_apart_across_a_head_turn():
    tracker, red, blue = FieldTracker(), (1, 0, 0), (2, 0, 0)
    feed(tracker, range(20), [at(2, 0.2, attributes=red), at(2, -0.2, attributes=blue)])
    feed(tracker, range(20, 110), [], LEFT)
    feed(tracker, range(110, 120), [at(2, -0.2, attributes=red), at(2.1, 0.2, attributes=blue)])
    assert [(each.track_id, each.attributes) for each in tracker.robots()] == [(1, red), (2, blue)]


def test_time_that_jumps_back_starts_afresh_and_a_stray_stamp_does_not():
    tracker = FieldTracker()
    assert feed(tracker, range(300, 310), [at(2, 0)]) == [1]
    assert feed(tracker, range(10), [at(2, 0)]) == [2]
    tracker.update("stray", 10**15, [])
    assert feed(tracker, range(10, 30), [at(2, 0)]) == [2]


@pytest.mark.parametrize("is_first", [False, True])
@pytest.mark.parametrize(
    "odd_stamp",
    [
        lambda frame: (frame + 1800) * FRAME,
        lambda frame: (frame - 900) * FRAME,
        lambda frame: 0,
        lambda frame: (frame + 1800 * (frame > 1050)) * FRAME,
        lambda frame: frame * FRAME if frame % 10 else (frame - 1) * FRAME - 10**6,
        lambda frame: frame * FRAME if frame % 10 else 0,
    ],
)
def test_one_cameras_faulty_clock_removes_no_robot(odd_stamp, is_first):
    tracker = FieldTracker()
    for frame in range(1000, 1130):
        frames = [("top", frame * FRAME, [at(2, 0)]), ("bottom", odd_stamp(frame), [at(0.5, 0)])]
        for each in frames[:: -1 if is_first else 1]:
            tracker.update(*each)
            if frame > 1005:
                assert [round(robot.position.x, 1) for robot in tracker.robots()] == [0.5, 2]


def test_a_track_takes_over_the_id_of_a_duplicate_that_it_replaces():
    tracker = FieldTracker(TrackerSettings.for_robots(1.14))
    assert feed(tracker, range(20), [at(2, 0, 0.01, (1, 0, 0))]) == [1]
    # Too far for the gate, but nearer than two robots of this size can stand.
    assert feed(tracker, range(20, 23), [at(2.39, 0, 0.01, (2, 0, 0))]) == [1]
    assert tracker.robots()[0].position.x == pytest.approx(2.39)


def test_outliers_do_not_split_a_robot_into_two_tracks():
    tracker, random = FieldTracker(), np.random.default_rng(0)
    for frame in range(900):
        x, y = (1.2, 0) + 0.04 * random.standard_t(3, 2)
        assert feed(tracker, [frame], [at(x, y, 0.04)]) == [1] * (frame > 0)


def test_of_too_many_robots_the_nearest_are_kept():
    crowd = [at(9 - 0.6 * (index // 10), 0.6 * (index % 10)) for index in range(99)]
    tracker = FieldTracker()
    for frame in range(5):
        tracker.update("bottom", frame * FRAME, [*crowd, at(0.4, 0)])
        tracker.update("top", frame * FRAME + 1, [at(each.position.x, -9) for each in crowd])
    assert tracker.robots()[0].position.x == pytest.approx(0.4)


def test_a_score_or_a_view_that_is_not_finite_does_no_harm():
    tracker = FieldTracker()
    feed(tracker, range(5), [at(1, 0)])
    feed(tracker, [5], [Measurement(at(1, 0).position, math.nan)])
    feed(tracker, [6], [], GroundView(0, 0, math.inf, 0.5, 0, math.inf))
    assert [each.score for each in tracker.robots()] == [0.9]


def test_nonsense_is_ignored_and_tracks_are_bounded_when_stamps_stand_still():
    tracker, random = FieldTracker(), np.random.default_rng(0)
    lopsided = Measurement(GroundPosition(1, 1, (1, 5, 5, 1)), 1)
    assert feed(tracker, range(3), [at(math.nan, 0), at(1, 0, math.inf), lopsided]) == []
    for _ in range(5):
        ids = feed(tracker, [3, 3], [at(*each, 0) for each in random.uniform(-20, 20, (200, 2))])
    assert TrackerSettings.max_tracks / 2 < len(ids) <= TrackerSettings.max_tracks
