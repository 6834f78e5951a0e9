"""The ball track, fed with made-up detections of a ball whose true motion is known."""

import math

import numpy as np
import pytest

from nao_detector_ros.detection.classes import BALL, CLASS_NAMES
from nao_detector_ros.field.ground import GroundPosition, GroundProjection, GroundView
from nao_detector_ros.field.track import Measurement
from nao_detector_ros.field.tracker import FieldTracker
from nao_detector_ros.observer import Interpreter
from nao_detector_ros.simulation.ball import Kick, roll
from nao_detector_ros.simulation.match import CAMERA, CAMERAS, Match
from onboard_common.detection.detections import Detections
from onboard_common.geometry.pose import Pose

RATE = 30
AHEAD, LEFT = (GroundView(0, 0, yaw, 0.6, 0.5, math.inf) for yaw in (0, 2))
STILL = Pose()


def at(x, y, score=0.9):
    return Measurement(GroundPosition(x, y, (0.05**2, 0, 0, 0.05**2)), score)


def xy(ball):
    return ball.position.x, ball.position.y


class Scene:
    """Shows a tracker frames at 30 Hz. Every position gets 1 cm of noise."""

    def __init__(self):
        self.tracker, self.time = FieldTracker(), 0.0
        self._random = np.random.default_rng(0)

    def show(self, seconds, *balls, view=AHEAD, robots=()):
        """Return the track after each frame. A ball is (x, y), or a function of time for it."""
        results = []
        for _ in range(round(seconds * RATE)):
            self.time += 1 / RATE
            places = [each(self.time) if callable(each) else each for each in balls]
            seen = [at(*self._random.normal(each, 0.01)) for each in places]
            self.tracker.update("top", round(self.time * 1e9), list(robots), view, STILL, seen)
            results.append(self.tracker.ball())
        return results


@pytest.mark.parametrize("deceleration", [0.15, 0.7])
def test_a_kick_a_bounce_and_a_stop_are_followed_on_any_carpet(deceleration):
    kicks = Kick(1, (1.2, 0.9)), Kick(2, (-0.6, -1.1)), Kick(3, (0, 0))

    def truth(time):
        return roll((1.5, -0.4), kicks, deceleration, time)

    scene, errors = Scene(), []
    scene.show(0.5, (1.5, -0.4))
    while scene.time < 4:
        (ball,) = scene.show(1 / RATE, lambda time: truth(time).position)
        assert math.dist(xy(ball), truth(scene.time).position) < 0.08
        if all(not 0 <= scene.time - kick.time < 0.5 for kick in kicks):
            errors.append(ball.velocity and math.dist(ball.velocity, truth(scene.time).velocity))
    # A frame that looks like the start of a kick has no velocity, which must be rare.
    known = [each for each in errors if each is not None]
    assert len(known) > 0.9 * len(errors)
    assert np.percentile(known, 95) < 0.1
    assert max(known) < 0.15


def test_our_own_walk_is_taken_out_even_when_one_camera_lags():
    tracker = FieldTracker()

    def odometry(time):
        return Pose.from_angles((0.25 * time, 0, 0), yaw=0.6 * time)

    def truth(time):
        ball, to_ground = roll((2, 0), [Kick(0, (0, 1.2))], 0.3, time), odometry(time).inverse()
        return to_ground.apply(*ball.position, 0)[:2], to_ground.rotate(*ball.velocity, 0)[:2]

    for frame in range(3, 50):
        for camera, time in (("top", frame / RATE), ("bottom", (frame - 3) / RATE)):
            tracker.update(
                camera, round(time * 1e9), [], None, odometry(time), [at(*truth(time)[0])]
            )
    position, velocity = truth(49 / RATE)
    assert xy(tracker.ball()) == pytest.approx(position, abs=0.01)
    assert tracker.ball().velocity == pytest.approx(velocity, abs=0.03)


def test_a_ball_rolls_on_behind_a_robot_but_is_given_up_in_plain_view():
    def truth(time):
        return roll((3, -1.1), [Kick(0, (0, 1.0))], 0.3, time).position

    scene, robots = Scene(), [at(1, 0)]
    scene.show(0.8, truth, robots=robots)
    hidden = scene.show(1, robots=robots)
    assert xy(hidden[-1]) == pytest.approx(truth(scene.time), abs=0.15)
    assert (hidden[-1].velocity, hidden[-1].unseen_time) == (None, pytest.approx(1))
    assert hidden[-1].position.covariance[0] > 10 * hidden[0].position.covariance[0]

    scene = Scene()
    scene.show(0.8, truth)
    assert scene.show(0.5)[-1] is None
    assert scene.tracker.ball_candidates() == []


