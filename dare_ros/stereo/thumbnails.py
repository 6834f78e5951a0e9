"""The small grey pictures in which the two views are matched."""

import cv2
import numpy as np

from onboard_common.arrays import Array

_SHADOWS_LIFTED = (255 * np.sqrt(np.arange(256) / 255)).astype(np.uint8)


def thumbnail(picture: Array, size: tuple[int, int]) -> Array:
    """A BGR picture in grey at `size`, with a dark suit's folds brought out.

    Each pixel is the mean of 16 at most, so a large picture takes no longer than a small one.
    """
    doubled = cv2.cvtColor(cv2.resize(picture, (2 * size[0], 2 * size[1])), cv2.COLOR_BGR2GRAY)
    return cv2.LUT(cv2.resize(doubled, size), _SHADOWS_LIFTED)
