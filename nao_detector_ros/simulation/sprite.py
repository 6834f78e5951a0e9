"""A rendered NAO without colours, so that training can give it new ones at each use."""

from dataclasses import dataclass
from enum import IntEnum

from onboard_common.arrays import Array


class Part(IntEnum):
    """The kinds of surface on a NAO, each of which gets its own colour after rendering."""

    NONE = 0
    SHELL = 1
    TRIM = 2
    JOINT = 3
    LED = 4
    HOLE = 5
    JERSEY = 6


@dataclass(frozen=True)
class Sprite:
    """One render, cropped to the robot's outline."""

    shading: Array  # uint8 (height, width, 3): brightness under a lamp above and two at the sides
    parts: Array  # uint8 (height, width) of `Part`
    angle: float  # its height as the camera sees it, in radians
    posture: str  # such as "lying"; "own" is an uncropped view of the camera's own body
