"""Project boxes onto a flat ground, given the camera's pose and the known sizes of things.

A direction from the camera is given by two angles in radians. Its *azimuth* is its heading in the
ground frame, positive to the left. Its *depression* is its angle below the horizon.
"""

import copy
import math
from dataclasses import dataclass

import numpy as np

from nao_detector_ros.field.angular_box import AngularBox
from nao_detector_ros.field.ranging import (
    SETTINGS,
    edge_stddev,
    fuse,
    inverse_range_from_depression,
    inverse_range_from_size,
    range_with_unseen_feet,
)
from nao_detector_ros.field.sizes import Gaussian, SizePrior
from onboard_common.arrays import Array
from onboard_common.geometry.camera import Camera
from onboard_common.geometry.pose import Pose
from onboard_common.geometry.transforms import TransformError

# The defaults of the nodes' parameters.
GROUND_FRAME = "base_footprint"
TF_TIMEOUT = 0.3  # seconds; naoqi_driver2 dates base_footprint 0.1 s back
TILT_STDDEV = 0.017  # radians of error in pitch and roll, for a calibrated NAO

# The poses that the camera of a standing robot can have.
# A NAO's camera is 0.19 m above its torso's frame, so a slightly higher limit catches the mistake
# of naming that frame as the ground frame.
MIN_CAMERA_HEIGHT = 0.22  # metres
MAX_CAMERA_HEIGHT = 20.0  # metres; a NAO's height, given in centimetres by mistake, is more
MAX_UPWARD_SINE = 0.7  # the optical axis points up by less than about 45 degrees
STRAIGHT_DOWN_SINE = 0.95  # a camera that points down more steeply has no meaningful roll

MAX_DEPRESSION = math.radians(85)  # keeps tangents finite


@dataclass(frozen=True)
class GroundPosition:
    """A point in the ground frame, in metres."""

    x: float
    y: float
    covariance: tuple[float, float, float, float]  # square metres: xx, xy, yx, yy

    @property
    def range(self) -> float:
        """The distance from the ground frame's origin."""
        return math.hypot(self.x, self.y)


@dataclass(frozen=True)
class GroundView:
    """The part of the ground that an image shows: a sector of a ring around the camera."""

    x: float  # the point under the camera, in metres
    y: float
    yaw: float  # the azimuth of the sector's centre line
    half_angle: float  # radians from that line to either side
    min_range: float  # metres
    max_range: float  # infinite if the horizon is in the image

    def is_finite(self) -> bool:
        """Return whether the sector's origin and angles are usable numbers."""
        return all(map(math.isfinite, (self.x, self.y, self.yaw, self.half_angle)))

    def polar(self, x: float, y: float) -> tuple[float, float]:
        """Return a point's range from the camera, and its angle to the left of the centre line."""
        angle = math.atan2(y - self.y, x - self.x) - self.yaw
        return math.hypot(x - self.x, y - self.y), math.remainder(angle, math.tau)


