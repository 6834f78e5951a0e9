"""A coarse range for every part of the left view."""

import cv2
import numpy as np

from dare_ros.stereo.position import MIN_PARALLAX, baseline
from dare_ros.stereo.thumbnails import thumbnail
from onboard_common.arrays import Array
from onboard_common.geometry.camera import Camera

NEAREST = 0.7  # metres
BLOCK = 5


def range_map(
    views: tuple[Array, Array], left: Camera, right: Camera, size: tuple[int, int]
) -> Array:
    """Metres along each line of sight of the BGR views, at `size`. NaN where unknown."""
    width, height = fine = (2 * size[0], 2 * size[1])
    step = left.width / width
    (fx, _, cx), (_, fy, cy), _ = left.matrix
    # The two views may be cropped differently.
    offset, span = (cx - right.matrix[0, 2]) / step, fx * baseline(left, right) / step
    least, count = int(offset), 16 * min(int(span / NEAREST / 16) + 1, 4)
    # The matcher leaves out as many columns at the left as it searches.
    margin = count + abs(least)
    first, second = (
        cv2.copyMakeBorder(thumbnail(view, fine), 0, 0, margin, 0, cv2.BORDER_REPLICATE)
        for view in views
    )
    matcher = cv2.StereoSGBM.create(
        minDisparity=least,
        numDisparities=count,
        blockSize=BLOCK,
        P1=8 * BLOCK**2,
        P2=32 * BLOCK**2,
        disp12MaxDiff=1,
        uniquenessRatio=12,
        speckleWindowSize=30,
        speckleRange=1,
        mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY,
    )
    parallax = matcher.compute(first, second)[::2, margin::2] / 16 - offset  # in sixteenths
    across = (np.arange(0.5, width, 2) * step - cx) / fx
    down = (np.arange(0.5, height, 2)[:, None] * left.height / height - cy) / fy
    depth = span / np.where(parallax >= MIN_PARALLAX, parallax, np.nan)
    return np.asarray(depth * np.sqrt(1 + across**2 + down**2), np.float32)
