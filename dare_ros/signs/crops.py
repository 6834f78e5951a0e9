"""Cut a hand out of a picture, as the feature network sees it.

A window is the square around a hand's box that is cut out. A framing is the feature network's own
estimate of where the hand lies in such a crop. It has three numbers: the offset (x, y) of the
hand's centre from the crop's, in sides of the crop, and the log of the factor by which the crop
should grow.
"""

import cmath
import math
from collections.abc import Sequence

import cv2
import numpy as np

from onboard_common.arrays import Array, Box
from onboard_common.images.scaling import resample

FRAMING = 3  # the numbers in a framing
MIN_ROLL = math.radians(6)  # a smaller roll is within the error of its estimate, and is ignored

# Half a window's side is the largest of these three. The networks were trained with them.
HALF_SIDE_BY_SIZE = 1.02  # times the square root of the box's area
HALF_SIDE_BY_LENGTH = 0.72  # times the box's longer side
MIN_HALF_SIDE = 4  # pixels


def window_around(box: Box | Array, margin: float = 1) -> Box:
    """Return a square around a hand's box, with room for a dark finger that the box missed."""
    x0, y0, x1, y1 = box
    width, height = x1 - x0, y1 - y0
    half = margin * max(
        HALF_SIDE_BY_SIZE * (width * height) ** 0.5,
        HALF_SIDE_BY_LENGTH * max(width, height),
        MIN_HALF_SIDE,
    )
    x, y = (x0 + x1) / 2, (y0 + y1) / 2
    return x - half, y - half, x + half, y + half


def crop_window(picture: Array, window: Box, side: int) -> Array:
    """Return the window resized to (side, side, 3). Outside the picture, its edge is repeated."""
    height, width = picture.shape[:2]
    x0, y0, x1, y1 = map(round, window)
    left, top = min(max(x0, 0), width - 1), min(max(y0, 0), height - 1)
    inside = picture[top : max(y1, top + 1), left : max(x1, left + 1)]
    padding = (max(top - y0, 0), max(y1 - height, 0), max(left - x0, 0), max(x1 - width, 0))
    if any(padding):
        inside = cv2.copyMakeBorder(inside, *padding, cv2.BORDER_REPLICATE)
    return resample(inside, (side, side))


def crop_upright(picture: Array, window: Box, side: int, roll: float) -> Array:
    """Crop as `crop_window` does, turned so that a diver who leans is upright.

    `roll` is the diver's clockwise lean in radians.
    """
    if abs(roll) < MIN_ROLL:
        return crop_window(picture, window, side)
    # A wider window is cut first, so that the turned crop has no empty corners.
    x0, y0, x1, y1 = window
    wider_side = 2 * math.ceil(side / 2 * (abs(math.cos(roll)) + abs(math.sin(roll))))
    extra = (x1 - x0) * (wider_side / side - 1) / 2
    wider = crop_window(picture, (x0 - extra, y0 - extra, x1 + extra, y1 + extra), wider_side)
    centre = (wider_side - 1) / 2
    matrix: Array = cv2.getRotationMatrix2D((centre, centre), math.degrees(roll), 1)
    matrix[:, 2] -= (wider_side - side) / 2
    return cv2.warpAffine(wider, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE)


def reframed(box: Box, margin: float, roll: float, framing: Sequence[float]) -> Box:
    """Return `box` moved and resized as the `framing` of its upright crop asks."""
    x0, y0, x1, y1 = window_around(box, margin)
    offset_x, offset_y, log_growth = framing
    shift = complex(offset_x, offset_y) * cmath.rect(x1 - x0, roll)  # in the picture's pixels
    x, y = (x0 + x1) / 2 + shift.real, (y0 + y1) / 2 + shift.imag
    half_width = math.exp(log_growth) * (box[2] - box[0]) / 2
    half_height = math.exp(log_growth) * (box[3] - box[1]) / 2
    return x - half_width, y - half_height, x + half_width, y + half_height


def union(boxes: list[Box] | Array) -> Box:
    """Return the smallest box that holds all the boxes."""
    x0, y0, x1, y1 = np.transpose(boxes).tolist()
    return min(x0), min(y0), max(x1), max(y1)
