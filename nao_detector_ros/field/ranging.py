"""Estimate an object's range, which is its distance along the ground from under the camera.

There are two cues. The angle down to the feet is precise nearby, but a small error in the camera's
tilt spoils it far away. The apparent size is less precise, but does not depend on the tilt. The
errors of both are close to Gaussian in 1 / range, so that is where they are fused.
"""

import math
from dataclasses import dataclass

from nao_detector_ros.field.angular_box import AngularBox
from nao_detector_ros.field.sizes import Gaussian, SizePrior


@dataclass(frozen=True)
class RangeSettings:
    """The errors that ranges and positions allow for, and the limits of what is believed."""

    edge_stddev: float = 0.035
    """The error of a box's side, as a share of its longer side. Raising it widens the ellipses."""

    cut_ball_stddev: float = 0.25
    """The error of a truncated ball's centre, as a share of its box's longer side."""

    camera_height_stddev: float = 0.015
    """The error of the camera's height, as a share of it. Raising it lengthens the ellipses."""

    yaw_stddev: float = 0.017
    """Radians of error in the camera's heading. Raising it widens the ellipses sideways."""

    box_centre_stddev: float = 0.1
    """The error of a box's centre, in box widths. Raising it widens the ellipses sideways."""

    min_lateral_stddev: float = 0.01
    """Metres of sideways error that every position has. Raising it affects near objects most."""

    tilt_tolerance: float = 4.0
    """Standard deviations of tilt error that may excuse a box. Raising it drops fewer boxes."""

    width_tolerance: float = 4.0
    """Standard deviations by which an object with unseen feet may be wider than usual.

    This ends the span of ranges that are tried. Raising it spreads the same steps more thinly.
    """

    min_range: float = 0.2
    """Metres between two NAOs that touch. Raising it moves robots with unseen feet away."""

    max_range: float = 15.0
    """Metres beyond which a position is unknown. Raise it for a field with a longer diagonal."""

    min_inverse_range_stddevs: float = 2.0
    """How far from 0, the horizon, 1 / range must be. Raising it leaves more positions unknown."""

    integration_steps: int = 32
    """Ranges that are tried for an object with unseen feet. Raising it costs time."""


SETTINGS = RangeSettings()
_MIN_ANGULAR_WIDTH = 1e-3  # radians; keeps a box of no width from dividing by zero
_MIN_LIKELIHOOD = 1e-9  # keeps the weights from all being zero


def edge_stddev(box: AngularBox) -> float:
    """Return the angular error, in radians, of one side of a box."""
    return math.hypot(SETTINGS.edge_stddev * box.longer_side, box.pixel)


def inverse_range_from_depression(depression: Gaussian, drop: float) -> Gaussian:
    """Return 1 / range = tan(depression) / drop, for a point `drop` metres below the camera.

    `depression` is the angle below the horizon at which the point is seen, in radians.
    """
    slope = math.tan(depression.mean)
    slope_stddev = depression.stddev * (1 + slope**2)
    stddev = math.hypot(slope_stddev, slope * SETTINGS.camera_height_stddev)
    return Gaussian(slope / drop, stddev / drop)


def inverse_range_from_size(apparent_size: float, size: Gaussian, box: AngularBox) -> Gaussian:
    """Return 1 / range = apparent_size / size.

    `size` is the object's true height or width in metres. `apparent_size` is the same length as
    the camera sees it, which is size / range and has no unit.
    """
    # A size is measured between two sides of the box, and each has an error.
    relative_stddev = math.hypot(size.stddev / size.mean, math.sqrt(2) * SETTINGS.edge_stddev)
    stddev = math.hypot(apparent_size * relative_stddev, 2 * box.pixel)
    return Gaussian(apparent_size / size.mean, stddev / size.mean)


def fuse(inverse_ranges: list[Gaussian], toe_to_centre: Gaussian) -> Gaussian | None:
    """Return the range to an object's centre, from cues for 1 / range to its nearest point.

    The cues are weighted by their inverse variances. If they disagree by more than those
    variances explain, the result is widened. It is None if the object may be at the horizon.
    """
    total_weight = sum(stddev**-2 for _, stddev in inverse_ranges)
    inverse = sum(mean * stddev**-2 for mean, stddev in inverse_ranges) / total_weight
    chi_squared = sum(((mean - inverse) / stddev) ** 2 for mean, stddev in inverse_ranges)
    stddev = math.sqrt(max(chi_squared, 1) / total_weight)
    if inverse < max(1 / SETTINGS.max_range, SETTINGS.min_inverse_range_stddevs * stddev):
        return None
    return Gaussian(
        1 / inverse + toe_to_centre.mean, math.hypot(stddev / inverse**2, toe_to_centre.stddev)
    )


def range_with_unseen_feet(
    farthest: float, angular_width: float, box: AngularBox, prior: SizePrior
) -> Gaussian | None:
    """Return the range of an object whose feet are below the image, so that it may be very near.

    It can be anywhere up to `farthest` metres. Each range in that span is weighted by how well it
    explains the box's `angular_width`, in radians. The result is their mean and their spread. It
    is None if neither `farthest` nor the width sets a useful limit.
    """
    if prior.width:
        widest = prior.width.mean + SETTINGS.width_tolerance * prior.width.stddev
        farthest = min(farthest, widest / max(angular_width, _MIN_ANGULAR_WIDTH))
    elif farthest > SETTINGS.max_range:
        return None
    span = max(min(farthest, SETTINGS.max_range) - SETTINGS.min_range, 0)
    step = span / SETTINGS.integration_steps
    total = weighted_sum = weighted_squares = 0.0
    for index in range(SETTINGS.integration_steps):
        distance = SETTINGS.min_range + (index + 0.5) * step
        # A ring of ground grows with its radius, so a longer range is likelier from the start.
        weight = distance * _width_likelihood(distance * angular_width, box, prior)
        total += weight
        weighted_sum += weight * distance
        weighted_squares += weight * distance**2
    mean = weighted_sum / total
    variance = max(weighted_squares / total - mean**2, 0)
    return Gaussian(mean, math.sqrt(variance + prior.toe_to_centre.stddev**2))


def _width_likelihood(visible_width: float, box: AngularBox, prior: SizePrior) -> float:
    """Return how likely it is, from 0 to 1, that the object shows this width in metres."""
    if not prior.width:
        return 1.0
    excess = (visible_width - prior.width.mean) / prior.width.stddev
    if box.cut_left or box.cut_right:  # the rest of a narrow object may be outside the image
        excess = max(excess, 0)
    return math.exp(-0.5 * excess**2) + _MIN_LIKELIHOOD


def range_without_pose(box: AngularBox, prior: SizePrior) -> Gaussian | None:
    """Return an upright robot's range from its height alone, if its head is in the image.

    The formula needs a camera that is about level, and a head in the image shows that it is.
    """
    if box.cut_top or not prior.height or box.height <= 0:
        return None
    off_axis = math.hypot(1, (box.left + box.right) / 2)  # range / depth along the optical axis
    cue = inverse_range_from_size(box.height / off_axis, prior.height, box)
    if box.cut_bottom:
        angular_width = math.atan(box.right) - math.atan(box.left)
        return range_with_unseen_feet(
            1 / cue.mean + prior.toe_to_centre.mean, angular_width, box, prior
        )
    return fuse([cue], prior.toe_to_centre)
