"""Compare the ball track with the truth, in rendered scenes in which the ball is kicked.

    python -m benchmarks.ball_track             # 30 frames a second from each camera
    python -m benchmarks.ball_track --rate 10

In each scene the observer walks among three robots. In three scenes of four its head follows the
ball, and in the fourth it sweeps. The ball rests, is kicked, and is then kicked again or stopped.
The carpet's friction differs from scene to scene. Everything from the pixels on is as in the nodes.

The same detections are scored three times: with the camera's exact pose, with a pose that is wrong
by 1 degree, and with false balls added.
"""

import argparse
import math
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import cv2
import numpy as np

from benchmarks.ground_error import SIZE, Errors
from nao_detector_ros.detection.classes import ATTRIBUTE_NAMES, BALL, CLASS_NAMES, UNKNOWN
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.drawing import ELLIPSE_90
from nao_detector_ros.field.ground import GroundProjection
from nao_detector_ros.field.tracker import TrackedBall
from nao_detector_ros.field.tracker_settings import TrackerSettings
from nao_detector_ros.field_observer import FieldObserver
from nao_detector_ros.observer import Interpreter
from nao_detector_ros.results import box_array_fields
from nao_detector_ros.simulation.ball import Kick
from nao_detector_ros.simulation.match import CAMERA, CAMERAS, Match
from onboard_common.arrays import Array
from onboard_common.bags.own_messages import make_message
from onboard_common.bags.writer import make_header
from onboard_common.detection.detections import Detections
from onboard_common.geometry.pose import Pose
from onboard_common.images.frames import Frame
from onboard_common.tables import markdown_table

SECONDS = 4  # of one scene
BALL_RANGES = (0.3, 4.0)  # metres from the observer, within which the ball stays
NEAR_RANGE = 0.5  # metres; in every third scene the ball comes this near, into the lower camera
KICK_SPEEDS = (0.4, 2.0)  # metres a second
DECELERATIONS = (0.15, 0.6)  # m/s^2
MIN_CLEARANCE = 0.25  # metres from the ball to a robot's centre
JUST_KICKED = 0.3  # seconds after a kick, which are scored on their own
UNSEEN_AFTER = 0.2  # seconds without a detection of the true ball
POSITION_TARGET = 0.03  # as a share of the range
SPEED_TARGET = 0.1  # metres a second
WRONG_BALL = 0.5  # metres; a ball that is farther from the truth, and outside its ellipse, is wrong
FALSE_BALL_RATE = 1.0  # bursts a second in the upper camera
FALSE_BALL_FRAMES = 3  # the longest burst
FALSE_BALL_RANGES = (0.9, 4.0)  # metres
FALSE_BALL_SCORES = (0.6, 0.95)
GROUPS = ("at rest", "rolling", "just kicked", "unseen")


@dataclass(frozen=True)
class RenderedFrame:
    """What the detector found in one camera's view of a scene at one time."""

    time: float
    camera: str
    detections: Detections


def random_scene(seed: int) -> Match:
    """Return a match in which the ball stays ahead of the observer, and touches no robot."""
    random = np.random.default_rng(seed)
    match = Match.random(seed, SECONDS, count=3)
    if seed % 4:
        match = replace(match, watches_ball=True, sweep=0)

    def kick(earliest: float, latest: float, stops: bool) -> Kick:
        speed, heading = 0 if stops else random.uniform(*KICK_SPEEDS), random.uniform(0, math.tau)
        velocity = speed * math.cos(heading), speed * math.sin(heading)
        return Kick(random.uniform(earliest, latest), velocity)

    ends_with_a_stop = random.uniform() < 0.25
    match = replace(match, ball_deceleration=random.uniform(*DECELERATIONS))
    times = np.arange(0, SECONDS, 0.1).tolist()
    while True:
        kicks = kick(0.6, 1.2, False), kick(2.3, 3, ends_with_a_stop)
        start = random.uniform(0.3, 3.5), random.uniform(-1.5, 1.5)
        scene = replace(match, ball=start, kicks=kicks)
        if all(_is_ball_in_play(scene, time) for time in times):
            nearest = min(math.hypot(*scene.ball_motion(time)[0]) for time in times)
            if seed % 3 or nearest < NEAR_RANGE:
                return scene


