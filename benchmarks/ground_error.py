"""Compare ground positions and the field tracker's list with the truth, in rendered scenes.

    python -m benchmarks.ground_error                      # matches among NAOs
    python -m benchmarks.ground_error --heights 0.95       # among robots as tall as a K1
    python -m benchmarks.ground_error --heights 0.57 0.95  # among both
    python -m benchmarks.ground_error --near 200           # single robots at 0.35 to 1.3 m

In a match, the observer walks and sweeps its head among six robots. Each trial is run with the
camera's exact pose, and with a pose that is wrong by 1 degree. With other heights than a NAO's, a
third trial leaves the size parameters at their defaults.
"""

import argparse
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle

import cv2
import numpy as np

from nao_detector_ros.detection.classes import CLASS_NAMES, ROBOT
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.drawing import ELLIPSE_90
from nao_detector_ros.field.ground import GroundPosition, GroundProjection
from nao_detector_ros.field.sizes import NAO_HEIGHT, ObjectSizes
from nao_detector_ros.field.tracker import FieldTracker, TrackedRobot
from nao_detector_ros.field.tracker_settings import TrackerSettings
from nao_detector_ros.observation import DetectedObject
from nao_detector_ros.observer import Interpreter
from nao_detector_ros.results import box_array_fields, read_measurements
from nao_detector_ros.simulation.match import CAMERA, CAMERAS, HEIGHT, WIDTH, Match, Player
from onboard_common.arrays import Array
from onboard_common.bags.own_messages import make_message
from onboard_common.detection.boxes import box_area, box_iou
from onboard_common.detection.detections import Detections
from onboard_common.detection.matching import match_greedily
from onboard_common.geometry.pose import Pose
from onboard_common.images.frames import Frame
from onboard_common.tables import markdown_table

SIZE = (WIDTH, HEIGHT)
SECONDS = 8  # of one match
RATE = 5  # frames a second from each camera
MAX_RANGE = 4.0  # metres; robots that are farther away are not scored
MIN_TRUE_SIDE = 15  # pixels; with --true-boxes, a thinner box counts as not detected
MIN_IOU = 0.3  # for a detection to be paired with a true robot
MAX_TRACK_ERROR = 1.0  # metres; a track with no robot of its own this near is a ghost
OUT_OF_VIEW_AFTER = 0.5  # seconds unseen
INTERVAL_90 = 1.645  # standard deviations that hold 90% of a one-dimensional Gaussian
NEAR_RANGES = (0.35, 1.3)  # metres
NEAR_BEARING = 0.4  # radians to either side
SHIN_HEIGHT = 0.1  # metres above the ground, midway between a NAO's ankle and knee


@dataclass(frozen=True)
class RenderedFrame:
    """One camera's view of a match at one time."""

    time: float
    camera: str
    detections: Detections  # robots only
    true_boxes: Array  # (players, 4), with zeros for a player who is out of view


@dataclass
class Errors:
    """The errors of a set of estimates."""

    shares: list[float] = field(default_factory=list)  # each error as a share of the true range
    inside: list[bool] = field(default_factory=list)  # whether the 90% region held the truth

    def add(self, position: GroundPosition, truth: Array) -> None:
        error = (position.x, position.y) - truth
        covariance = np.reshape(position.covariance, (2, 2))
        mahalanobis_squared = error @ np.linalg.solve(covariance, error)
        self.shares.append(math.hypot(*error) / math.hypot(*truth))
        self.inside.append(mahalanobis_squared < ELLIPSE_90**2)

    def cells(self) -> list[object]:
        """Return the count, the median error and the share inside, for a table."""
        if not self.shares:
            return [0, "-", "-"]
        return [len(self.shares), f"{np.median(self.shares):.1%}", f"{np.mean(self.inside):.0%}"]


def random_match(seed: int, heights: Sequence[float] = (NAO_HEIGHT,)) -> Match:
    """Return a match whose players take these heights, in metres, in turn."""
    match = Match.random(seed, SECONDS)
    players = [
        replace(player, size=player.size * height / NAO_HEIGHT)
        for player, height in zip(match.players, cycle(heights))
    ]
    return replace(match, players=tuple(players))


