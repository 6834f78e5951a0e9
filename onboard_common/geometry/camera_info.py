"""Turn a CameraInfo into a camera model, or into the reason why it gives none.

A CameraInfo has four parts. K is the camera matrix of the raw image, and D is the lens distortion.
R rotates the raw view into the rectified one, and P is the projection of the rectified image.

Drivers fill these in many wrong ways, and a wrong position is far worse than an unknown one. So
each part is used only if it is plausible for the image that it came with.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from onboard_common.arrays import Array
from onboard_common.geometry.camera import Camera, Size, crop_and_bin, published_size
from onboard_common.geometry.camera_topics import ImageKind
from onboard_common.problems import Problem


@dataclass(frozen=True)
class PlausibilityLimits:
    """What a believable calibration looks like. Raising a maximum lets more of them through."""

    min_focal: float = 0.1  # image widths
    max_focal: float = 12.0  # image widths
    # The ratio of the two focal lengths. A side-by-side image may halve the width of each view.
    max_pixel_aspect: float = 2.1
    # How far the principal point may lie from the image's centre, as a share of the image's side.
    # In naoqi_driver2's calibration it lies 0.06 away.
    max_centre_shift: float = 0.09
    # How far rectifying may move the optical axis, as a share of the image's side.
    max_rectified_shift: float = 0.2
    # The factor by which rectifying may change the focal length.
    max_rectified_zoom: float = 3.0
    # How far a pixel may move when it is undistorted and distorted again, as a share of the width.
    max_round_trip_error: float = 0.02
    # How far R times its transpose may differ from the identity, in any element.
    max_rotation_error: float = 0.01
    # If rectifying moves no pixel this far, raw and rectified images count as the same.
    min_rectified_pixels: float = 0.25


LIMITS = PlausibilityLimits()

_RECALIBRATE = "calibrate the camera at the size that it publishes, or set fov (--fov)"
_FISHEYE_MODELS = ("equidistant", "fisheye", "kannala_brandt")
_PINHOLE_MODELS = ("plumb_bob", "rational_polynomial", "radtan")
# The numbers of distortion coefficients that we pass to OpenCV.
_FISHEYE_COEFFICIENTS = 4
_PLUMB_BOB_COEFFICIENTS = 5
_MAX_COEFFICIENTS = 14
# The image's centre and a point toward each edge, as shares of its width and height. The corners
# are left out, because even good calibrations fail there.
_TEST_POINTS = ((0.5, 0.5), (0.15, 0.5), (0.85, 0.5), (0.5, 0.15), (0.5, 0.85))


class _ImplausibleError(Exception):
    """A part of a CameraInfo cannot be used. The text continues the words "CameraInfo ..."."""


def calibrate(info: Any, size: Size, kind: ImageKind) -> Camera | Problem:
    """Return the camera model for an image of this size and kind, or why there is none.

    An image of the kind `auto` is assumed to be raw, as is the convention in ROS.
    """
    try:
        info = _with_size(info, size)
        _check_size(info, size)
        return _choose_camera(info, kind)
    except _ImplausibleError as error:
        return Problem(f"no bearings or ranges, since CameraInfo {error}", _RECALIBRATE)


def needs_rectifying(info: Any) -> bool:
    """Return whether the raw and the rectified image of this CameraInfo differ."""
    camera = calibrate(info, published_size(info), "auto")
    return isinstance(camera, Camera) and camera.is_kind_assumed


def _with_size(info: Any, size: Size) -> Any:
    """Return the CameraInfo, or a copy with the image's size if it states no size."""
    if info.width or info.height:
        return info
    info = copy.copy(info)
    info.width = size[0] * max(info.binning_x, 1)
    info.height = size[1] * max(info.binning_y, 1)
    return info


def _check_size(info: Any, size: Size) -> None:
    if (stated := published_size(info)) != size:
        raise _ImplausibleError(
            f"is for {stated[0]}x{stated[1]} pixels but the image has {size[0]}x{size[1]}"
        )
    roi = info.roi
    if roi.x_offset + roi.width > info.width or roi.y_offset + roi.height > info.height:
        raise _ImplausibleError("has a roi that leaves the sensor")


def _choose_camera(info: Any, kind: ImageKind) -> Camera:
    """Use K for a raw image and P for a rectified one. Without distortion, either will do."""
    raw = _camera_or_error(lambda: _raw_camera(info))
    usable_raw = raw if isinstance(raw, Camera) else None
    rectified = _camera_or_error(lambda: _rectified_camera(info, usable_raw))
    if isinstance(raw, Camera) and isinstance(rectified, Camera):
        return _choose_between(raw, rectified, kind)
    wanted, other = (rectified, raw) if kind == "rectified" else (raw, rectified)
    if isinstance(wanted, Camera):
        return wanted
    if isinstance(other, Camera) and _is_ideal_lens(info):
        return other
    raise wanted


def _camera_or_error(make: Callable[[], Camera]) -> Camera | _ImplausibleError:
    try:
        return make()
    except _ImplausibleError as error:
        return error


def _choose_between(raw: Camera, rectified: Camera, kind: ImageKind) -> Camera:
    """Return the model for this kind of image. If the two differ, it also links to the other."""
    points = _test_points(raw)
    if abs(rectified.pixels(raw.rays(points)) - points).max() < LIMITS.min_rectified_pixels:
        return rectified
    is_assumed = kind == "auto"
    raw = replace(
        raw, offset=rectified.offset, rectified_view=rectified, is_kind_assumed=is_assumed
    )
    return replace(rectified, raw_view=raw) if kind == "rectified" else raw


