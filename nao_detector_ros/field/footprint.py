"""Compute a humanoid's ground frame (`base_footprint` of REP 120) from its two soles alone."""

from onboard_common.geometry.pose import Pose


def footprint(left: Pose, right: Pose) -> Pose:
    """Return the ground frame's pose in the base frame, given both soles' poses in that frame.

    The lower sole is taken to lie flat on the ground. The origin is on that plane, midway between
    the feet, and x points the way that the base faces.
    """
    up = left.interpolate(right, 0.5).rotate(0, 0, 1)
    left_above_right = sum(u * (a - b) for u, a, b in zip(up, left[:3], right[:3], strict=True))
    support, swinging = (left, right) if left_above_right <= 0 else (right, left)
    base_in_support = support.inverse()
    x, y, _ = base_in_support.apply(*swinging[:3])
    return support @ Pose.from_angles((x / 2, y / 2, 0), yaw=base_in_support.yaw)
