"""Resize pictures without aliasing."""

import cv2

from onboard_common.arrays import Array


def resample(picture: Array, size: tuple[int, int]) -> Array:
    """Resize a picture to `size`, which is (width, height).

    The picture is halved by averaging while it is at least twice too large, and then interpolated.
    That is much faster than OpenCV's averaging by a factor that is not whole.
    """
    while True:
        fx = 0.5 if picture.shape[1] >= 2 * size[0] else 1
        fy = 0.5 if picture.shape[0] >= 2 * size[1] else 1
        if fx == fy == 1:
            return cv2.resize(picture, size)
        picture = cv2.resize(picture, None, fx=fx, fy=fy, interpolation=cv2.INTER_AREA)
