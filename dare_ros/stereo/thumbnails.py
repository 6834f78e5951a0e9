"""Small greyscale copies of a view, on which stereo matching is cheap."""

import cv2
import numpy as np

from onboard_common.arrays import Array

# A gamma of 0.5 brightens the shadows, which brings out the folds of a dark wetsuit.
_GAMMA_TABLE = (255 * np.sqrt(np.arange(256) / 255)).astype(np.uint8)


def thumbnail(picture: Array, size: tuple[int, int]) -> Array:
    """Return a BGR picture as gamma-corrected uint8 grey, at `size` (width, height).

    Each output pixel averages at most 16 input pixels, so the time does not grow with the input.
    """
    width, height = size
    doubled = cv2.cvtColor(cv2.resize(picture, (2 * width, 2 * height)), cv2.COLOR_BGR2GRAY)
    return cv2.LUT(cv2.resize(doubled, size), _GAMMA_TABLE)
