"""Ground positions and field tracks against the truth, on rendered matches.

python -m benchmarks.ground_error [--model NAME] [--matches 12] [--true-boxes]
"""

import argparse
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import cv2
import numpy as np

from nao_detector_ros.detection.classes import ROBOT, UNKNOWN
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.drawing import ELLIPSE_90
from nao_detector_ros.field.ground import GroundPosition, GroundProjection
from nao_detector_ros.field.tracker import FieldTracker, TrackedRobot
from nao_detector_ros.observation import Sighting
from nao_detector_ros.observer import Observer
from nao_detector_ros.results import box_array_fields, read_box_array
from nao_detector_ros.simulation.match import CAMERA, CAMERAS, HEIGHT, WIDTH, Match
from onboard_common.arrays import Array
from onboard_common.bags.own_messages import make_message
from onboard_common.detection.boxes import box_area, box_iou
from onboard_common.detection.detections import Detections
from onboard_common.detection.tracker import match_greedily
from onboard_common.geometry.pose import Pose
from onboard_common.images.frames import Frame

SECONDS, RATE, MAX_RANGE = 8, 5, 4.0
SIZE = (WIDTH, HEIGHT)


@dataclass(frozen=True)
class Seen:
    time: float
    camera: str
    detections: Detections
    true_boxes: Array


@dataclass
class Errors:
    shares: list[float] = field(default_factory=list)  # of the true range
    inside: list[bool] = field(default_factory=list)  # the 90% ellipse, or the 90% interval

    def add(self, position: GroundPosition, truth: Array) -> None:
        error = (position.x, position.y) - truth
        surprise = error @ np.linalg.solve(np.reshape(position.covariance, (2, 2)), error)
        self.shares.append(math.hypot(*error) / math.hypot(*truth))
        self.inside.append(surprise < ELLIPSE_90**2)

    def __str__(self) -> str:
        return f"{len(self.shares)} | {np.median(self.shares):.1%} | {np.mean(self.inside):.0%}"


def watch(match: Match, detector: Detector | None) -> Iterator[Seen]:
    """With no detector, the true boxes."""
    for time in np.arange(0, SECONDS, 1 / RATE).tolist():
        for camera in CAMERAS:
            boxes = match.boxes(time, camera)
            shown = boxes[(boxes[:, 2:] - boxes[:, :2]).min(1) > 15]
            if detector and (camera == "top" or box_area(boxes).any()):
                found = detector.detect(Frame(match.picture(time, camera))).of_class(ROBOT)
            else:
                unknown = dict.fromkeys(("jersey", "fallen"), np.full(len(shown), UNKNOWN))
                found = Detections(shown, np.ones(len(shown)), np.full(len(shown), ROBOT), unknown)
            yield Seen(time, camera, found, boxes)


def paired(robots: list[Sighting], true_boxes: Array) -> Iterator[tuple[Sighting, int]]:
    table = box_iou(np.reshape([each.box for each in robots], (-1, 4)), true_boxes)
    pairs = ((-table[row, player], row, player) for row, player in np.argwhere(table > 0.3))
    return ((robots[row], player) for _, row, player in match_greedily(pairs))


