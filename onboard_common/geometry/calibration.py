"""Give each image of a stream its camera model, from CameraInfo or from a field of view."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from onboard_common.geometry.camera import Camera, Size, published_size
from onboard_common.geometry.camera_info import calibrate
from onboard_common.geometry.camera_topics import ImageKind, kind_of
from onboard_common.problems import Problem

__all__ = ["MAX_FOV", "MIN_FOV", "NO_CAMERA_INFO", "Calibrator", "CameraHints", "calibrate"]

MIN_FOV = 5.0  # degrees; a smaller number was probably meant as radians
MAX_FOV = 170.0  # degrees
RECENT_INFOS = 4  # how many to keep, since two cameras may take turns on one CameraInfo topic

NO_CAMERA_INFO = Problem(
    "no CameraInfo, so bearings and ranges are unknown", "publish one, or set fov (--fov)"
)


@dataclass(frozen=True)
class CameraHints:
    """What the user has said about a camera, through options or parameters."""

    kind: ImageKind = "auto"
    fov: float | None = None  # horizontal degrees; used only if no CameraInfo can be


class Calibrator:
    """Collects one camera's CameraInfo messages, and gives the camera model for each image."""

    def __init__(self, hints: CameraHints) -> None:
        self._hints = hints
        self._infos: deque[Any] = deque(maxlen=RECENT_INFOS)  # newest first
        self._cache_key: object = None
        self._cached: Camera | Problem | None = None

    def add(self, info: Any) -> None:
        self._infos.appendleft(info)

    def camera_for(
        self, size: Size, frame_id: str = "", topic: str = ""
    ) -> Camera | Problem | None:
        """Return the model for an image, a Problem if its CameraInfo is unusable, or else None.

        The newest CameraInfo with the image's frame and size is preferred. While the calibration
        stays the same, the same object is returned, so callers can cache by its identity.
        """
        info = max(
            self._infos,
            key=lambda each: (each.header.frame_id == frame_id, published_size(each) == size),
            default=None,
        )
        key = size, topic, info and _comparable(info)
        if key != self._cache_key:
            self._cache_key, self._cached = key, self._make_camera(info, size, topic)
        return self._cached

    def _make_camera(self, info: Any, size: Size, topic: str) -> Camera | Problem | None:
        camera = calibrate(info, size, kind_of(topic, self._hints.kind)) if info else None
        if isinstance(camera, Camera) or not self._hints.fov:
            return camera
        return Camera.from_fov(self._hints.fov, size)


def _comparable(info: Any) -> object:
    """Return a CameraInfo's calibration in a form that equals itself even if it holds NaN."""
    numbers = [np.asarray(part, float).tobytes() for part in (info.d, info.k, info.r, info.p)]
    roi = info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height
    sensor = info.width, info.height, info.binning_x, info.binning_y
    return info.distortion_model, numbers, roi, sensor