def _is_ball_in_play(match: Match, time: float) -> bool:
    position, _ = match.ball_motion(time)
    is_ahead = position[0] > 0 and BALL_RANGES[0] < math.hypot(*position) < BALL_RANGES[1]
    return is_ahead and np.hypot(*(match.positions(time) - position).T).min() > MIN_CLEARANCE


def watch(match: Match, detector: Detector, rate: float) -> list[RenderedFrame]:
    """Return both cameras' detections in a whole scene, in time order."""
    return [
        RenderedFrame(time, camera, detector.detect(Frame(match.picture(time, camera))))
        for time in np.arange(0, SECONDS, 1 / rate).tolist()
        for camera in CAMERAS
    ]


def with_false_balls(
    frames: list[RenderedFrame], rate: float, random: np.random.Generator
) -> list[RenderedFrame]:
    """Add short bursts of ball boxes to the upper camera's frames."""
    changed, frames_left = list(frames), 0
    for index, frame in enumerate(frames):
        if frame.camera != "top":
            continue
        if not frames_left and random.uniform() < FALSE_BALL_RATE / rate:
            frames_left, false_ball = random.integers(FALSE_BALL_FRAMES) + 1, _false_ball(random)
        if frames_left:
            frames_left -= 1
            detections = Detections.concatenate([frame.detections, false_ball])
            changed[index] = replace(frame, detections=detections)
    return changed


def _false_ball(random: np.random.Generator) -> Detections:
    """Return the box that a ball would have at a random place in front of the upper camera."""
    distance, angle = random.uniform(*FALSE_BALL_RANGES), random.uniform(-0.45, 0.45)
    box = Match(ball=(distance * math.cos(angle), distance * math.sin(angle))).ball_box(0)
    row = (*box, random.uniform(*FALSE_BALL_SCORES), BALL, *[UNKNOWN] * len(ATTRIBUTE_NAMES))
    return Detections.from_rows([row], *ATTRIBUTE_NAMES)