class GroundProjection:
    """The geometry of one frame: a camera at a known pose above a flat ground.

    `pose` is that of the camera's optical frame in the ground frame. `tilt_stddev` is the error of
    its pitch and roll, in radians. Raises TransformError if no standing robot has such a pose.
    """

    def __init__(self, camera: Camera, pose: Pose, tilt_stddev: float = TILT_STDDEV) -> None:
        check_camera_pose(pose)
        self.camera = camera
        self.pose = pose
        self.tilt_stddev = tilt_stddev
        self.view = self._view_of(AngularBox.whole_image(camera))
        self._yaw_stddev = SETTINGS.yaw_stddev

    def widened(self, tilt_error: float, yaw_error: float) -> "GroundProjection":
        """Return a copy that also allows for these errors of the pose, in radians."""
        wider = copy.copy(self)
        wider.tilt_stddev = math.hypot(self.tilt_stddev, tilt_error)
        wider._yaw_stddev = math.hypot(self._yaw_stddev, yaw_error)
        return wider

    def project(self, points: Array) -> Array:
        """Return the ground points (N, 2) at pixels (N, 2), which are NaN where out of range."""
        rotation, height = self.pose.matrix(), self.pose.z
        rays = self.camera.ray_array(points) @ rotation[:, :2].T + rotation[:, 2]
        drops = -rays[:, 2:]
        drops[drops[:, 0] * SETTINGS.max_range <= height * np.hypot(rays[:, 0], rays[:, 1])] = (
            np.nan
        )
        return np.asarray(rays[:, :2] * (height / drops) + self.pose[:2])

    def can_stand(self, box: AngularBox, prior: SizePrior) -> bool:
        """Return whether an object of this kind could stand on the ground and give this box.

        It could not if its foot is above the horizon, or if it would be far too tall or too small
        where it stands. Each test assumes the tilt error that is kindest to the box.
        """
        if box.cut_bottom:
            return True
        azimuth = self._centre_azimuth(box)
        feet = self._depression(box.bottom, azimuth)
        tolerance = SETTINGS.tilt_tolerance * self.tilt_stddev + edge_stddev(box)
        nearest, farthest = self._range_at(feet + tolerance), self._range_at(feet - tolerance)
        if nearest > SETTINGS.max_range:
            return False
        top = min(self._depression(box.top, azimuth) + tolerance, MAX_DEPRESSION)
        if self.pose.z - nearest * math.tan(top) > prior.max_height:
            return False
        largest_size = math.hypot(farthest, self.pose.z) * box.longer_side
        return box.is_cut or largest_size > prior.min_size

    def locate(self, box: AngularBox, prior: SizePrior) -> tuple[GroundPosition, Gaussian] | None:
        """Return the point under an object's centre, and its range from the camera in metres.

        The result is None if the object is too far away for its range to be told.
        """
        azimuth, angular_width = self._centre_azimuth(box), self._angular_width(box)
        if prior.is_sphere and prior.width:
            distance = self._sphere_range(box, prior, prior.width, azimuth)
        elif box.cut_bottom:
            farthest = (
                self._range_at(self._depression(box.bottom, azimuth)) + prior.toe_to_centre.mean
            )
            distance = range_with_unseen_feet(farthest, angular_width, box, prior)
        else:
            distance = self._standing_range(box, prior, azimuth, angular_width)
        if distance is None:
            return None
        if prior.width and box.cut_left != box.cut_right:
            # Part of the object is outside the image, so its centre lies farther out.
            hidden_width = max(prior.width.mean - distance.mean * angular_width, 0)
            azimuth += hidden_width / 2 / distance.mean * (1 if box.cut_left else -1)
        lateral_stddev = _lateral_stddev(distance.mean, self._yaw_stddev, angular_width, box, prior)
        return self._position(azimuth, distance, lateral_stddev), distance

    def _standing_range(
        self, box: AngularBox, prior: SizePrior, azimuth: float, angular_width: float
    ) -> Gaussian | None:
        """Return the range from the angle to the feet, fused with the height or else the width."""
        feet = self._depression(box.bottom, azimuth)
        feet_cue = self._depression_cue(feet, edge_stddev(box), self.pose.z)
        if prior.height and not box.cut_top:
            size = prior.height
            apparent_size = math.tan(feet) - math.tan(self._depression(box.top, azimuth))
        elif prior.width and not box.is_cut:
            size, apparent_size = prior.width, angular_width
        else:
            return fuse([feet_cue], prior.toe_to_centre)
        size_cue = _size_cue(apparent_size, size, box, prior, feet_cue)
        return fuse([feet_cue, size_cue], prior.toe_to_centre)

    def _sphere_range(
        self, box: AngularBox, prior: SizePrior, diameter: Gaussian, azimuth: float
    ) -> Gaussian | None:
        """Return a ball's range. Its box shows its centre, which is one radius above the ground."""
        drop = self.pose.z - diameter.mean * (1 - prior.size_span) / 2  # by the tightest box
        if drop <= 0:
            return None
        top, bottom = self._depression(box.top, azimuth), self._depression(box.bottom, azimuth)
        centre = (top + bottom) / 2
        stddev = SETTINGS.cut_ball_stddev * box.longer_side if box.is_cut else edge_stddev(box)
        cues = [self._depression_cue(centre, stddev, drop)]
        if not box.is_cut:
            cues.append(_size_cue((bottom - top) / math.cos(centre), diameter, box, prior, cues[0]))
        return fuse(cues, prior.toe_to_centre)

    def _depression_cue(self, depression: float, box_stddev: float, drop: float) -> Gaussian:
        """Return 1 / range of a point `drop` metres below the camera, allowing for tilt error."""
        stddev = math.hypot(self.tilt_stddev, box_stddev)
        return inverse_range_from_depression(Gaussian(depression, stddev), drop)

    def _position(
        self, azimuth: float, distance: Gaussian, lateral_stddev: float
    ) -> GroundPosition:
        """Convert a range and an azimuth to x and y, with an ellipse along the line of sight."""
        cos, sin = math.cos(azimuth), math.sin(azimuth)
        radial, lateral = distance.stddev**2, lateral_stddev**2
        xx = radial * cos**2 + lateral * sin**2
        yy = radial * sin**2 + lateral * cos**2
        xy = (radial - lateral) * cos * sin
        x, y = self.pose.x + distance.mean * cos, self.pose.y + distance.mean * sin
        return GroundPosition(x, y, (xx, xy, xy, yy))

    def _view_of(self, image: AngularBox) -> GroundView:
        """Return the sector that the image shows, measured along its top, where it is narrowest."""
        yaw = self._azimuth(0, min(image.top, 0))
        half_angle = self._angular_width(image._replace(bottom=image.top)) / 2
        min_range = self._range_at(self._depression(image.bottom, yaw))
        max_range = self._range_at(self._depression(image.top, yaw))
        return GroundView(self.pose.x, self.pose.y, yaw, half_angle, min_range, max_range)

    def _range_at(self, depression: float) -> float:
        """Return the range at which a ray meets the ground, or infinity if it never does."""
        if depression <= 0:
            return math.inf
        return self.pose.z / math.tan(min(depression, MAX_DEPRESSION))

    def _azimuth(self, x: float, y: float) -> float:
        """Return the azimuth of a point in normalised image coordinates."""
        forward, left, _ = self.pose.rotate(x, y, 1)
        return math.atan2(left, forward)

    def _centre_azimuth(self, box: AngularBox) -> float:
        """Return a box's azimuth. An upright object has just one, however the camera leans."""
        return self._azimuth((box.left + box.right) / 2, (box.top + box.bottom) / 2)

    def _angular_width(self, box: AngularBox) -> float:
        """Return the difference in azimuth between a box's left and right sides."""
        middle = (box.top + box.bottom) / 2
        difference = self._azimuth(box.left, middle) - self._azimuth(box.right, middle)
        return abs(math.remainder(difference, math.tau))

    def _depression(self, y: float, azimuth: float) -> float:
        """Return the depression at which the image row `y` crosses an azimuth."""
        # All rays of one row lie in a plane through the camera, and this is that plane's normal.
        normal_x, normal_y, normal_z = self.pose.rotate(0, 1, -y)
        angle = math.atan2(-normal_x * math.cos(azimuth) - normal_y * math.sin(azimuth), -normal_z)
        return min(max(angle, -MAX_DEPRESSION), MAX_DEPRESSION)