def _is_ideal_lens(info: Any) -> bool:
    """Return whether D and R leave the image as it is. Parts that are all zero count as unset."""
    rotation = np.reshape(info.r, (3, 3))
    is_unrotated = not rotation.any() or np.allclose(rotation, np.eye(3), atol=1e-4)
    return is_unrotated and not np.any(info.d) and info.distortion_model not in _FISHEYE_MODELS


def _raw_camera(info: Any) -> Camera:
    """Build and check the model of the raw image, from K, D and R."""
    matrix = np.array(info.k, float).reshape(3, 3)
    _check_focal_lengths("K", matrix, info)
    _check_principal_point("K", matrix[:2, 2], info, LIMITS.max_centre_shift)
    distortion, is_fisheye = _distortion(info)
    width, height = published_size(info)
    camera = Camera(
        crop_and_bin(matrix, info), distortion, is_fisheye, width, height, rotation=_rotation(info)
    )
    points = _test_points(camera)
    round_trip_error = abs(camera.pixels(camera.rays(points)) - points).max()
    if not round_trip_error <= LIMITS.max_round_trip_error * width:  # NaN fails this too
        raise _ImplausibleError("has a distortion D that folds the image over")
    return camera


def _rectified_camera(info: Any, raw: Camera | None) -> Camera:
    """Build and check the model of the rectified image, from P."""
    projection = np.array(info.p, float).reshape(3, 4)
    _check_focal_lengths("P", projection, info)
    if raw is None:
        _check_principal_point("P", projection[:2, 2], info, LIMITS.max_centre_shift)
        return Camera.rectified(info)
    zoom = projection[0, 0] / info.k[0]
    if not 1 / LIMITS.max_rectified_zoom < zoom < LIMITS.max_rectified_zoom:
        raise _ImplausibleError("has very different focal lengths in K and P")
    # Rectifying a stereo pair may move P's principal point far. So we check instead where the raw
    # camera's optical axis lands in the rectified image.
    axis = projection[:, :3] @ raw.rotation[:, 2]
    limit = LIMITS.max_centre_shift if _is_ideal_lens(info) else LIMITS.max_rectified_shift
    _check_principal_point("P", axis[:2] / max(axis[2], 1e-6), info, limit)
    return Camera.rectified(info)


def _check_focal_lengths(name: str, matrix: Array, info: Any) -> None:
    if not matrix[0, 0]:
        raise _ImplausibleError(f"is uncalibrated ({name} is zero)")
    if not np.isfinite(matrix).all():
        raise _ImplausibleError(f"has a {name} that is not finite")
    fx, fy = matrix[0, 0], matrix[1, 1]
    are_similar = fx / LIMITS.max_pixel_aspect < fy < fx * LIMITS.max_pixel_aspect
    if not (are_similar and LIMITS.min_focal < fx / info.width < LIMITS.max_focal):
        raise _ImplausibleError(
            f"has focal lengths of {fx:.4g} and {fy:.4g} in {name}, which are not in pixels"
        )


def _check_principal_point(name: str, point: Array, info: Any, limit: float) -> None:
    """Refuse a principal point far from the sensor's centre. It belongs to another resolution."""
    shift = (point + 0.5) / (info.width, info.height) - 0.5
    if abs(shift).max() > limit:
        raise _ImplausibleError(
            f"has a {name} for another size: its principal point ({point[0]:.0f}, {point[1]:.0f}) "
            f"is far from the centre of {info.width}x{info.height}"
        )


def _distortion(info: Any) -> tuple[Array, bool]:
    """Return D with as many coefficients as OpenCV expects, and whether it is a fisheye model."""
    given = np.trim_zeros(np.array(info.d, float), "b")
    is_fisheye = info.distortion_model in _FISHEYE_MODELS
    if len(given) and not is_fisheye and info.distortion_model not in _PINHOLE_MODELS:
        raise _ImplausibleError(f"has the unknown distortion model {info.distortion_model!r}")
    if is_fisheye:
        count = _FISHEYE_COEFFICIENTS
    elif len(given) <= _PLUMB_BOB_COEFFICIENTS:
        count = _PLUMB_BOB_COEFFICIENTS
    else:
        count = _MAX_COEFFICIENTS
    if len(given) > count or not np.isfinite(given).all():
        raise _ImplausibleError(f"has a D that does not suit {info.distortion_model}")
    return np.append(given, np.zeros(count - len(given))), is_fisheye


def _rotation(info: Any) -> Array:
    """Return R, shape (3, 3), or the identity if it is unset."""
    rotation = np.array(info.r, float).reshape(3, 3)
    if not rotation.any():
        return np.eye(3)
    is_orthogonal = np.allclose(rotation @ rotation.T, np.eye(3), atol=LIMITS.max_rotation_error)
    is_under_60_degrees = rotation.trace() > 2  # the trace is 1 + 2 cos(angle)
    if not (is_orthogonal and is_under_60_degrees):
        raise _ImplausibleError("has an R that is not a small rotation")
    return rotation


def _test_points(camera: Camera) -> list[tuple[float, float]]:
    return [(x * camera.width, y * camera.height) for x, y in _TEST_POINTS]
