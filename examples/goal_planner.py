"""An example planner: each DiverCommand becomes a path of goal poses.

Axes follow REP 103: z is up, the surface is z = 0, and yaw turns from x towards y. Odometry
in a frame whose name has the word `ned` is converted, and its goals are converted back.
"""

import math
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry, Path
from onboard_vision.msg import DiverCommand, DiverOrder
from pydantic import Field
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import Header

from onboard_common.errors import InputError
from onboard_common.nodes.parameters import Parameters
from onboard_common.nodes.runner import run_with_ros, spin
from onboard_common.settings import Record

MAX_LANES = 1000  # of one mosaic
MAX_HEIGHT = 1.0  # metres above the surface that waves explain; any more means that z points down


class PlannerSettings(Record):
    """The parameters of the planner's node."""

    min_depth: float = Field(0.5, ge=0, le=1000, description="No goal is shallower, in metres.")
    max_depth: float = Field(20.0, ge=0, le=1000, description="No goal is deeper, in metres.")
    start_depth: float = Field(5.0, ge=0, le=1000, description="The depth without odometry.")
    seabed_depth: float = Field(
        20.0, ge=0, le=11000, description="The depth from which a photo's altitude is measured."
    )
    lane_spacing: float = Field(
        1.0, ge=0.1, le=100, description="Most metres between the lanes of a mosaic."
    )
    odometry_timeout: float = Field(
        2.0, ge=0.05, le=3600, description="Seconds after which the odometry is too old to use."
    )


@dataclass(frozen=True)
class Goal:
    """A level pose in the odometry's frame: metres with z up, and a heading in radians."""

    x: float
    y: float
    z: float
    yaw: float

    def moved(self, forward: float, left: float = 0.0, turn: float = 0.0) -> "Goal":
        """Return the goal after a move in its own frame, at the same depth."""
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        x, y = self.x + forward * cos - left * sin, self.y + forward * sin + left * cos
        return Goal(x, y, self.z, self.yaw + turn)

    def flipped(self) -> "Goal":
        """Convert the goal to a north-east-down frame, or back from one."""
        return Goal(self.x, -self.y, -self.z, -self.yaw)

    def __str__(self) -> str:
        return f"x {self.x:.1f}, y {self.y:.1f}, z {self.z:.1f}"


def lawnmower(corner: Goal, length: float, width: float, spacing: float) -> list[Goal]:
    """Return the ends of lanes that cover a rectangle ahead and to the left of `corner`."""
    steps = max(math.ceil(width / spacing), 1)
    if steps >= MAX_LANES:
        raise ValueError(f"a mosaic has at most {MAX_LANES} lanes")
    goals = []
    for lane in range(steps + 1):
        ends, turn = ((length, 0.0), math.pi) if lane % 2 else ((0.0, length), 0.0)
        goals += [corner.moved(forward, width * lane / steps, turn) for forward in ends]
    return goals


def goals_of(order: DiverOrder, at: Goal, diver: Goal, settings: PlannerSettings) -> list[Goal]:
    """Return the goals of one order that begins at `at`. `diver` is where the diver signed."""
    match order.action, list(order.numbers):
        case DiverOrder.UP, [metres]:
            return [replace(at, z=at.z + metres)]
        case DiverOrder.DOWN, [metres]:
            return [replace(at, z=at.z - metres)]
        case DiverOrder.BACKWARDS, [metres]:
            return [at.moved(-metres)]
        case DiverOrder.MOSAIC, [length, width]:
            return lawnmower(at, length, width, settings.lane_spacing)
        case DiverOrder.PHOTO, [altitude]:
            return [replace(at, z=altitude - settings.seabed_depth)]
        case DiverOrder.PHOTO, []:
            return [diver if order.here else at]
        case DiverOrder.CARRY, []:
            return [at]
        case DiverOrder.BOAT, []:
            return [Goal(0.0, 0.0, 0.0, at.yaw)]
        case DiverOrder.HERE, []:
            return [diver]
    raise ValueError(
        f"{order.name or order.action} with {len(order.numbers)} numbers is no order here"
    )


def plan(orders: Sequence[DiverOrder], start: Goal, settings: PlannerSettings) -> list[Goal]:
    """Return the goals of a whole mission.

    Raise ValueError if any order cannot be planned, because half a mission is a wrong mission.
    """
    if not orders:
        raise ValueError("it has no orders")
    if start.z > MAX_HEIGHT:
        raise ValueError(
            f"the odometry is {start.z:.1f} m above the surface: if its z points down, "
            "end its frame's name with _ned"
        )
    path: list[Goal] = []
    for order in orders:
        at = path[-1] if path else start
        goals = goals_of(order, at, start, settings)
        path += [_within_depths(goal, at, settings) for goal in goals]
    return path


