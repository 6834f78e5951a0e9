"""An example behaviour: walk ahead, steer around robots, and stop when its input goes stale.

It steers by `robots`. A robot that publishes no camera pose has only `robot_boxes`, and uses those.
"""

import math
import time
from collections.abc import Sequence

from geometry_msgs.msg import Twist
from onboard_vision.msg import RobotBox, RobotBoxArray, RobotTrackArray
from pydantic import Field
from rclpy.clock import Clock, ClockType
from rclpy.duration import Duration
from rclpy.node import Node

from onboard_common.nodes.parameters import Parameters
from onboard_common.nodes.runner import run_with_ros, spin
from onboard_common.settings import Record

WATCH_SECONDS = 0.1
FORESIGHT_SECONDS = (0.0, 1.0, 2.0)


class AvoiderSettings(Record):
    speed: float = Field(0.15, ge=0, le=5, description="Metres a second with nothing in the way.")
    turn_rate: float = Field(0.6, ge=0, le=5, description="Most radians a second.")
    stale_time: float = Field(
        0.5, ge=0.05, le=60, description="Seconds without a message after which it stops."
    )
    stop_distance: float = Field(
        0.5, ge=0.1, le=10, description="Metres ahead at which a robot blocks the way."
    )
    clearance: float = Field(
        0.6, ge=0.1, le=10, description="Metres to either side within which a robot is in the way."
    )
    image_width: int = Field(640, ge=1, le=16384, description="The camera's, in pixels.")
    field_of_view: float = Field(
        0.98, ge=0.1, le=3, description="Radians across the image, for boxes with no bearing."
    )
    blocking_width: float = Field(
        0.3, ge=0.01, le=1, description="A robot this share of the image wide blocks the way."
    )


def avoid(threats: list[tuple[float, float]], settings: AvoiderSettings) -> Twist:
    """Slow down for the worst threat and turn from it. Each is a size, and how far left it is."""
    twist = Twist()
    if all(math.isfinite(threat + left) for threat, left in threats):
        threat, left = max(threats, default=(0.0, 0.0))
        threat = min(threat, 1.0)
        twist.linear.x = settings.speed * (1 - threat)
        twist.angular.z = settings.turn_rate * threat * (-1 if left > 0 else 1)
    return twist


def steer_on_field(tracks: RobotTrackArray, settings: AvoiderSettings) -> Twist:
    """A robot is a threat where it is, and where it is about to be, wherever the head looks."""
    threats = []
    for robot in tracks.robots:
        velocity = (robot.velocity_x, robot.velocity_y) if robot.velocity_known else (0, 0)
        for seconds in FORESIGHT_SECONDS:
            ahead = robot.position.x + velocity[0] * seconds
            left = robot.position.y + velocity[1] * seconds
            if not ahead <= 0:  # true for NaN, which stops the walk
                nearness = min(settings.stop_distance / ahead, 2) ** 2
                threats.append((nearness * max(1 - (left / settings.clearance) ** 2, 0), left))
    return avoid(threats, settings)


def bearing_of(robot: RobotBox, settings: AvoiderSettings) -> float:
    """Radians, positive to the left."""
    if robot.bearing_known:
        return float(robot.bearing)
    offset = 1 - (robot.x_min + robot.x_max) / settings.image_width
    return math.atan(offset * math.tan(settings.field_of_view / 2))


def steer(robots: Sequence[RobotBox], settings: AvoiderSettings) -> Twist:
    """From one camera's boxes, taking the head to look straight ahead."""
    threats = []
    for robot in robots:
        bearing = bearing_of(robot, settings)
        # Width, since the top and the feet of a near robot are out of the picture.
        nearness = (robot.x_max - robot.x_min) / settings.image_width / settings.blocking_width
        threats.append(
            (nearness * max(1 - abs(bearing) / (settings.field_of_view / 2), 0), bearing)
        )
    return avoid(threats, settings)


class Avoider(Node):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("avoider")
        self._declared = Parameters(self, AvoiderSettings())
        self._heard_at = self._tracks_heard_at = -math.inf
        self._velocities = self.create_publisher(Twist, "cmd_vel", 10)
        self.create_subscription(RobotTrackArray, "robots", self._on_tracks, 1)
        self.create_subscription(RobotBoxArray, "robot_boxes", self._on_boxes, 1)
        # A dead camera sends no stamps, and simulated time may stop with it.
        self.create_timer(WATCH_SECONDS, self._watch, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def _on_tracks(self, tracks: RobotTrackArray) -> None:
        self._heard_at = self._tracks_heard_at = time.monotonic()
        self._velocities.publish(steer_on_field(tracks, self._declared.values))

    def _on_boxes(self, boxes: RobotBoxArray) -> None:
        if time.monotonic() - self._tracks_heard_at > self._declared.values.stale_time:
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
