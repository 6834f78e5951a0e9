"""Resizing without aliasing."""

import cv2

from onboard_common.arrays import Array


def resample(picture: Array, size: tuple[int, int]) -> Array:
    """The picture at `size` (width, height), averaged where it shrinks by half or more."""
    while True:
        # OpenCV averages areas quickly only by whole factors.
        fx = 0.5 if picture.shape[1] >= 2 * size[0] else 1
        fy = 0.5 if picture.shape[0] >= 2 * size[1] else 1
        if fx == fy == 1:
            return cv2.resize(picture, size)
        picture = cv2.resize(picture, None, fx=fx, fy=fy, interpolation=cv2.INTER_AREA)
