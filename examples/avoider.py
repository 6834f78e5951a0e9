"""An example behaviour: walk ahead, steer around robots, and stop when the boxes go stale."""

import math
import time
from collections.abc import Sequence

from geometry_msgs.msg import Twist
from onboard_vision.msg import RobotBox, RobotBoxArray
from pydantic import Field
from rclpy.clock import Clock, ClockType
from rclpy.duration import Duration
from rclpy.node import Node

from onboard_common.models.folder import Record
from onboard_common.nodes.parameters import Parameters
from onboard_common.nodes.runner import run_with_ros, spin

WATCH_SECONDS = 0.1


class AvoiderSettings(Record):
    speed: float = Field(0.15, ge=0, le=5, description="Metres a second with nothing in the way.")
    turn_rate: float = Field(0.6, ge=0, le=5, description="Most radians a second.")
    stale_time: float = Field(
        0.5, ge=0.05, le=60, description="Seconds without a message after which it stops."
    )
    image_width: int = Field(640, ge=1, le=16384, description="The camera's, in pixels.")
    field_of_view: float = Field(
        0.98, ge=0.1, le=3, description="Radians across the image, for boxes with no bearing."
    )
    blocking_width: float = Field(
        0.3, ge=0.01, le=1, description="A robot this share of the image wide blocks the way."
    )


def bearing_of(robot: RobotBox, settings: AvoiderSettings) -> float:
    """Radians, positive to the left."""
    if robot.bearing_known:
        return float(robot.bearing)
    offset = 1 - (robot.x_min + robot.x_max) / settings.image_width
    return math.atan(offset * math.tan(settings.field_of_view / 2))


def steer(robots: Sequence[RobotBox], settings: AvoiderSettings) -> Twist:
    """Slow down for the robot that is most in the way, and turn from it."""
    worst_threat = worst_bearing = 0.0
    for robot in robots:
        bearing = bearing_of(robot, settings)
        # Width, since the top and the feet of a near robot are out of the picture.
        nearness = (robot.x_max - robot.x_min) / settings.image_width / settings.blocking_width
        if not math.isfinite(bearing + nearness):
            return Twist()
        threat = min(nearness * max(1 - abs(bearing) / (settings.field_of_view / 2), 0), 1.0)
        if threat > worst_threat:
            worst_threat, worst_bearing = threat, bearing
    twist = Twist()
    twist.linear.x = settings.speed * (1 - worst_threat)
    twist.angular.z = settings.turn_rate * worst_threat * (-1 if worst_bearing > 0 else 1)
    return twist


class Avoider(Node):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("avoider")
        self._declared = Parameters(self, AvoiderSettings())
        self._heard_at = -math.inf
        self._velocities = self.create_publisher(Twist, "cmd_vel", 10)
        self.create_subscription(RobotBoxArray, "robot_boxes", self._on_boxes, 1)
        # A dead camera sends no stamps, and simulated time may stop with it.
        self.create_timer(WATCH_SECONDS, self._watch, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def _on_boxes(self, boxes: RobotBoxArray) -> None:
        self._heard_at = time.monotonic()
        self._velocities.publish(steer(boxes.robots, self._declared.values))

    def _watch(self) -> None:
        if time.monotonic() - self._heard_at > self._declared.values.stale_time:
            self._velocities.publish(Twist())

    def destroy_node(self) -> None:
        """A base keeps its last velocity, so the last one is zero."""
        self._velocities.publish(Twist())
        self._velocities.wait_for_all_acked(Duration(seconds=1))
        super().destroy_node()


def main() -> None:
    run_with_ros(lambda stop: spin(Avoider(), stop))


if __name__ == "__main__":
    main()
