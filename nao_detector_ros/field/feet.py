"""Decide whether a robot's feet are in the image, and where a goal post's foot is.

The bottom of a box shows where a robot stands only if its feet are in view. The box of a very near
robot often stops a little short of the image's lower border, at the knees. Taking that for the
feet would place the robot too far away, with a small ellipse. So a doubt counts as "cut off".
"""

from nao_detector_ros.field.angular_box import cut_sides
from onboard_common.arrays import Box
from onboard_common.geometry.camera import Size

# If the detector cannot tell, a box that ends this near the lower border counts as cut off. The
# unit is the box's longer side. Raising it flags more robots, which then get vaguer positions.
MAX_DOUBTFUL_GAP = 0.1
# The public labels of goal posts are loose squares about the base, with this share of their height
# below it. A box that is taller than the second number of widths shows a whole post instead.
POST_BOX_MARGIN = 0.2
MAX_BASE_ASPECT = 2.5


def are_feet_cut_off(box: Box, size: Size, detector_says_cut: bool | None) -> bool:
    """Return whether a robot's feet are, or may be, below an image of `size` (width, height).

    `box` is in pixels. `detector_says_cut` is the detector's own answer, or None if it has none.
    """
    *_, touches_border = cut_sides(box, size)
    if touches_border:
        return True
    if detector_says_cut is not None:
        return detector_says_cut
    left, top, right, bottom = box
    return size[1] - bottom < MAX_DOUBTFUL_GAP * max(right - left, bottom - top)


def foot_of_post(box: Box, size: Size) -> float:
    """Return the row at which a goal post meets the ground, given its box in an image of `size`."""
    left, top, right, bottom = box
    *_, touches_border = cut_sides(box, size)
    if touches_border or bottom - top > MAX_BASE_ASPECT * (right - left):
        return bottom
    return bottom - POST_BOX_MARGIN * (bottom - top)
