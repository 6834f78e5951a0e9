"""Decide whether a robot's feet are in the image.

The bottom of a box shows where a robot stands only if its feet are in view. The box of a very near
robot often stops a little short of the image's lower border, at the knees. Taking that for the
feet would place the robot too far away, with a small ellipse. So a doubt counts as "cut off".
"""

from dataclasses import dataclass

from nao_detector_ros.field.angular_box import cut_sides
from onboard_common.arrays import Box
from onboard_common.geometry.camera import Size


@dataclass(frozen=True)
class FeetSettings:
    """How far above the image's lower border a box may end, and its feet still count as cut off.

    Each gap is a share of the box's longer side. Raising one flags more robots. A flagged robot
    gets a much vaguer position.
    """

    max_gap_if_unknown: float = 0.1
    """For a detector that does not say whether the feet are in view."""

    max_gap_if_cut: float = 0.5
    """For a detector that says they are cut off. With a larger gap, it must be mistaken."""


SETTINGS = FeetSettings()


def are_feet_cut_off(box: Box, size: Size, detector_says_cut: bool | None) -> bool:
    """Return whether a robot's feet are, or may be, below an image of `size` (width, height).

    `box` is in pixels. `detector_says_cut` is the detector's own answer, or None if it has none.
    """
    *_, touches_border = cut_sides(box, size)
    if touches_border or detector_says_cut is False:
        return touches_border
    left, top, right, bottom = box
    max_gap = SETTINGS.max_gap_if_cut if detector_says_cut else SETTINGS.max_gap_if_unknown
    return size[1] - bottom < max_gap * max(right - left, bottom - top)