def render(match: Match, time: float, camera: str, detector: Detector | None) -> RenderedFrame:
    """Render a frame and detect its robots. With no detector, the true boxes stand in."""
    boxes = match.boxes(time, camera)
    # The lower camera seldom shows a robot, and rendering its empty frames would double the time.
    if detector and (camera == "top" or box_area(boxes).any()):
        detections = detector.detect(Frame(match.picture(time, camera))).of_class(ROBOT)
    else:
        shown = boxes[(boxes[:, 2:] - boxes[:, :2]).min(1) > MIN_TRUE_SIDE]
        detections = Detections(shown, np.ones(len(shown)), np.full(len(shown), ROBOT))
    return RenderedFrame(time, camera, detections, boxes)


def watch(match: Match, detector: Detector | None) -> list[RenderedFrame]:
    """Return both cameras' frames of a whole match, in time order."""
    times = np.arange(0, SECONDS, 1 / RATE).tolist()
    return [render(match, time, camera, detector) for time in times for camera in CAMERAS]


def paired(robots: list[DetectedObject], true_boxes: Array) -> Iterator[tuple[DetectedObject, int]]:
    """Yield each robot that overlaps a true box, with that player's index."""
    overlaps = box_iou(np.reshape([each.box for each in robots], (-1, 4)), true_boxes)
    pairs = (
        (-overlaps[row, player], row, player) for row, player in np.argwhere(overlaps > MIN_IOU)
    )
    return ((robots[row], player) for _, row, player in match_greedily(pairs))


def tilted_projection(match: Match, frame: RenderedFrame, error: Array) -> GroundProjection:
    """Return a frame's projection, with the head's roll, pitch and yaw wrong by `error` radians."""
    head = match.head(frame.time) @ Pose.from_angles((0, 0, 0), *error.tolist())
    return GroundProjection(CAMERA, head @ CAMERAS[frame.camera])


