"""Fill the review page of a match, which `nao-detector detect --report` writes.

The page has a timeline of what was in view. Below that come the detections in their whole frames,
least sure first, and then one crop for each time that an object came into view.
"""

from collections import Counter
from collections.abc import Hashable

from nao_detector_ros.observation import (
    BALL_LABEL,
    GOAL_POST_LABEL,
    ROBOT_LABEL,
    DetectedObject,
    Observation,
)
from nao_detector_ros.review.least_sure import KeptDetection, LeastSureDetections
from onboard_common.arrays import Array
from onboard_common.review.events import Event, Lane, Tile, Tone
from onboard_common.review.page import Page
from onboard_common.review.presence import Presence
from onboard_common.times import clock_time

MAX_UNSEEN = 1.0  # seconds; after a longer gap, an object gets a new bar on the timeline

DETECTIONS = Lane("Detections", "cards")
ROBOTS = Lane("Robots", "gallery")
FALLEN = Lane("Fallen", "gallery")
BALLS = Lane("Ball", "gallery")
GOAL_POSTS = Lane("Goal posts", "gallery")
OTHER_OBJECTS = Lane("Other objects", "gallery")

_LANES = {ROBOT_LABEL: ROBOTS, BALL_LABEL: BALLS, GOAL_POST_LABEL: GOAL_POSTS}
_TEAM_HEADINGS = {None: "", "own": "own team, ", "opponent": "opponents, "}


class MatchPage:
    """Adds a match's frames to a page. Give it the frames in order, and then call `finish`."""

    def __init__(self, page: Page) -> None:
        self._page = page
        self._appearances = Presence(page, MAX_UNSEEN)
        self._least_sure = LeastSureDetections()
        self._frames_with: Counter[str] = Counter()
        self._seconds = 0.0
        self._frames: Counter[str] = Counter()  # by camera

    def add_frame(
        self,
        seconds: float,
        observation: Observation,
        picture: Array | None,
        file_name: str | None = None,
        camera: str = "",
    ) -> None:
        """Add the frame at `seconds` from the start.

        `picture` is BGR, or None for a bag of results. Only a still picture has a `file_name`.
        `camera` is the name of the frame's camera, if the page shows several.
        """
        self._seconds = max(self._seconds, seconds)
        objects = observation.objects
        self._frames_with.update({each.label for each in objects})
        if file_name:
            self._least_sure.add_frame(objects, file_name, None, picture)
        else:
            frame = f"{camera} frame".strip()
            name = f"{clock_time(seconds)}, {frame} {self._frames[camera]}"
            self._least_sure.add_frame(objects, name, seconds, picture)
        self._frames[camera] += 1

        self._appearances.advance(seconds)
        for robot in observation.robots:
            self._add_to_timeline(ROBOTS, robot.track_id, seconds, robot, picture, camera)
            if robot.fallen:
                self._add_to_timeline(FALLEN, robot.track_id, seconds, robot, picture, camera)
        # Only robots have track ids, so in a recording all objects of another class share a bar.
        for each in observation.non_robots:
            lane = _LANES.get(each.label, OTHER_OBJECTS)
            identity = None if file_name else each.label
            self._add_to_timeline(lane, identity, seconds, each, picture, camera)

    def finish(self) -> None:
        """Add what could only be decided after the last frame."""
        page = self._page
        self._appearances.advance()
        labels = [label for label in _LANES if label in self._frames_with]
        for label in labels + sorted(self._frames_with.keys() - _LANES):
            page.add(self._detections_card(label))
        page.lanes = [DETECTIONS, ROBOTS, FALLEN, BALLS, GOAL_POSTS]
        if self._frames_with.keys() - _LANES:
            page.lanes.append(OTHER_OBJECTS)
        page.facts["frames with a robot"] = self._frames_with[ROBOT_LABEL]
        page.facts["frames with a ball"] = self._frames_with[BALL_LABEL]

    def _add_to_timeline(
        self,
        lane: Lane,
        identity: Hashable,
        seconds: float,
        detected: DetectedObject,
        picture: Array | None,
        camera: str,
    ) -> None:
        """Extend the bar of the object with this `identity`. With None, start a new bar."""
        tone: Tone = "bad" if lane == FALLEN else "plain"
        group = _team_heading(detected) if lane == ROBOTS else ""
        title = f"{_title(detected)} ({camera})" if camera else _title(detected)
        event = Event(lane, seconds, seconds, title, tone, _notes(detected), group=group)
        # The bar's crop comes from its best frame. Any frame that shows the jersey is preferred.
        quality = detected.score + (detected.jersey is not None)
        key = None if identity is None else (lane, camera, identity)
        self._appearances.see(key, event, quality, picture, detected.box)

    def _detections_card(self, label: str) -> Event:
        """Return the card that shows a class's detections in their whole frames."""
        kept, total = self._least_sure.of_class(label), self._least_sure.totals[label]
        name = _LANES[label].name if label in _LANES else label.replace("_", " ")
        count = f"All {total}" if len(kept) == total else f"{len(kept)} of {total}"
        notes = [f"{count} detections."]
        if any(each.jpeg for each in kept):
            notes[0] += " Judge the magenta box. The frame's other detections are white."
        tiles = [_whole_frame_tile(each) for each in kept]
        title = f"{name}, least sure first"
        return Event(DETECTIONS, 0, self._seconds, title, "doubtful", notes, tiles)


def _whole_frame_tile(kept: KeptDetection) -> Tile:
    detected = kept.detected
    details = [_title(detected), *_notes(detected)]
    if detected.fallen:
        details.append("fallen")
    if detected.feet_cut_off:
        details.append("feet cut off")
    # With rank 0, a page that is too large leaves out the crops before these.
    return Tile(kept.jpeg, kept.frame_name, ", ".join(details), rank=0)


def _title(detected: DetectedObject) -> str:
    """Return a short name, such as `#3 blue` or `goal post`."""
    name = f"#{detected.track_id}" if detected.track_id else detected.label.replace("_", " ")
    return f"{name} {detected.jersey}" if detected.jersey else name


def _notes(detected: DetectedObject) -> list[str]:
    score = f"score {detected.score:.2f}"
    return [score, f"{detected.range.mean:.1f} m"] if detected.range else [score]


def _team_heading(robot: DetectedObject) -> str:
    return _TEAM_HEADINGS[robot.team] + (robot.jersey or "jersey unknown")
