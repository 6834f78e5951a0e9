"""Directions from pixels, by a CameraInfo."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from onboard_common.arrays import Array


@dataclass(frozen=True)
class Camera:
    """The geometry of the raw image as published, after cropping and binning (REP 104)."""

    matrix: Array
    distortion: Array
    fisheye: bool
    width: int
    height: int

    @classmethod
    def from_info(cls, info: Any) -> "Camera | None":
        """None if the camera is uncalibrated or its distortion model is unknown."""
        matrix, distortion = np.array(info.k, float).reshape(3, 3), np.array(info.d, float)
        fisheye = info.distortion_model == "equidistant"
        if fisheye:
            known = len(distortion) == 4
        elif distortion.any():
            known = info.distortion_model in ("plumb_bob", "rational_polynomial")
            known = known and len(distortion) in (4, 5, 8, 12, 14)
        else:
            known, distortion = True, np.zeros(5)
        finite = np.isfinite(matrix).all() and np.isfinite(distortion).all()
        if not (known and finite and matrix[0, 0] > 0 and matrix[1, 1] > 0):
            return None
        bin_x, bin_y, roi = max(info.binning_x, 1), max(info.binning_y, 1), info.roi
        matrix[:2, 2] -= (roi.x_offset, roi.y_offset)
        matrix[:2] /= ((bin_x,), (bin_y,))
        width, height = (roi.width or info.width) // bin_x, (roi.height or info.height) // bin_y
        return cls(matrix, distortion, fisheye, width, height)

    def bearing(self, x: float, y: float) -> float:
        """Radians from the optical axis to a point of the image, positive to the left."""
        point = np.array([[[x - 0.5, y - 0.5]]])  # CameraInfo counts from a pixel's centre
        if self.fisheye:
            ray = cv2.fisheye.undistortPoints(point, self.matrix, self.distortion)
        else:
            ray = cv2.undistortPoints(point, self.matrix, self.distortion)
        return -math.atan(ray[0, 0, 0])
