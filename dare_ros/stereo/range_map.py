"""A coarse range for every part of the left view."""

import cv2
import numpy as np

from dare_ros.stereo.disparity import SHADOWS_LIFTED
from dare_ros.stereo.position import MIN_PARALLAX, baseline
from onboard_common.arrays import Array
from onboard_common.geometry.camera import Camera
from onboard_common.images.scaling import resample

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
        cv2.copyMakeBorder(
            cv2.LUT(cv2.cvtColor(resample(view, fine), cv2.COLOR_BGR2GRAY), SHADOWS_LIFTED),
            *(0, 0, margin, 0, cv2.BORDER_REPLICATE),
        )
        for view in views
    )
    matcher = cv2.StereoSGBM.create(
        least,
        count,
        BLOCK,
        8 * BLOCK**2,
        32 * BLOCK**2,
        1,
        0,
        12,
        30,
        1,
        cv2.STEREO_SGBM_MODE_SGBM_3WAY,
    )
    parallax = matcher.compute(first, second)[::2, margin::2] / 16 - offset  # in sixteenths
    across = (np.arange(0.5, width, 2) * step - cx) / fx
    down = (np.arange(0.5, height, 2)[:, None] * left.height / height - cy) / fy
    depth = span / np.where(parallax >= MIN_PARALLAX, parallax, np.nan)
    return np.asarray(depth * np.sqrt(1 + across**2 + down**2), np.float32)
