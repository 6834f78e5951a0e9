"""The result of one frame: every object that was detected, and what is known about each."""

from dataclasses import dataclass, field

from nao_detector_ros.detection.classes import BALL, CLASS_NAMES, GOAL_POST, ROBOT
from nao_detector_ros.field.ground import GroundPosition, GroundView
from nao_detector_ros.field.sizes import Gaussian
from nao_detector_ros.field.teams import Team
from nao_detector_ros.markings.found import Markings
from onboard_common.arrays import Box

ROBOT_LABEL = CLASS_NAMES[ROBOT]
BALL_LABEL = CLASS_NAMES[BALL]
GOAL_POST_LABEL = CLASS_NAMES[GOAL_POST]


@dataclass
class DetectedObject:
    """One object in one frame. None means unknown."""

    label: str  # the name of its class
    box: Box  # x_min, y_min, x_max, y_max in pixels
    score: float  # from 0 to 1

    # Only robots have these.
    jersey: str | None = None
    team: Team | None = None
    fallen: bool | None = None
    feet_cut_off: bool = False
    track_id: int | None = None  # follows the box within one camera; not the field tracker's id

    # These need the camera's calibration. The position also needs its pose.
    bearing: float | None = None  # radians from the optical axis, positive to the left
    range: Gaussian | None = None  # metres along the ground from the camera
    position: GroundPosition | None = None

    @property
    def is_robot(self) -> bool:
        return self.label == ROBOT_LABEL


@dataclass(frozen=True)
class Observation:
    """Everything that one frame showed. Each list is sorted by score, highest first."""

    robots: list[DetectedObject]
    balls: list[DetectedObject] | None  # None if the detector does not look for balls
    goal_posts: list[DetectedObject] | None  # likewise
    other_labels: tuple[str, ...] = ()  # the further classes that a user has taught the detector
    other_objects: list[DetectedObject] = field(default_factory=list)  # of those classes
    markings: Markings | None = None  # None if they were not looked for
    view: GroundView | None = None  # None without the camera's pose
    off_field: int = 0  # how many boxes were dropped because nothing could stand there

    @property
    def non_robots(self) -> list[DetectedObject]:
        return [*(self.balls or ()), *(self.goal_posts or ()), *self.other_objects]

    @property
    def objects(self) -> list[DetectedObject]:
        return [*self.robots, *self.non_robots]
