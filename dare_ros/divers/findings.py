"""What the detector found in one frame: divers and their hands.

Boxes are (x0, y0, x1, y1) in pixels of the left image. Directions in the image are (x, y), with x
to the right and y down. The network predicts a direction as a unit vector, and the vector comes out
shorter when the network is unsure. Its length therefore serves as a confidence.
"""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from onboard_common.arrays import Box

# From this detector score, a raised hand is unlikely to be a buckle or a gauge.
CONFIDENT_HAND_SCORE = 0.35
UNSURE_LENGTH = 0.25  # the sign reader doubts every hand whose axis vector is this short


@dataclass(frozen=True)
class Position:
    """Where something is, as seen from the left camera. A field that is None is unknown."""

    bearing: float | None = None  # radians, positive to the left
    elevation: float | None = None  # radians, positive upward
    range: float | None = None  # metres along the line of sight
    point: tuple[float, float, float] | None = None  # metres right, down and ahead
    is_estimate: bool = False  # the range comes from the diver's apparent size, not from stereo


@dataclass(frozen=True)
class RaisedHand:
    """A hand that is held up as if to sign. Two raised hands that touch count as one."""

    box: Box
    score: float
    up: tuple[float, float] = (0.0, -1.0)
    """The direction in the image from the diver's feet to their head."""
    may_be_idle: bool = False
    """True if the detector saw a hand here, but did not say that it is raised."""

    @property
    def is_plain(self) -> bool:
        """Whether the detector is confident that this is a raised hand."""
        return self.score >= CONFIDENT_HAND_SCORE and not self.may_be_idle

    @property
    def roll(self) -> float:
        """The angle in radians by which the hand's diver leans clockwise in the image."""
        return math.atan2(self.up[0], -self.up[1])

    def rolled(self, radians: float) -> "RaisedHand":
        """Return this hand with its `up` turned clockwise."""
        up = complex(*self.up) * cmath.rect(1, radians)
        return replace(self, up=(up.real, up.imag))

    def with_unsure_axis(self) -> "RaisedHand":
        """Return this hand with so short an `up` that no sign of it is accepted.

        The direction is kept, so that an open palm is still read and can stop the vehicle.
        """
        return replace(self, up=(UNSURE_LENGTH * self.up[0], UNSURE_LENGTH * self.up[1]))


@dataclass(frozen=True)
class Diver:
    """One diver in one frame. Ranging and tracking fill in the last three fields."""

    box: Box
    score: float
    head: Box | None = None
    up: tuple[float, float] = (0.0, 0.0)
    """The direction in the image from the diver's feet to their head."""
    heading: tuple[float, float] = (0.0, 0.0)
    """The direction in which the diver faces, as (toward the camera, to the right)."""
    prone: float = 0.0
    """The probability that the diver lies level, as when swimming."""
    position: Position = field(default_factory=Position)
    track_id: int | None = None
    """None in a still picture, and while the tracker cannot tell who this is."""
    is_turning: bool = False


@dataclass(frozen=True)
class InView:
    """Everything that was found in one frame. Each list has its highest score first."""

    divers: Sequence[Diver] = ()
    hands: Sequence[tuple[Box, float]] = ()
    """The box and the score of every hand, raised or not."""
    raised: Sequence[RaisedHand] = ()
