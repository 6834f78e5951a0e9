"""The camera model, which converts between pixels and directions.

`camera_info.py` builds one from a CameraInfo, after checking it.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from onboard_common.arrays import Array
from onboard_common.geometry.camera_topics import ImageKind
from onboard_common.problems import Problem

Size = tuple[int, int]  # width and height in pixels


@dataclass(frozen=True, eq=False)
class Camera:
    """The geometry of an image as it is published, after any cropping and binning (REP 104).

    A point of the image is (x, y) in pixels, with (0, 0) at the top left corner of the first pixel.
    A direction, or ray, is (right, down) in metres for each metre ahead. Rays are in the rectified
    optical frame, so the raw and the rectified image give the same ray for the same object.

    Attributes:
        matrix: The camera matrix, shape (3, 3), in pixels.
        distortion: The distortion coefficients, in OpenCV's order.
        fisheye: Whether those are for OpenCV's fisheye model.
        offset: How many metres the camera lies to the right of a stereo pair's first camera.
        rotation: The rotation from this camera's frame into the rectified frame, shape (3, 3).
        rectified_view: For a raw image, the model after rectifying, if that differs.
        raw_view: For a rectified image, the model before rectifying, if that differs.
        is_kind_assumed: True if raw and rectified images differ, and nothing said which this is.
    """

    matrix: Array
    distortion: Array
    fisheye: bool
    width: int
    height: int
    offset: float = 0.0
    rotation: Array = field(default_factory=lambda: np.eye(3))
    rectified_view: "Camera | None" = None
    raw_view: "Camera | None" = None
    is_kind_assumed: bool = False

    @classmethod
    def rectified(cls, info: Any) -> "Camera":
        """Return the camera that a CameraInfo's P describes, without checking it."""
        projection = np.array(info.p, float).reshape(3, 4)
        offset = float(-projection[0, 3] / projection[0, 0])
        matrix = crop_and_bin(projection[:, :3], info)
        return cls(matrix, np.zeros(5), False, *published_size(info), offset)

    @classmethod
    def from_fov(cls, degrees: float, size: Size) -> "Camera":
        """Return a pinhole camera with square pixels and that horizontal field of view."""
        width, height = size
        focal = width / 2 / math.tan(math.radians(degrees) / 2)
        matrix = np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])
        return cls(matrix, np.zeros(5), False, width, height)

    @property
    def size(self) -> Size:
        return self.width, self.height

    @property
    def focal(self) -> float:
        """The geometric mean of the two focal lengths, in pixels."""
        return math.sqrt(self.matrix[0, 0] * self.matrix[1, 1])

    @property
    def kind(self) -> ImageKind:
        """The kind of image that this model is for, or `auto` if rectifying changes nothing."""
        if self.rectified_view:
            return "raw"
        return "rectified" if self.raw_view else "auto"

    def as_kind(self, kind: ImageKind) -> "Camera":
        """Return the camera that the same CameraInfo gives for that kind of image."""
        return {"raw": self.raw_view, "rectified": self.rectified_view}.get(kind) or self

    def rays(self, points: list[tuple[float, float]]) -> list[tuple[float, float]]:
        """Return the ray (right, down) through each point (x, y) of the image."""
        if not points:
            return []
        return [(right, down) for right, down in self.ray_array(np.array(points)).tolist()]

    def ray_array(self, points: Array) -> Array:
        """Return the rays (N, 2) through at least one point (N, 2) of the image."""
        pixels = points[None] - 0.5  # CameraInfo counts from the first pixel's centre
        undistort = cv2.fisheye.undistortPoints if self.fisheye else cv2.undistortPoints
        return undistort(pixels, self.matrix, self.distortion, R=self.rotation).reshape(-1, 2)

    def ray(self, x: float, y: float) -> tuple[float, float]:
        """Return the ray (right, down) through one point of the image."""
        return self.rays([(x, y)])[0]

    def pixels(self, rays: list[tuple[float, float]]) -> Array:
        """Project rays into the image, and return their points, shape (N, 2)."""
        points = np.array([[(*ray, 1.0) for ray in rays]]) @ self.rotation
        project: Any = cv2.fisheye.projectPoints if self.fisheye else cv2.projectPoints
        found = project(points, np.zeros(3), np.zeros(3), self.matrix, self.distortion)[0]
        return np.asarray(found.reshape(-1, 2) + 0.5)

    def bearing(self, x: float, y: float) -> float:
        """Return the horizontal angle to a point of the image, in radians, positive to the left."""
        return -math.atan(self.ray(x, y)[0])


def fitting(camera: Camera | Problem | None, size: Size) -> Camera | None:
    """Return the camera if there is one and it is for images of this size."""
    return camera if isinstance(camera, Camera) and camera.size == size else None


def problem_of(camera: Camera | Problem | None) -> Problem | None:
    """Return the reason why there is no camera, if one is known."""
    return None if isinstance(camera, Camera) else camera


def crop_and_bin(matrix: Array, info: Any) -> Array:
    """Convert a camera matrix for the whole sensor to one for the cropped and binned image."""
    matrix = matrix.copy()
    matrix[:2, 2] -= (info.roi.x_offset, info.roi.y_offset)
    matrix[:2] /= ((max(info.binning_x, 1),), (max(info.binning_y, 1),))
    return matrix


def published_size(info: Any) -> Size:
    """Return the size of the images that a CameraInfo describes, after cropping and binning."""
    return (
        (info.roi.width or info.width) // max(info.binning_x, 1),
        (info.roi.height or info.height) // max(info.binning_y, 1),
    )