def _size_cue(
    apparent_size: float, size: Gaussian, box: AngularBox, prior: SizePrior, ground_cue: Gaussian
) -> Gaussian:
    """Return 1 / range from an object's size. `ground_cue` is the same from its depression."""
    if prior.size_span:
        # Among several sizes, the depression tells which one this is. The mean size would pull
        # every large object nearer, and push every small one away.
        measured = apparent_size / ground_cue.mean if ground_cue.mean > 0 else math.inf
        size = prior.closest_size(size, measured)
    return inverse_range_from_size(apparent_size, size, box)


def _lateral_stddev(
    distance: float, yaw_stddev: float, angular_width: float, box: AngularBox, prior: SizePrior
) -> float:
    """Return a position's error across the line of sight, in metres."""
    angular = math.hypot(yaw_stddev, SETTINGS.box_centre_stddev * angular_width)
    errors = [distance * angular, SETTINGS.min_lateral_stddev]
    if box.cut_top or box.cut_bottom:  # the part in view may lie to one side of the centre
        errors.append(prior.toe_to_centre.stddev)
    if prior.width and box.cut_left != box.cut_right:  # the hidden width is a guess
        errors.append(prior.width.stddev / 2)
    return math.hypot(*errors)


def check_camera_pose(pose: Pose) -> None:
    """Raise TransformError, with a remedy, unless this is an upright camera above the ground."""
    # How steeply each axis of the optical frame points upward, as the sine of its elevation.
    right, down, forward = (pose.rotate(*axis)[2] for axis in ((1, 0, 0), (0, 1, 0), (0, 0, 1)))
    is_rolled_over = -down < abs(right) and forward > -STRAIGHT_DOWN_SINE
    if forward > MAX_UPWARD_SINE or is_rolled_over:
        raise TransformError(
            "the camera is not upright: the robot has fallen, or its frame is not an optical "
            "one (z forward, x right, y down)",
            "set camera_frame (--camera-frame) to an optical frame, adding one to /tf_static "
            "if need be",
        )
    if not MIN_CAMERA_HEIGHT <= pose.z <= MAX_CAMERA_HEIGHT:
        raise TransformError(
            f"the camera is {pose.z:.2f} m above the ground frame",
            "set ground_frame (--ground-frame) to a frame on the ground, and publish metres",
        )
