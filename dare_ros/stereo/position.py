"""Turn a pixel and a disparity into a bearing, a range and a point in space."""

import math

from dare_ros.divers.findings import Position
from onboard_common.geometry.camera import Camera

MIN_PARALLAX = 0.5  # pixels; anything less is within the error of the matching


def has_reversed_sign(left: Camera | None, right: Camera | None) -> bool:
    """Return whether the right camera's P[3] is positive, as some drivers wrongly write it.

    This differs from swapped topics, where it is the left CameraInfo that holds the baseline.
    """
    return bool(left and right and left.offset == 0 and right.offset < 0)


def baseline(left: Camera | None, right: Camera | None) -> float:
    """Return how many metres the right camera lies to the right of the left one; 0 if unknown."""
    distance = right.offset - left.offset if left and right else 0.0
    return -distance if has_reversed_sign(left, right) else distance


def depth_from_disparity(
    disparity: float | None, pixel: tuple[float, float], left: Camera, right: Camera
) -> float | None:
    """Return metres along the optical axis to the point that the left view shows at `pixel`.

    `disparity` is in pixels of the rectified views. The result is None if the disparity is unknown
    or too small to measure, or if the cameras have no baseline.
    """
    if disparity is None or baseline(left, right) <= 0:
        return None
    # Rays are compared rather than pixels, since the two views may be cropped differently.
    x, y = pixel
    parallax = left.ray(x, y)[0] - right.ray(x - disparity, y)[0]
    is_measurable = parallax * left.matrix[0, 0] >= MIN_PARALLAX
    return baseline(left, right) / parallax if is_measurable else None


def position_at(pixel: tuple[float, float], depth: float | None, left: Camera) -> Position:
    """Return the position of a pixel of the left view that is `depth` metres ahead.

    Without a depth, only the bearing and the elevation are known.
    """
    across, down = left.ray(*pixel)
    bearing = -math.atan(across)
    elevation = -math.atan2(down, math.hypot(1, across))
    if depth is None:
        return Position(bearing, elevation)
    point = (depth * across, depth * down, depth)
    return Position(bearing, elevation, math.hypot(*point), point)
