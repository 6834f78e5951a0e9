"""The field tracker's result at one moment."""

from dataclasses import dataclass

from nao_detector_ros.field.ball.tracker import TrackedBall
from nao_detector_ros.field.ground import GroundPosition
from nao_detector_ros.field.track import TrackedRobot


@dataclass(frozen=True)
class FieldList:
    """The robots and the ball around the observing robot, in its ground frame at `stamp`."""

    stamp: int  # nanoseconds, of the newest image
    ground_frame: str
    odometry_known: bool  # if not, velocities are relative to the observing robot
    robots: list[TrackedRobot]  # nearest first
    ball: TrackedBall | None  # None if it is unknown
    ball_candidates: list[GroundPosition]  # all that may be the ball, nearest first