class Trial:
    """Scores scenes. `tilt` is the standard deviation of the pose's errors, in degrees."""

    def __init__(self, tilt: float = 0, settings: TrackerSettings | None = None) -> None:
        self._tilt = math.radians(tilt)
        self._settings = settings
        self._random = np.random.default_rng(0)
        self.moments: Counter[str] = Counter()
        self.positions: dict[str, Errors] = defaultdict(Errors)
        self.speed_errors: dict[str, list[float]] = defaultdict(list)
        self.velocity_errors: list[float] = []
        self.velocities_inside: list[bool] = []
        self.wrong_balls = 0

    def run(self, match: Match, frames: list[RenderedFrame]) -> None:
        """Pass a scene through the interpreter, the message and the tracker, as the nodes do."""
        interpreter, observer = Interpreter(CLASS_NAMES), FieldObserver(self._settings)
        bias = self._random.normal(size=3)  # half of the variance; the rest changes every frame
        detected_at = -math.inf
        for frame in frames:
            error = (bias + self._random.normal(size=3)) * self._tilt / math.sqrt(2)
            head = match.head(frame.time) @ Pose.from_angles((0, 0, 0), *error.tolist())
            ground = GroundProjection(CAMERA, head @ CAMERAS[frame.camera])
            observation = interpreter.interpret(frame.detections, SIZE, None, CAMERA, ground)
            true_box = match.ball_box(frame.time, frame.camera)
            if any(_holds_centre(true_box, each.box) for each in observation.balls or ()):
                detected_at = frame.time

            fields = box_array_fields(observation, "base_footprint", make_message)
            header = make_header(round(frame.time * 1e9))
            boxes = make_message("RobotBoxArray", header=header, **fields)
            field = observer.observe(frame.camera, boxes, match.footprint(frame.time))
            if field and frame.camera == "bottom":
                self._score(match, frame.time, frame.time - detected_at, field.ball)

    def _score(self, match: Match, time: float, unseen: float, ball: TrackedBall | None) -> None:
        position, velocity = match.ball_motion(time)
        if unseen > UNSEEN_AFTER:
            group = "unseen"
        elif any(0 <= time - kick.time < JUST_KICKED for kick in match.kicks):
            group = "just kicked"
        else:
            group = "rolling" if velocity.any() else "at rest"
        self.moments[group] += 1
        if ball is None:
            return
        errors = self.positions[group]
        errors.add(ball.position, position)
        gap = math.dist((ball.position.x, ball.position.y), position)
        self.wrong_balls += gap > WRONG_BALL and not errors.inside[-1]
        if ball.velocity:
            self.speed_errors[group].append(abs(math.hypot(*ball.velocity) - math.hypot(*velocity)))
        if ball.velocity and group == "rolling":
            error = ball.velocity - velocity
            inverse = np.linalg.pinv(np.reshape(ball.velocity_covariance, (2, 2)))
            self.velocity_errors.append(math.hypot(*error))
            self.velocities_inside.append(error @ inverse @ error < ELLIPSE_90**2)

    def report(self, title: str) -> str:
        columns = ["Moments", "Position known", "Median error", "Within 3%", "Inside 90%"]
        columns += ["Speed known", "Median error, m/s", "Within 0.1 m/s"]
        table = markdown_table([title, *columns], [self._row(group) for group in GROUPS])
        return (
            f"{table}\n\nWrong balls: {self.wrong_balls} of {self.moments.total()} moments. "
            f"Rolling, the median error of the velocity is {_median(self.velocity_errors):.3f} m/s"
            f", and {_share(self.velocities_inside)} lie inside its 90% ellipse.\n"
        )

    def _row(self, group: str) -> list[object]:
        count, errors = max(self.moments[group], 1), self.positions[group]
        speed_errors = self.speed_errors[group]
        return [
            group,
            self.moments[group],
            f"{len(errors.shares) / count:.0%}",
            f"{_median(errors.shares):.1%}",
            _share([each < POSITION_TARGET for each in errors.shares]),
            _share(errors.inside),
            f"{len(speed_errors) / count:.0%}",
            f"{_median(speed_errors):.3f}",
            _share([each < SPEED_TARGET for each in speed_errors]),
        ]


def _holds_centre(true_box: Array, box: tuple[float, float, float, float]) -> bool:
    centre = np.add(box[:2], box[2:]) / 2
    return bool((true_box[:2] < centre).all() and (centre < true_box[2:]).all())


def _median(values: list[float]) -> float:
    return float(np.median(values)) if values else math.nan


def _share(flags: list[bool]) -> str:
    return f"{np.mean(flags):.0%}" if flags else "-"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--model", default="default")
    parser.add_argument("--scenes", type=int, default=12)
    parser.add_argument("--rate", type=float, default=30, help="frames a second from each camera")
    parser.add_argument("--first-seed", type=int, default=200, help="lower ones tuned the tracker")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    detector = Detector(options.model)
    exact, tilted, cluttered = Trial(), Trial(tilt=1), Trial()
    for seed in range(options.first_seed, options.first_seed + options.scenes):
        match = random_scene(seed)
        frames = watch(match, detector, options.rate)
        exact.run(match, frames)
        tilted.run(match, frames)
        cluttered.run(match, with_false_balls(frames, options.rate, np.random.default_rng(seed)))
    print(exact.report("Exact pose"))
    print(tilted.report("Pose wrong by 1 degree"))
    print(cluttered.report("With false balls"))


if __name__ == "__main__":
    main()
