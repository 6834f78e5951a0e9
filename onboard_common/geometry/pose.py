"""Rigid transforms in three dimensions.

They use plain floats, because for one pose a NumPy call costs more than the arithmetic.
"""

import math
import re
from typing import NamedTuple

import numpy as np

from onboard_common.arrays import Array

Vector = tuple[float, float, float]


class Pose(NamedTuple):
    """The position and orientation of a child frame in its parent, as in geometry_msgs/Transform.

    The position is in metres, and the orientation is a unit quaternion. Poses compose like
    matrices: `head_in_base @ eye_in_head` is the pose of the eye in the base.
    """

    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    qx: float = 0.0
    qy: float = 0.0
    qz: float = 0.0
    qw: float = 1.0

    @classmethod
    def from_angles(
        cls, position: Vector = (0, 0, 0), roll: float = 0, pitch: float = 0, yaw: float = 0
    ) -> "Pose":
        """Build a pose from radians about the fixed x, y and z axes, in that order (REP 103)."""
        about_z = cls(*position, qz=math.sin(yaw / 2), qw=math.cos(yaw / 2))
        about_y = cls(qy=math.sin(pitch / 2), qw=math.cos(pitch / 2))
        return about_z @ about_y @ cls(qx=math.sin(roll / 2), qw=math.cos(roll / 2))

    @property
    def yaw(self) -> float:
        """The heading of the child's x axis in the parent's xy plane, in radians."""
        x, y, _ = self.rotate(1, 0, 0)
        return math.atan2(y, x)

    def rotate(self, x: float, y: float, z: float) -> Vector:
        """Convert a direction from the child frame to the parent frame."""
        _, _, _, qx, qy, qz, qw = self
        tx, ty, tz = 2 * (qy * z - qz * y), 2 * (qz * x - qx * z), 2 * (qx * y - qy * x)
        return (
            x + qw * tx + qy * tz - qz * ty,
            y + qw * ty + qz * tx - qx * tz,
            z + qw * tz + qx * ty - qy * tx,
        )

    def matrix(self) -> Array:
        """Return the rotation as a matrix (3, 3), for converting many directions at once."""
        return np.array([self.rotate(1, 0, 0), self.rotate(0, 1, 0), self.rotate(0, 0, 1)]).T

    def apply(self, x: float, y: float, z: float) -> Vector:
        """Convert a point from the child frame to the parent frame."""
        x, y, z = self.rotate(x, y, z)
        return self.x + x, self.y + y, self.z + z

    def __matmul__(self, child: "Pose") -> "Pose":
        _, _, _, ax, ay, az, aw = self
        x, y, z, bx, by, bz, bw = child
        return Pose(
            *self.apply(x, y, z),
            aw * bx + ax * bw + ay * bz - az * by,
            aw * by + ay * bw + az * bx - ax * bz,
            aw * bz + az * bw + ax * by - ay * bx,
            aw * bw - ax * bx - ay * by - az * bz,
        )

    def inverse(self) -> "Pose":
        """Return the pose of the parent frame in the child frame."""
        rotation = Pose(0, 0, 0, -self.qx, -self.qy, -self.qz, self.qw)
        return Pose(*rotation.rotate(-self.x, -self.y, -self.z), *rotation[3:])

    def distance(self, other: "Pose") -> float:
        """Return the metres or the radians between two poses, whichever number is larger."""
        cosine = min(abs(self._cosine(other)), 1.0)
        return max(math.dist(self[:3], other[:3]), 2 * math.acos(cosine))

    def interpolate(self, other: "Pose", share: float) -> "Pose":
        """Return the pose that lies a `share`, from 0 to 1, of the way to `other`.

        The position moves along a straight line, and the orientation along the shorter arc (slerp).
        """
        cosine = self._cosine(other)
        angle = math.acos(min(abs(cosine), 1.0))
        own_weight, other_weight = 1 - share, share
        if angle > 1e-6:  # for a smaller angle, the linear weights are as good and safer
            own_weight = math.sin(own_weight * angle) / math.sin(angle)
            other_weight = math.sin(other_weight * angle) / math.sin(angle)
        other_weight = math.copysign(other_weight, cosine)  # q and -q are the same rotation
        return Pose(
            *[a + share * (b - a) for a, b in zip(self[:3], other[:3], strict=True)],
            *[own_weight * a + other_weight * b for a, b in zip(self[3:], other[3:], strict=True)],
        )

    def _cosine(self, other: "Pose") -> float:
        """Return the quaternions' dot product: the cosine of half the angle between them."""
        return self.qx * other.qx + self.qy * other.qy + self.qz * other.qz + self.qw * other.qw


# An optical frame (z forward, x right, y down) in its camera's body frame (x forward, z up).
OPTICAL_IN_BODY = Pose(qx=-0.5, qy=0.5, qz=-0.5, qw=0.5)


def in_camera_frame(frame_id: str, point: Vector) -> Vector:
    """Convert a point from optical axes to the axes of the camera frame named `frame_id`.

    An image's frame should be optical, but simulators and some drivers give the camera's body
    frame. We recognise that by a name with `link` and without `optical`.
    """
    words = re.findall("[a-z]+", frame_id.rpartition("/")[2].lower())
    is_body = "link" in words and "optical" not in words
    return OPTICAL_IN_BODY.apply(*point) if is_body else point
