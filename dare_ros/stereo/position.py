"""Where a hand is, by the two cameras' calibrations."""

import math
from dataclasses import dataclass

from dare_ros.signs.action import Hand
from onboard_common.geometry.camera import Camera

MIN_PARALLAX = 0.5  # pixels; any less is within the matching's own error


@dataclass(frozen=True)
class Position:
    """From the left camera. None is unknown."""

    bearing: float | None = None  # radians, positive to the left
    elevation: float | None = None  # radians, positive upward
    range: float | None = None  # metres along the line of sight


def has_reversed_sign(left: Camera | None, right: Camera | None) -> bool:
    """Whether the right camera's P[3] is positive, as some drivers write it.

    Swapped topics look otherwise: there, it is the left CameraInfo that holds the baseline.
    """
    return bool(left and right and left.offset == 0 > right.offset)


def baseline(left: Camera | None, right: Camera | None) -> float:
    """Metres by which the right camera is right of the left one. Zero if unknown."""
    distance = right.offset - left.offset if left and right else 0.0
    return -distance if has_reversed_sign(left, right) else distance


def locate(hand: Hand, left: Camera | None, right: Camera | None) -> Position:
    if left is None:
        return Position()
    x_min, y_min, x_max, y_max = hand.box
    x, y = (x_min + x_max) / 2, (y_min + y_max) / 2
    across, down = left.ray(x, y)
    distance = None
    if right and hand.disparity is not None and baseline(left, right) > 0:
        # Rays, not pixels: the two views may be cropped differently.
        parallax = across - right.ray(x - hand.disparity, y)[0]
        if parallax * left.matrix[0, 0] >= MIN_PARALLAX:
            distance = baseline(left, right) / parallax * math.hypot(1, across, down)
    return Position(-math.atan(across), -math.atan2(down, math.hypot(1, across)), distance)