def test_a_ball_out_of_view_is_remembered_until_it_could_be_anywhere():
    scene = Scene()
    scene.show(1, (2, 0))
    assert xy(scene.show(2, view=LEFT)[-1]) == pytest.approx((2, 0), abs=0.03)
    assert scene.show(1.5, view=LEFT)[-1] is None
    assert len(scene.tracker.ball_candidates()) == 1
    scene.show(3, view=LEFT)
    assert scene.tracker.ball_candidates() == []


def test_a_brief_false_ball_is_never_published():
    scene = Scene()
    assert scene.show(2 / RATE, (1, 0.3)) + scene.show(0.5) == [None] * 17
    scene.show(1, (2, 0))
    balls = scene.show(0.1, (2, 0), (1, 0.3)) + scene.show(0.1, (-1, 2), view=LEFT)
    balls += scene.show(0.3, view=LEFT)
    assert all(math.dist(xy(ball), (2, 0)) < 0.03 for ball in balls)


def test_one_misplaced_detection_is_no_kick():
    scene = Scene()
    scene.show(1, (2, 0))
    for ball in scene.show(1 / RATE, (2.12, 0)) + scene.show(0.3, (2, 0)):
        assert ball.velocity is None or math.hypot(*ball.velocity) < 0.1
    assert xy(ball) == pytest.approx((2, 0), abs=0.02)


def test_a_ball_that_was_moved_unseen_is_found_at_its_new_place():
    scene = Scene()
    scene.show(1, (2, 0))
    assert xy(scene.show(0.2, (-1, 2), view=LEFT)[-1]) == pytest.approx((-1, 2), abs=0.03)


def test_two_steady_balls_are_unknown_until_one_rolls():
    def kicked(time):
        return roll((2, 0), [Kick(1, (1, 0))], 0.6, time).position

    scene, spare = Scene(), (1.5, 0.6)
    assert scene.show(1, kicked, spare) == [None] * RATE
    assert len(scene.tracker.ball_candidates()) == 2
    assert xy(scene.show(2.5, kicked, spare)[-1]) == pytest.approx(kicked(9), abs=0.03)
    # The spare ball was seen together with the real one, so it does not take over.
    narrow = GroundView(0, 0, 0.5, 0.3, 0.5, math.inf)
    assert xy(scene.show(1, spare, view=narrow)[-1]) == pytest.approx(kicked(9), abs=0.03)


def test_a_detector_that_does_not_look_for_balls_misses_none():
    scene = Scene()
    scene.show(1, (2, 0))
    for frame in range(31, 60):
        scene.tracker.update("bottom", frame * 10**9 // RATE, [], AHEAD, STILL, None)
    assert xy(scene.tracker.ball()) == pytest.approx((2, 0), abs=0.03)


def test_a_loose_box_does_not_bring_a_far_ball_nearer():
    match = Match(ball=(3, 0.2))
    ground = GroundProjection(CAMERA, match.head(0) @ CAMERAS["top"])
    tight = match.ball_box(0)
    for margin in (0, 0.08):
        box = tight + margin * (tight[3] - tight[1]) * np.array([-1, -1, 1, 1])
        detections = Detections.from_rows([(*box, 0.9, BALL)])
        seen = Interpreter(CLASS_NAMES).interpret(detections, CAMERA.size, None, CAMERA, ground)
        assert xy(seen.balls[0]) == pytest.approx((3, 0.2), abs=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_any_input_gives_a_finite_ball_or_none(seed):
    random, tracker, stamp, published = np.random.default_rng(seed), FieldTracker(), 10**10, 0
    for _ in range(200):
        stamp += round(
            1e9 * random.choice([0, 0.03, -0.05, 0.4, -3, 20], p=[0.1, 0.8, 0.04, 0.04, 0.01, 0.01])
        )
        balls = [at(*random.normal((2, 0), 0.03))]
        for _ in range(random.choice([0, 1, 12], p=[0.8, 0.18, 0.02])):
            x, variance, score = random.choice([0, 1e-9, 0.5, 2, 9e3, -1, math.nan, math.inf], 3)
            balls.append(Measurement(GroundPosition(x, 0, (variance, 0, 0, variance)), score))
        odometry = Pose.from_angles(random.normal(0, 0.003, 3)) if random.uniform() < 0.9 else None
        tracker.update(random.choice(["top", "bottom"]), stamp, [], AHEAD, odometry, balls)
        if ball := tracker.ball():
            published += 1
            assert np.isfinite([*xy(ball), *(ball.velocity or ()), ball.unseen_time]).all()
            assert np.linalg.eigvalsh(np.reshape(ball.position.covariance, (2, 2))).min() > 0
    assert published > 100