class MatchTrial:
    """Scores matches. `tilt` is the standard deviation of the pose's errors, in degrees."""

    def __init__(self, tilt: float, sizes: ObjectSizes | None = None) -> None:
        self._tilt = math.radians(tilt)
        self._sizes = sizes or ObjectSizes()
        self._random = np.random.default_rng(0)
        self.tracker_settings = TrackerSettings.for_robots(self._sizes.robot_height)
        self.errors: dict[str, Errors] = defaultdict(Errors)
        self.speed_errors: list[float] = []
        self.ids: dict[tuple[Match, int], set[int]] = defaultdict(set)  # of each player
        self.in_view = 0  # views of a robot, hidden ones included
        self.dropped = 0  # true robots that were dropped as off the field
        self.listed = 0  # tracks, summed over all lists
        self.ghosts = 0  # those of them that were no robot
        self.lists = 0
        self.lists_with_a_ghost = 0

    def run(self, match: Match, frames: list[RenderedFrame]) -> None:
        """Pass a match through the interpreter, the message and the tracker, as the nodes do."""
        interpreter = Interpreter(CLASS_NAMES, sizes=self._sizes)
        tracker = FieldTracker(self.tracker_settings)
        bias = self._random.normal(size=3)  # half of the variance; the rest changes every frame
        for frame in frames:
            error = (bias + self._random.normal(size=3)) * self._tilt / math.sqrt(2)
            ground = tilted_projection(match, frame, error)
            observation = interpreter.interpret(frame.detections, SIZE, None, CAMERA, ground)
            without_pose = interpreter.interpret(frame.detections, SIZE, None, CAMERA)
            self._score_boxes(match, frame, observation.robots, without_pose.robots)

            fields = box_array_fields(observation, "base_footprint", make_message)
            measurements, view = read_measurements(make_message("RobotBoxArray", **fields))
            stamp, odometry = round(frame.time * 1e9), match.footprint(frame.time)
            tracker.update(frame.camera, stamp, measurements, view, odometry)
            if frame.camera == "bottom":
                self._score_list(match, frame.time, tracker.robots())

    def report(self, title: str) -> str:
        rows = [[name, *errors.cells()] for name, errors in sorted(self.errors.items())]
        kept_one_id = sum(len(ids) == 1 for ids in self.ids.values())
        return (
            f"{markdown_table([title, 'Count', 'Median error', 'Inside 90%'], rows)}\n\n"
            f"Views of a robot, hidden ones included: {self.in_view}. "
            f"True boxes dropped: {self.dropped}.\n"
            f"Robots that kept one id: {kept_one_id} of {len(self.ids)}. "
            f"Median velocity error: {np.median(self.speed_errors):.2f} m/s.\n"
            f"Ghosts: {self.ghosts} of {self.listed} listed tracks, "
            f"in {self.lists_with_a_ghost} of {self.lists} lists.\n"
        )

    def _score_boxes(
        self,
        match: Match,
        frame: RenderedFrame,
        robots: list[DetectedObject],
        robots_without_pose: list[DetectedObject],
    ) -> None:
        truths = match.positions(frame.time)
        is_scored = np.hypot(*truths.T) < MAX_RANGE
        placed = list(paired(robots, frame.true_boxes))
        unplaced = list(paired(robots_without_pose, frame.true_boxes))
        self.in_view += ((box_area(frame.true_boxes) > 0) & is_scored).sum()
        self.dropped += len(unplaced) - len(placed)
        for robot, player in placed:
            if robot.position and is_scored[player]:
                posture = "fallen" if match.players[player].fallen else "upright"
                for name in ("each box", "feet cut off" if robot.feet_cut_off else posture):
                    self.errors[name].add(robot.position, truths[player])
        under_camera = (match.head(frame.time) @ CAMERAS[frame.camera])[:2]
        for robot, player in unplaced:
            if robot.range and (truth := math.dist(truths[player], under_camera)) < MAX_RANGE:
                errors, error = self.errors["range, no pose"], abs(robot.range.mean - truth)
                errors.shares.append(error / truth)
                errors.inside.append(error < INTERVAL_90 * robot.range.stddev)

    def _score_list(self, match: Match, time: float, robots: list[TrackedRobot]) -> None:
        truths = match.positions(time)
        pairs = match_greedily(
            (gap, row, player)
            for row, robot in enumerate(robots)
            for player, truth in enumerate(truths)
            if (gap := math.dist((robot.position.x, robot.position.y), truth)) < MAX_TRACK_ERROR
        )
        scored = {row for row, robot in enumerate(robots) if robot.position.range < MAX_RANGE}
        ghosts = scored - {row for _, row, _ in pairs}
        self.listed += len(scored)
        self.ghosts += len(ghosts)
        self.lists += 1
        self.lists_with_a_ghost += bool(ghosts)
        for _, row, player in pairs:
            if math.hypot(*truths[player]) < MAX_RANGE:
                self._score_track(match, time, robots[row], player, truths[player])

    def _score_track(
        self, match: Match, time: float, robot: TrackedRobot, player: int, truth: Array
    ) -> None:
        name = "tracks out of view" if robot.unseen_time > OUT_OF_VIEW_AFTER else "tracks in view"
        self.errors[name].add(robot.position, truth)
        if robot.unseen_time > 0:
            return
        self.ids[match, player].add(robot.track_id)
        if robot.velocity:
            walker = match.players[player]
            heading = match.footprint(time).inverse() @ walker.pose(time)
            true_velocity = heading.rotate(abs(walker.speed), 0, 0)[:2]
            self.speed_errors.append(math.dist(robot.velocity, true_velocity))


def near_scene(seed: int) -> tuple[Match, float]:
    """Return a match, and the time at which its one robot is just ahead of the observer."""
    random = np.random.default_rng(seed)
    distance, bearing = random.uniform(*NEAR_RANGES), random.uniform(-NEAR_BEARING, NEAR_BEARING)
    time = random.uniform(0, 1)
    jersey = str(random.choice(["red", "blue"]))
    player = Player(0, 0, jersey, phase=random.uniform(0, math.tau), size=random.uniform(0.92, 1))
    offset = player.pose(time)
    x, y = distance * math.cos(bearing) - offset.x, distance * math.sin(bearing) - offset.y
    return Match((replace(player, x=x, y=y),), speed=0, turn_rate=0, sweep=0), time


