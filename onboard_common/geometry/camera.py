"""Directions from pixels, by a CameraInfo."""

import math
import re
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from onboard_common.arrays import Array


@dataclass(frozen=True)
class Camera:
    """The geometry of an image as published, after cropping and binning (REP 104)."""

    matrix: Array
    distortion: Array
    fisheye: bool
    width: int
    height: int
    offset: float = 0.0  # metres to the right of a stereo pair's first camera

    @classmethod
    def from_info(cls, info: Any) -> "Camera | None":
        """For raw images. None if the camera is uncalibrated or its distortion model is unknown."""
        distortion = np.array(info.d, float)
        fisheye = info.distortion_model == "equidistant"
        if fisheye:
            known = len(distortion) == 4
        elif distortion.any():
            known = info.distortion_model in ("plumb_bob", "rational_polynomial")
            known = known and len(distortion) in (4, 5, 8, 12, 14)
        else:
            known, distortion = True, np.zeros(5)
        matrix = np.array(info.k, float).reshape(3, 3)
        if not (known and np.isfinite(distortion).all() and _is_calibrated(matrix)):
            return None
        return cls(_as_published(matrix, info), distortion, fisheye, *_published_size(info))

    @classmethod
    def rectified(cls, info: Any) -> "Camera | None":
        """For rectified images. None if the camera is uncalibrated."""
        projection = np.array(info.p, float).reshape(3, 4)
        if info.k[0] == 0 or not _is_calibrated(projection):
            return None
        offset = float(-projection[0, 3] / projection[0, 0])
        matrix = _as_published(projection[:, :3], info)
        return cls(matrix, np.zeros(5), False, *_published_size(info), offset)

    def rays(self, points: list[tuple[float, float]]) -> list[tuple[float, float]]:
        """How far right and down each point of the image lies, for each metre ahead."""
        if not points:
            return []
        pixels = np.array([points]) - 0.5  # CameraInfo counts from a pixel's centre
        undistort = cv2.fisheye.undistortPoints if self.fisheye else cv2.undistortPoints
        rays = undistort(pixels, self.matrix, self.distortion)
        return [(right, down) for right, down in rays.reshape(-1, 2).tolist()]

    def ray(self, x: float, y: float) -> tuple[float, float]:
        return self.rays([(x, y)])[0]

    def bearing(self, x: float, y: float) -> float:
        """Radians from the optical axis to a point of the image, positive to the left."""
        return -math.atan(self.ray(x, y)[0])


def fitting(camera: Camera | None, size: tuple[int, int]) -> Camera | None:
    """A calibration for another resolution is no calibration."""
    return camera if camera and (camera.width, camera.height) == size else None


def info_topic_beside(image_topic: str) -> str:
    """Where image_transport's convention puts an image topic's CameraInfo."""
    return re.sub(r"[^/]+(/compressed)?$", "camera_info", image_topic, count=1)


def _is_calibrated(matrix: Array) -> bool:
    return bool(np.isfinite(matrix).all() and matrix[0, 0] > 0 and matrix[1, 1] > 0)


def _as_published(matrix: Array, info: Any) -> Array:
    matrix = matrix.copy()
    matrix[:2, 2] -= (info.roi.x_offset, info.roi.y_offset)
    matrix[:2] /= ((max(info.binning_x, 1),), (max(info.binning_y, 1),))
    return matrix


def _published_size(info: Any) -> tuple[int, int]:
    return (
        (info.roi.width or info.width) // max(info.binning_x, 1),
        (info.roi.height or info.height) // max(info.binning_y, 1),
    )