def _within_depths(goal: Goal, at: Goal, settings: PlannerSettings) -> Goal:
    """Shorten a move from `at` that passes a depth bound. Never reverse it or lengthen it."""
    if goal.z < at.z < -settings.max_depth:
        raise ValueError(f"at {-at.z:.1f} m, the vehicle is already deeper than max_depth")
    shallowest, deepest = min(settings.min_depth, -at.z), max(settings.max_depth, -at.z)
    return replace(goal, z=-min(max(-goal.z, shallowest), deepest))


def _is_ned(frame: str) -> bool:
    """Return whether the frame's name has the word `ned`, as `world_ned` does."""
    return "ned" in re.split(r"[^a-z]+", frame.lower())


def _as_pose(goal: Goal, header: Header) -> PoseStamped:
    """Return the goal as a message, in the convention of the header's frame."""
    if _is_ned(header.frame_id):
        goal = goal.flipped()
    stamped = PoseStamped(header=header)
    position, orientation = stamped.pose.position, stamped.pose.orientation
    position.x, position.y, position.z = goal.x, goal.y, goal.z
    orientation.z, orientation.w = math.sin(goal.yaw / 2), math.cos(goal.yaw / 2)
    return stamped


class GoalPlanner(Node):  # type: ignore[misc]
    """Plans each command from the vehicle's latest pose, and publishes the goals."""

    def __init__(self) -> None:
        super().__init__("goal_planner")
        declared = Parameters(self, PlannerSettings())
        declared.locked = frozenset(PlannerSettings.model_fields)
        self._settings = declared.values
        if self._settings.min_depth > self._settings.max_depth:
            raise InputError("min_depth is deeper than max_depth")
        self._pose = Goal(0.0, 0.0, -self._settings.start_depth, 0.0)  # where a mission starts
        self._frame = "odom"
        self._measured: Goal | None = None  # the latest odometry
        self._measured_at = 0.0  # seconds on the steady clock
        self._paths = self.create_publisher(Path, "goal_path", 10)
        self._goals = self.create_publisher(PoseStamped, "goal_pose", 10)
        self.create_subscription(Odometry, "odom", self._on_odometry, qos_profile_sensor_data)
        # Volatile, so a restarted planner does not repeat a mission.
        self.create_subscription(DiverCommand, "diver/command", self._on_command, 10)

    def _on_odometry(self, odometry: Odometry) -> None:
        at, q = odometry.pose.pose.position, odometry.pose.pose.orientation
        yaw = math.atan2(2 * (q.w * q.z + q.x * q.y), 1 - 2 * (q.y**2 + q.z**2))
        if math.isfinite(at.x + at.y + at.z + yaw):  # NaN would slip through the depth bounds
            pose, self._frame = Goal(at.x, at.y, at.z, yaw), odometry.header.frame_id
            self._pose = self._measured = pose.flipped() if _is_ned(self._frame) else pose
            self._measured_at = time.monotonic()

    @property
    def _is_lost(self) -> bool:
        """Whether there was odometry, but none lately: the vehicle may be anywhere by now."""
        age = time.monotonic() - self._measured_at
        return self._measured is not None and age > self._settings.odometry_timeout

    def _on_command(self, command: DiverCommand) -> None:
        if any(order.action == DiverOrder.STOP for order in command.orders):
            self._stop(command)
            return
        if self._is_lost:
            self.get_logger().error(f"dropped command {command.id}: the odometry has stopped")
            return
        try:
            goals = plan(command.orders, self._pose, self._settings)
        except ValueError as error:
            self.get_logger().error(f"dropped command {command.id}: {error}")
            return
        self._publish(goals, Header(stamp=command.header.stamp, frame_id=self._frame))
        self._pose = goals[-1]  # until odometry says otherwise
        self.get_logger().info(f"command {command.id}: {len(goals)} goals, ending at {goals[-1]}")

    def _stop(self, command: DiverCommand) -> None:
        """Hold the vehicle where it is, even outside the depth bounds, since a stop is no move."""
        here, frame = Goal(0.0, 0.0, 0.0, 0.0), "base_link"
        if self._measured and not self._is_lost:
            here, frame = self._measured, self._frame
        self._publish([here], Header(stamp=command.header.stamp, frame_id=frame))
        self._pose = self._measured or self._pose
        self.get_logger().info(f"command {command.id}: stop")

    def _publish(self, goals: list[Goal], header: Header) -> None:
        poses = [_as_pose(goal, header) for goal in goals]
        self._paths.publish(Path(header=header, poses=poses))
        self._goals.publish(poses[-1])


def main() -> None:
    run_with_ros(lambda stop: spin(GoalPlanner(), stop))


if __name__ == "__main__":
    main()