class GroundTrial:
    """`tilt` is the standard deviation of the pose's pitch and roll errors, in degrees."""

    def __init__(self, detector: Detector, tilt: float) -> None:
        self._detector, self._tilt = detector, math.radians(tilt)
        self._random = np.random.default_rng(0)
        self.errors: dict[str, Errors] = defaultdict(Errors)
        self.speed_errors: list[float] = []
        self.ids: dict[tuple[Match, int], set[int]] = defaultdict(set)
        self.in_view = self.dropped = self.ghosts = self.listed = 0

    def run(self, match: Match, frames: list[Seen]) -> None:
        observer, tracker = Observer(self._detector), FieldTracker()
        bias = self._random.normal(size=3)  # half of the variance; the rest changes each frame
        for seen in frames:
            roll, pitch, yaw = (bias + self._random.normal(size=3)) * self._tilt / math.sqrt(2)
            pose = match.head(seen.time) @ Pose.from_angles((0, 0, 0), roll, pitch, yaw)
            ground = GroundProjection(CAMERA, pose @ CAMERAS[seen.camera])
            observation = observer.interpret(seen.detections, SIZE, None, CAMERA, ground)
            blind = observer.interpret(seen.detections, SIZE, None, CAMERA).robots
            self._score_boxes(match, seen, observation.robots, blind)
            fields = box_array_fields(observation, "base_footprint", make_message)
            measured = read_box_array(make_message("RobotBoxArray", header=None, **fields))
            tracker.update(
                seen.camera, round(seen.time * 1e9), *measured, match.footprint(seen.time)
            )
            if seen.camera == "bottom":
                self._score_tracks(match, seen.time, tracker.robots())

    def _score_boxes(
        self, match: Match, seen: Seen, robots: list[Sighting], without_pose: list[Sighting]
    ) -> None:
        truths = match.positions(seen.time)
        placed = list(paired(robots, seen.true_boxes))
        unplaced = list(paired(without_pose, seen.true_boxes))
        self.in_view += ((box_area(seen.true_boxes) > 0) & (np.hypot(*truths.T) < MAX_RANGE)).sum()
        self.dropped += len(unplaced) - len(placed)
        for robot, player in placed:
            if robot.position and math.hypot(*truths[player]) < MAX_RANGE:
                kind = "fallen" if match.players[player].fallen else "upright"
                for name in ("each box", "feet cut off" if robot.feet_cut_off else kind):
                    self.errors[name].add(robot.position, truths[player])
        eye = (match.head(seen.time) @ CAMERAS[seen.camera])[:2]
        for robot, player in unplaced:
            if robot.range and (truth := math.dist(truths[player], eye)) < MAX_RANGE:
                errors, error = self.errors["range, no pose"], abs(robot.range.mean - truth)
                errors.shares.append(error / truth)
                errors.inside.append(error < 1.645 * robot.range.stddev)

    def _score_tracks(self, match: Match, time: float, robots: list[TrackedRobot]) -> None:
        truths = match.positions(time)
        gaps = [
            (gap, row, player)
            for row, robot in enumerate(robots)
            for player, truth in enumerate(truths)
            if (gap := math.dist((robot.position.x, robot.position.y), truth)) < 1
        ]
        pairs = match_greedily(gaps)
        near = {
            row
            for row, robot in enumerate(robots)
            if math.hypot(robot.position.x, robot.position.y) < MAX_RANGE
        }
        self.listed += len(near)
        self.ghosts += len(near - {row for _, row, _ in pairs})
        for _, row, player in pairs:
            robot, walker = robots[row], match.players[player]
            if math.hypot(*truths[player]) >= MAX_RANGE:
                continue
            name = "tracks out of view" if robot.unseen_time > 0.5 else "tracks in view"
            self.errors[name].add(robot.position, truths[player])
            if robot.unseen_time == 0:
                self.ids[match, player].add(robot.track_id)
                if robot.velocity:
                    heading = match.footprint(time).inverse() @ walker.pose(time)
                    velocity = heading.rotate(abs(walker.speed), 0, 0)[:2]
                    self.speed_errors.append(math.dist(robot.velocity, velocity))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="default")
    parser.add_argument("--matches", type=int, default=12)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--true-boxes", action="store_true", help="the geometry alone")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    detector = Detector(options.model)
    trials = {f"tilt error {tilt} deg": GroundTrial(detector, tilt) for tilt in (0, 1)}
    for seed in range(options.first_seed, options.first_seed + options.matches):
        match = Match.random(seed, SECONDS)
        frames = list(watch(match, None if options.true_boxes else detector))
        for trial in trials.values():
            trial.run(match, frames)
    for title, trial in trials.items():
        print(f"\n| {title} | Count | Median error | Inside 90% |\n|---|---|---|---|")
        for name, errors in sorted(trial.errors.items()):
            print(f"| {name} | {errors} |")
        kept = sum(len(ids) == 1 for ids in trial.ids.values())
        print(
            f"\n{trial.in_view} robots were at least partly in an image, hidden or not. "
            f"{kept} of {len(trial.ids)} robots kept one id; {trial.ghosts} of {trial.listed} "
            f"listed tracks were no robot; median velocity error "
            f"{np.median(trial.speed_errors):.2f} m/s; {trial.dropped} true boxes were dropped"
        )


if __name__ == "__main__":
    main()
