"""A render of a NAO whose background, colours and light are chosen later, anew for each use."""

from dataclasses import dataclass
from enum import IntEnum

from onboard_common.arrays import Array


class Part(IntEnum):
    """What a surface is made of. Each part is coloured after rendering."""

    NONE = 0
    SHELL = 1
    TRIM = 2
    JOINT = 3
    LED = 4
    HOLE = 5
    JERSEY = 6


@dataclass(frozen=True)
class Sprite:
    shading: Array  # uint8 (height, width, 3): brightness under a lamp above and two at the sides
    parts: Array  # uint8 (height, width) of `Part`
    angle: float  # its height as the camera sees it, in radians
    posture: str  # such as "lying"; "own" is a whole frame of the camera's own body
