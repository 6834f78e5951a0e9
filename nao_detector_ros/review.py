"""A match for a person to look over: its page, and the overlay of a bag of results."""

from collections import Counter
from typing import Any

from nao_detector_ros.detection.classes import BALL, GOAL_POST, ROBOT
from nao_detector_ros.drawing import JERSEY_COLOURS, caption
from nao_detector_ros.field.ground import Gaussian
from nao_detector_ros.observation import Observation, Sighting
from nao_detector_ros.results import JERSEY_CODES, POSTURE_CODES, TEAM_CODES
from onboard_common.arrays import Array
from onboard_common.images.drawing import GREEN, Mark
from onboard_common.review.events import Event, Lane, Tone
from onboard_common.review.page import Page
from onboard_common.review.presence import Presence

ROBOTS, FALLS = Lane("Robots", "gallery"), Lane("Fallen", "gallery")
BALLS, POSTS = Lane("Ball", "gallery"), Lane("Goal posts", "gallery")
MAX_UNSEEN = 1.0  # seconds, within one stay
_TEAMS = {None: "", "own": "own team, ", "opponent": "opponents, "}


def marks(observation: Observation) -> list[Mark]:
    return [
        Mark(
            each.box,
            JERSEY_COLOURS[each.jersey] if each.class_id == ROBOT else GREEN,
            caption(each),
        )
        for each in observation.sightings
    ]


def summary(observation: Observation) -> str:
    return f"robots: {len(observation.robots)}"


class MatchPage:
    """Give it the frames in order, with the seconds since the start."""

    def __init__(self, page: Page) -> None:
        page.lanes = (ROBOTS, FALLS, BALLS, POSTS)
        self._page, self._presence = page, Presence(page, MAX_UNSEEN)
        self._frames_with: Counter[str] = Counter()

    def add_frame(self, seconds: float, observation: Observation, picture: Array | None) -> None:
        """`picture` is BGR, or None for a bag of results."""
        self._presence.advance(seconds)

        def see(lane: Lane, key: object, title: str, sighting: Sighting, group: str = "") -> None:
            notes = [f"score {sighting.score:.2f}"]
            notes += [f"{sighting.range.mean:.1f} m"] if sighting.range else []
            tone: Tone = "bad" if lane == FALLS else "plain"
            event = Event(lane, seconds, seconds, title, tone, notes, group=group)
            # Of a robot's frames, one that shows its jersey says most.
            score = sighting.score + (sighting.jersey is not None)
            self._presence.see(key and (lane, key), event, score, picture, sighting.box)

        for robot in observation.robots:
            name = f"#{robot.track_id}" if robot.track_id else "robot"
            title = f"{name} {robot.jersey or ''}".strip()
            group = _TEAMS[robot.team] + (robot.jersey or "jersey unknown")
            see(ROBOTS, robot.track_id or None, title, robot, group)
            if robot.fallen:
                see(FALLS, robot.track_id or None, title, robot)
        for ball in (observation.balls or [])[:1]:
            see(BALLS, "any", "ball", ball)
        for post in (observation.goal_posts or [])[:1]:
            see(POSTS, "any", "goal post", post)
        self._frames_with.update(robots=bool(observation.robots), balls=bool(observation.balls))

    def finish(self) -> None:
        self._presence.advance()
        self._page.facts["frames with a robot"] = int(self._frames_with["robots"])
        self._page.facts["frames with a ball"] = int(self._frames_with["balls"])


def read_observation(message: Any) -> Observation:
    """As much of a RobotBoxArray as the page shows."""

    def sighting(class_id: int, found: Any) -> Sighting:
        box = (found.x_min, found.y_min, found.x_max, found.y_max)
        return Sighting(class_id, box, found.score, None, None, None, False)

    def meaning(codes: dict[Any, int], code: int) -> Any:
        return next((name for name in codes if codes[name] == code), None)

    robots = [sighting(ROBOT, each) for each in message.robots]
    for robot, each in zip(robots, message.robots, strict=True):
        robot.track_id, robot.jersey = each.track_id or None, meaning(JERSEY_CODES, each.jersey)
        robot.team, robot.fallen = (
            meaning(TEAM_CODES, each.team),
            meaning(POSTURE_CODES, each.posture),
        )
        robot.range = Gaussian(each.range, each.range_stddev) if each.range_known else None
    balls = [sighting(BALL, each) for each in message.balls]
    return Observation(robots, balls, [sighting(GOAL_POST, e) for e in message.goal_posts], None, 0)
