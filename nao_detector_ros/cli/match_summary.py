"""What `nao-detector detect` prints about a recording when it has read all of it."""

import math
from collections import Counter

from nao_detector_ros.observation import ROBOT_LABEL, DetectedObject, Observation
from onboard_common.cli.timeline import Timeline
from onboard_common.progress import printable

MAX_GAP = 0.5  # seconds out of view after which an object that returns gets a new line
MAX_LINES = 40  # of the timeline; a whole game would have thousands
FALLEN_ROBOT = "fallen robot"


class MatchSummary:
    """Remembers what was in view when, and counts the frames that showed each class."""

    def __init__(self) -> None:
        self._timeline = Timeline(MAX_GAP)
        self._robot_names: dict[int | None, str] = {}  # by track id
        self._frames = 0
        self._frames_with = Counter({ROBOT_LABEL: 0})
        self._most_robots = 0
        self._nearest = (math.inf, 0.0)  # a robot's range in metres, and the time

    def add_frame(self, seconds: float, observation: Observation) -> None:
        """Note one frame, at `seconds` from the recording's start."""
        self._frames += 1
        self._most_robots = max(self._most_robots, len(observation.robots))
        labels = [each.label for each in observation.objects]
        if any(robot.fallen for robot in observation.robots):
            labels.append(FALLEN_ROBOT)
        self._frames_with.update(dict.fromkeys(labels, 1))

        for robot in observation.robots:
            self._add_robot(seconds, robot)
        for each in observation.non_robots:
            distance = each.range.mean if each.range else None
            self._timeline.see(seconds, each.label, _in_words(each.label), distance)

    def lines(self) -> list[str]:
        """Return the timeline, or its beginning if it is long, followed by the totals."""
        robots = f"most robots at once: {self._most_robots}"
        distance, seconds = self._nearest
        if math.isfinite(distance):
            robots += f", nearest: {distance:.1f} m at {seconds:.1f} s"
        return [*shortened(self._timeline.lines()), self.counts(), robots]

    def counts(self) -> str:
        """Return a line that says how many frames showed each class."""
        counts = ", ".join(
            f"{_in_words(label)} in {count}" for label, count in self._frames_with.items()
        )
        return printable(f"of {self._frames} frames: {counts}")

    def _add_robot(self, seconds: float, robot: DetectedObject) -> None:
        name = f"robot {robot.track_id}" if robot.track_id else "robot"
        if robot.jersey:  # it is remembered, since a robot's last frames often show only an arm
            details = f"{robot.jersey}, {robot.team}" if robot.team else robot.jersey
            self._robot_names[robot.track_id] = f"{name} ({details})"
        name = self._robot_names.get(robot.track_id, name)
        distance = robot.range.mean if robot.range else None
        self._timeline.see(seconds, robot.track_id, name, distance)
        if robot.fallen:
            self._timeline.see(seconds, (FALLEN_ROBOT, robot.track_id), f"fallen {name}")
        if distance is not None:
            self._nearest = min(self._nearest, (distance, seconds))


def shortened(timeline: list[str]) -> list[str]:
    """Return a timeline's lines, or their beginning if there are many."""
    if (more := len(timeline) - MAX_LINES) > 0:
        return [*timeline[:MAX_LINES], f"... and {more} more; --report shows the whole timeline"]
    return timeline


def _in_words(label: str) -> str:
    return label.replace("_", " ")