@dataclass
class NearRobots:
    """What became of a group of near robots."""

    count: int = 0
    flagged: int = 0  # as feet_cut_off
    too_far: int = 0  # placed beyond the truth, with the truth outside the ellipse
    errors: Errors = field(default_factory=Errors)  # of those that were found


class NearTrial:
    """Scores single near robots in the upper camera, grouped by how much of their legs it shows."""

    def __init__(self, tilt: float) -> None:
        self._tilt = math.radians(tilt)
        self._random = np.random.default_rng(0)
        self.groups: dict[str, NearRobots] = defaultdict(NearRobots)

    def run(self, match: Match, frame: RenderedFrame) -> None:
        ground = tilted_projection(match, frame, self._random.normal(size=3) * self._tilt)
        observation = Interpreter(CLASS_NAMES).interpret(
            frame.detections, SIZE, None, CAMERA, ground
        )
        (truth,) = match.positions(frame.time)
        group = self.groups[_legs_in_view(match, frame)]
        group.count += 1
        for robot, _ in paired(observation.robots, frame.true_boxes):
            if robot.position:
                group.errors.add(robot.position, truth)
                group.flagged += robot.feet_cut_off
                is_beyond = robot.position.range > math.hypot(*truth)
                group.too_far += is_beyond and not group.errors.inside[-1]

    def report(self, title: str) -> str:
        columns = ["Robots", "Found", "Median error", "Inside 90%", "Flagged", "Outside, too far"]
        rows = [
            [name, group.count, *group.errors.cells(), group.flagged, group.too_far]
            for name, group in sorted(self.groups.items(), reverse=True)
        ]
        return f"{markdown_table([title, *columns], rows)}\n"


def _legs_in_view(match: Match, frame: RenderedFrame) -> str:
    """Return the name of the group that a near scene's robot belongs to."""
    from_ground = (match.head(frame.time) @ CAMERAS[frame.camera]).inverse()
    x, y = match.positions(frame.time)[0]
    right, down, ahead = from_ground.apply(x, y, SHIN_HEIGHT)
    if CAMERA.pixels([(right / ahead, down / ahead)])[0, 1] > HEIGHT:
        return "shins out of view"
    return "feet partly out of view" if frame.true_boxes[0, 3] >= HEIGHT else "feet in view"


def run_matches(seeds: range, heights: list[float], detector: Detector | None) -> None:
    sizes = ObjectSizes(robot_height=min(heights), tallest_robot_height=max(heights))
    trials = {"Exact pose": MatchTrial(0, sizes), "Pose wrong by 1 degree": MatchTrial(1, sizes)}
    if heights != [NAO_HEIGHT]:
        trials["Exact pose, default sizes"] = MatchTrial(0)
    for seed in seeds:
        match = random_match(seed, heights)
        frames = watch(match, detector)
        for trial in trials.values():
            trial.run(match, frames)
    print("\n".join(trial.report(title) for title, trial in trials.items()))


def run_near_scenes(seeds: range, detector: Detector | None) -> None:
    trials = {"Exact pose": NearTrial(0), "Pose wrong by 1 degree": NearTrial(1)}
    for seed in seeds:
        match, time = near_scene(seed)
        frame = render(match, time, "top", detector)
        for trial in trials.values():
            trial.run(match, frame)
    print("\n".join(trial.report(title) for title, trial in trials.items()))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--model", default="default")
    parser.add_argument("--matches", type=int, default=12)
    parser.add_argument("--heights", type=float, nargs="+", default=[NAO_HEIGHT], help="in metres")
    parser.add_argument("--near", type=int, help="score this many near NAOs in place of matches")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--true-boxes", action="store_true", help="measure the geometry alone")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    detector = None if options.true_boxes else Detector(options.model)
    seeds = range(options.first_seed, options.first_seed + (options.near or options.matches))
    if options.near:
        run_near_scenes(seeds, detector)
    else:
        run_matches(seeds, options.heights, detector)


if __name__ == "__main__":
    main()
