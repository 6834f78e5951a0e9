"""The observing robot's own motion between two frames, from its odometry."""

import math

import numpy as np

from onboard_common.arrays import Array
from onboard_common.geometry.pose import Pose

# A step beyond these limits is not motion, but a jump: the localisation was reset, for example.
MAX_SPEED = 2.0  # m/s
MAX_TURN_RATE = 4.0  # rad/s
STEP_TOLERANCE = 0.5  # metres or radians, allowed on top of what those speeds cover


def ego_motion(before: Pose | None, after: Pose | None, seconds: float) -> Array | None:
    """Return the transform that takes points of the earlier ground frame into the later one.

    `before` and `after` are the ground frame's poses in the odometry frame, `seconds` apart. The
    result is a homogeneous 2-D transform of shape (3, 3). It is None if a pose is missing, or if
    the odometry jumped.
    """
    if before is None or after is None:
        return None
    step = _planar(after).inverse() @ _planar(before)
    is_plausible = (
        math.hypot(step.x, step.y) <= STEP_TOLERANCE + MAX_SPEED * seconds
        and abs(step.yaw) <= STEP_TOLERANCE + MAX_TURN_RATE * seconds
    )
    if not is_plausible:
        return None
    cos, sin = math.cos(step.yaw), math.sin(step.yaw)
    return np.array([[cos, -sin, step.x], [sin, cos, step.y], [0, 0, 1]])


def _planar(pose: Pose) -> Pose:
    """Return the pose with only its x, y and yaw."""
    return Pose(pose.x, pose.y, 0, 0, 0, math.sin(pose.yaw / 2), math.cos(pose.yaw / 2))
