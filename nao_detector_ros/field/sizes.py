"""How large the things on the field are. An object's apparent size tells its range."""

import math
from dataclasses import dataclass
from typing import Annotated, NamedTuple

from pydantic import Field, model_validator

from nao_detector_ros.field.angular_box import AngularBox
from onboard_common.settings import Record

NAO_HEIGHT = 0.57  # metres: a NAO V6 with straight knees
NAO_LEAGUE_BALL_DIAMETER = 0.1  # metres
MAX_BALL_BOX_SCALE = 1.2  # a ball's box may be tight, or this much larger with blur and shadow
MIN_UPRIGHT_ASPECT = 1.15  # a robot's box with a larger height / width shows it upright

RobotHeight = Annotated[
    float,
    Field(
        ge=0.2,
        le=2.5,
        description="The robots' standing height in metres. If they differ, give the shortest.",
    ),
]


class ObjectSizes(Record):
    """The sizes that a user can set, as parameters of the nodes and options of the command."""

    robot_height: RobotHeight = NAO_HEIGHT
    tallest_robot_height: float = Field(
        0.0,
        ge=0,
        le=2.5,
        description="The tallest robot's height in metres, if robots differ. 0: they do not.",
    )
    ball_diameter: float = Field(
        NAO_LEAGUE_BALL_DIAMETER, ge=0.03, le=0.5, description="The ball's diameter in metres."
    )

    @model_validator(mode="after")
    def _check_height_order(self) -> "ObjectSizes":
        if 0 < self.tallest_robot_height < self.robot_height:
            raise ValueError("tallest_robot_height must be 0, or at least robot_height")
        return self


class Gaussian(NamedTuple):
    """A normally distributed quantity."""

    mean: float
    stddev: float


@dataclass(frozen=True)
class SizePrior:
    """The size of one kind of object in metres, over all the headings and poses that it takes."""

    toe_to_centre: Gaussian
    """The distance from its nearest point on the ground, such as the toes, to under its centre."""

    height: Gaussian | None = None
    """None if the height says nothing about the range."""

    width: Gaussian | None = None
    """The width as the camera sees it. None if that says nothing about the range."""

    min_size: float = 0.0
    """A detection whose longer side would be shorter than this is something else."""

    max_height: float = math.inf
    """A detection whose top would be higher above the ground than this is something else."""

    is_sphere: bool = False

    size_span: float = 0.0
    """The share by which the smallest and the largest kind differ from the mean, if kinds mix."""

    def closest_size(self, size: Gaussian, measured: float) -> Gaussian:
        """Return `size`, this prior's height or width, for the kind that best fits `measured`."""
        smallest, largest = size.mean * (1 - self.size_span), size.mean * (1 + self.size_span)
        mean = min(max(measured, smallest), largest)
        return Gaussian(mean, size.stddev * mean / size.mean)

    def scaled(self, smallest: float, largest: float) -> "SizePrior":
        """Return the prior for objects that are between `smallest` and `largest` times as big."""
        middle, half_span = (largest + smallest) / 2, (largest - smallest) / 2

        def scale(length: Gaussian) -> Gaussian:
            stddev = math.hypot(middle * length.stddev, half_span * length.mean)
            return Gaussian(middle * length.mean, stddev)

        return SizePrior(
            toe_to_centre=scale(self.toe_to_centre),
            height=scale(self.height) if self.height else None,
            width=scale(self.width) if self.width else None,
            min_size=smallest * self.min_size,
            max_height=largest * self.max_height,
            is_sphere=self.is_sphere,
            size_span=half_span / middle,
        )


# A NAO V6 is 0.57 m tall with straight knees, 0.55 m as it walks, and 0.47 m when it sits.
_UPRIGHT_NAO = SizePrior(
    toe_to_centre=Gaussian(0.09, 0.025),
    height=Gaussian(0.55, 0.035),
    width=Gaussian(0.26, 0.07),
    min_size=0.18,
    max_height=0.9,
)
_FALLEN_NAO = SizePrior(
    toe_to_centre=Gaussian(0.17, 0.11), width=Gaussian(0.48, 0.1), min_size=0.18, max_height=0.9
)
_NAO_IN_ANY_POSTURE = SizePrior(
    toe_to_centre=Gaussian(0.12, 0.08), width=Gaussian(0.3, 0.12), min_size=0.18, max_height=0.9
)
_NAO_LEAGUE_BALL = SizePrior(
    toe_to_centre=Gaussian(0.0, 0.01),
    width=Gaussian(NAO_LEAGUE_BALL_DIAMETER, 0.007),
    min_size=0.04,
    max_height=0.25,
    is_sphere=True,
)
_NAO_LEAGUE_POST = SizePrior(toe_to_centre=Gaussian(0.05, 0.02), min_size=0.04, max_height=2.0)
UNKNOWN_OBJECT = SizePrior(toe_to_centre=Gaussian(0.1, 0.1))  # for a class that a user has taught


class SizePriors:
    """The prior of each class. Other robots are taken to have a NAO's proportions."""

    def __init__(self, sizes: ObjectSizes) -> None:
        smallest = sizes.robot_height / NAO_HEIGHT
        largest = max(sizes.tallest_robot_height, sizes.robot_height) / NAO_HEIGHT
        self._upright = _UPRIGHT_NAO.scaled(smallest, largest)
        self._fallen = _FALLEN_NAO.scaled(smallest, largest)
        self._any_posture = _NAO_IN_ANY_POSTURE.scaled(smallest, largest)
        ball_scale = sizes.ball_diameter / NAO_LEAGUE_BALL_DIAMETER
        self.ball = _NAO_LEAGUE_BALL.scaled(ball_scale, ball_scale * MAX_BALL_BOX_SCALE)
        # Taller robots may play with taller goals.
        self.goal_post = _NAO_LEAGUE_POST.scaled(1, max(largest, 1))

    def robot(self, box: AngularBox, fallen: bool | None) -> SizePrior:
        """Return the prior for a robot's posture. `fallen` is None if the detector is unsure."""
        if fallen:
            return self._fallen
        is_slim = box.height > MIN_UPRIGHT_ASPECT * box.width
        # A truncated box has lost its shape, so there the detector's word on the posture counts.
        if is_slim or (fallen is False and (box.cut_top or box.cut_bottom)):
            return self._upright
        return self._any_posture
