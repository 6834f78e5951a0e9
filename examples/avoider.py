"""An example behaviour: walk ahead, steer around robots, and stop when its input goes stale.

It steers by the ground positions on `robots`. A NAO that publishes no camera pose has no such
positions, and steers by the image boxes on `robot_boxes` instead.
"""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

from geometry_msgs.msg import Twist
from onboard_vision.msg import RobotBox, RobotBoxArray, RobotTrackArray
from pydantic import Field
from rclpy.clock import Clock, ClockType
from rclpy.duration import Duration
from rclpy.node import Node

from onboard_common.nodes.parameters import Parameters
from onboard_common.nodes.runner import run_with_ros, spin
from onboard_common.settings import Record

WATCH_SECONDS = 0.1  # between two checks for stale input
FORESIGHT_SECONDS = (0.0, 1.0, 2.0)  # the times ahead at which a moving robot is considered
MAX_NEARNESS = 2  # a robot nearer than `stop_distance` over this is no greater threat


class AvoiderSettings(Record):
    """The parameters of the avoider's node."""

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


class Threat(NamedTuple):
    """How much one robot is in the way."""

    level: float  # 0 is harmless, and from 1 on the robot blocks the way
    left: float  # positive if the robot is to the left, in any unit


def avoid(threats: Sequence[Threat], settings: AvoiderSettings) -> Twist:
    """Slow down for the worst threat, and turn away from it. Stand still if any is not a number."""
    twist = Twist()
    if all(math.isfinite(level + left) for level, left in threats):
        level, left = max(threats, default=Threat(0.0, 0.0))
        level = min(level, 1.0)
        twist.linear.x = settings.speed * (1 - level)
        twist.angular.z = settings.turn_rate * level * (-1 if left > 0 else 1)
    return twist


def steer_on_field(tracks: RobotTrackArray, settings: AvoiderSettings) -> Twist:
    """Steer by ground positions. A robot is a threat where it is, and where it is about to be."""
    threats = []
    for robot in tracks.robots:
        velocity = (robot.velocity_x, robot.velocity_y) if robot.velocity_known else (0, 0)
        for seconds in FORESIGHT_SECONDS:
            ahead = robot.position.x + velocity[0] * seconds
            left = robot.position.y + velocity[1] * seconds
            if not ahead <= 0:  # true for NaN, which stops the walk
                nearness = min(settings.stop_distance / ahead, MAX_NEARNESS) ** 2
                in_lane = max(1 - (left / settings.clearance) ** 2, 0)
                threats.append(Threat(nearness * in_lane, left))
    return avoid(threats, settings)


def bearing_of(robot: RobotBox, settings: AvoiderSettings) -> float:
    """Return the direction of a robot's box in radians, positive to the left."""
    if robot.bearing_known:
        return float(robot.bearing)
    offset = 1 - (robot.x_min + robot.x_max) / settings.image_width
    return math.atan(offset * math.tan(settings.field_of_view / 2))


def steer(robots: Sequence[RobotBox], settings: AvoiderSettings) -> Twist:
    """Steer by one camera's boxes, assuming that the NAO looks straight ahead."""
    threats = []
    for robot in robots:
        bearing = bearing_of(robot, settings)
        # The width shows the distance, because a near robot's top and feet are out of the picture.
        nearness = (robot.x_max - robot.x_min) / settings.image_width / settings.blocking_width
        in_lane = max(1 - abs(bearing) / (settings.field_of_view / 2), 0)
        threats.append(Threat(nearness * in_lane, bearing))
    return avoid(threats, settings)


class Avoider(Node):  # type: ignore[misc]
    """Publishes a velocity for each input, and zero while the input is stale."""

    def __init__(self) -> None:
        super().__init__("avoider")
        self._declared = Parameters(self, AvoiderSettings())
        self._heard_at = -math.inf  # when the last input that was used arrived
        self._tracks_heard_at = -math.inf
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
        """Send a velocity of zero before exiting, because a robot keeps the last one."""
        self._velocities.publish(Twist())
        self._velocities.wait_for_all_acked(Duration(seconds=1))
        super().destroy_node()


def main() -> None:
    run_with_ros(lambda stop: spin(Avoider(), stop))


if __name__ == "__main__":
    main()
