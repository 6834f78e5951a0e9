"""Convert the tracked ball to messages of `geometry_msgs`, for behaviours that read those.

These messages have no flag for "unknown". So what is unknown is zero, with a very large variance.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped, TwistWithCovarianceStamped

from nao_detector_ros.field.ball.tracker import TrackedBall
from onboard_common.arrays import Array

UNKNOWN_VARIANCE = 1000.0  # the same as Bit-Bots' ball filter publishes before it has seen a ball


def to_ball_pose(header: Any, ball: TrackedBall | None) -> Any:
    """Return the point on the ground under the ball as a PoseWithCovarianceStamped."""
    message = PoseWithCovarianceStamped(header=header)
    if ball:
        message.pose.pose.position.x = ball.position.x
        message.pose.pose.position.y = ball.position.y
    message.pose.covariance = _covariance_6x6(ball.position.covariance if ball else None)
    return message


def to_ball_twist(header: Any, ball: TrackedBall | None) -> Any:
    """Return the ball's velocity as a TwistWithCovarianceStamped."""
    message, covariance = TwistWithCovarianceStamped(header=header), None
    if ball and ball.velocity:
        message.twist.twist.linear.x, message.twist.twist.linear.y = ball.velocity
        covariance = ball.velocity_covariance
    message.twist.covariance = _covariance_6x6(covariance)
    return message


def _covariance_6x6(planar: Sequence[float] | None) -> Array:
    """Return, flattened, a covariance with this one of x and y. The other four axes are unknown."""
    covariance = UNKNOWN_VARIANCE * np.eye(6)
    if planar:
        covariance[:2, :2] = np.reshape(planar, (2, 2))
    return covariance.ravel()
