"""What one frame showed."""

from dataclasses import dataclass

from nao_detector_ros.field.ground import Gaussian, GroundPosition, GroundView
from nao_detector_ros.field.teams import Team
from onboard_common.arrays import Box


@dataclass
class Sighting:
    """One thing in one frame. None is unknown; a ball or a post has no id, jersey or posture."""

    class_id: int
    box: Box
    score: float
    jersey: str | None
    team: Team | None
    fallen: bool | None
    feet_cut_off: bool
    track_id: int | None = None
    bearing: float | None = None  # radians from the optical axis, positive to the left
    range: Gaussian | None = None  # metres along the ground from the camera
    position: GroundPosition | None = None


@dataclass(frozen=True)
class Observation:
    """Each list is best first, and None if the model does not look for that class."""

    robots: list[Sighting]
    balls: list[Sighting] | None
    goal_posts: list[Sighting] | None
    view: GroundView | None  # None without the camera's pose
    off_field: int  # boxes that were dropped because nothing could stand there

    @property
    def sightings(self) -> list[Sighting]:
        return [*self.robots, *(self.balls or ()), *(self.goal_posts or ())]
