"""An example behaviour: keep one diver in view at a steady distance, and obey their commands.

It only says how it would like to move. `motion_guard.py` decides how it may.
Axes follow REP 103: x is forward, z is up, and yaw turns to the left. The camera looks forward.
"""

import math
import time
from collections import deque
from collections.abc import Sequence

from geometry_msgs.msg import Twist
from onboard_vision.msg import Diver, DiverArray, DiverCommand, DiverOrder, DiverStatus
from pydantic import Field
from rclpy.clock import Clock, ClockType
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header

from examples.motion_guard import BRAKING_ROOM, Motion, MotionGuard, has_direction, has_position
from onboard_common.errors import InputError
from onboard_common.messages import stamp_of
from onboard_common.nodes.parameters import Parameters
from onboard_common.nodes.runner import StopRequest, run_with_ros, spin
from onboard_common.settings import Record

RATE = 10  # velocities a second, at the least
TURN_GAIN = 2.0  # radians a second for each radian off the axis
SPEED_GAIN = 0.9  # metres a second for each metre off the wanted place
HEADROOM = 0.2  # metres above the box's centre to aim at, where the hands are
PATIENCE = 10.0  # seconds for which a mission waits for a free way
RESTART_TIME = 0.5  # seconds without frames in which dare_node could have begun its ids again
MAX_DRIFT = 0.35  # radians; a track whose direction jumps further may be another diver
MOVES = {DiverOrder.UP: (0, 1), DiverOrder.DOWN: (0, -1), DiverOrder.BACKWARDS: (-1, 0)}


class FollowerSettings(Record):
    start_following: bool = Field(
        False, description="Follow the first diver without an order, unless a stop is in force."
    )
    distance: float = Field(2.5, ge=0.5, le=20, description="It closes to so many metres.")
    safety_radius: float = Field(
        1.0, ge=0, le=20, description="It backs away from any diver who is this near, in metres."
    )
    max_speed: float = Field(0.6, ge=0.01, le=5, description="Metres a second.")
    max_turn: float = Field(0.8, ge=0.01, le=5, description="Radians a second.")
    timeout: float = Field(
        0.5,
        ge=0.05,
        le=10,
        description="Seconds without tracks or a heartbeat after which it holds still.",
    )


def _limited(value: float, most: float) -> float:
    return min(max(value, -most), most)


def _angle(first: Diver, second: Diver) -> float:
    return math.hypot(first.bearing - second.bearing, first.elevation - second.elevation)


class Leader:
    """The diver to follow, for as long as their track id can be trusted to mean them."""

    def __init__(self, track_id: int) -> None:
        self.track_id = track_id
        self.diver: Diver | None = None  # in the latest frame
        self.is_lost = False
        self._has_frames = False
        self._last: Diver | None = None  # as last seen
        self._others: list[Diver] = []  # in the frame before

    def see(self, divers: Sequence[Diver], after_gap: bool) -> None:
        own = [each for each in divers if each.track_id == self.track_id]
        others = [each for each in divers if each.track_id != self.track_id]
        if self._has_frames and after_gap:
            # Ids begin again when dare_node restarts. Only a lone diver who stayed put is the same.
            is_alone = len(own) == 1 and not others and not self._others
            self.is_lost |= not (is_alone and self.diver and _angle(own[0], self.diver) < MAX_DRIFT)
        elif self._last and own and (step := _angle(own[0], self._last)) > MAX_DRIFT:
            self.is_lost |= any(_angle(own[0], other) < step for other in self._others)
        self.diver = own[0] if len(own) == 1 and not self.is_lost else None
        self._has_frames, self._last, self._others = True, self.diver or self._last, others


class Follower:
    """Times are seconds on any steady clock."""

    def __init__(self, settings: FollowerSettings) -> None:
        if settings.distance < settings.safety_radius + BRAKING_ROOM:
            raise InputError(f"distance must be {BRAKING_ROOM} m more than safety_radius")
        self._settings = settings
        self.guard = MotionGuard(settings.safety_radius, settings.timeout)
        self.is_following = settings.start_following
        self.leader: Leader | None = None
        self._is_stop_in_force = False
        self._divers: list[Diver] = []  # in the latest frame
        self._stamp = 0
        self._moves: deque[tuple[Motion, float]] = deque()  # each with its seconds
        self._blocked_for = 0.0
        self._asked_at: float | None = None

    def see(self, tracks: DiverArray, now: float) -> None:
        step = self.guard.see(tracks, now)
        self._divers, self._stamp = list(tracks.divers), stamp_of(tracks)
        if not self.leader and self.is_following and not self.guard.problem(now):
            tracked = (each for each in self._divers if each.track_id != Diver.UNKNOWN_TRACK)
            if tallest := max(tracked, key=lambda each: each.y_max - each.y_min, default=None):
                self.leader = Leader(tallest.track_id)
        if self.leader:
            self.leader.see(self._divers, after_gap=abs(step) > RESTART_TIME)

    def hear_status(self, status: DiverStatus | None) -> None:
        """Take the latest diver/status, or None if nobody publishes it any more."""
        self.guard.hear_status(status)
        if status:
            # Only a new stop counts, since a command comes just before the status that lifts one.
            is_new_stop = status.stop_in_force and not self._is_stop_in_force
            self._is_stop_in_force = status.stop_in_force
            if is_new_stop or status.state == DiverStatus.STATE_STOPPED:
                self._drop_mission()

    def obey(self, command: DiverCommand) -> None:
        """Moves are made and then held. Any order that is not known here means: hold still."""
        self._drop_mission()
        speed = self._settings.max_speed / 2
        *before, last = command.orders or [DiverOrder()]
        resumes = last.action == DiverOrder.HERE or last.name == "follow_me"
        moves = before if resumes else command.orders
        if not all(order.action in MOVES and len(order.numbers) == 1 for order in moves):
            return
        for order in moves:
            forward, up = MOVES[order.action]
            self._moves.append((Motion(forward * speed, up * speed), order.numbers[0] / speed))
        self.is_following = resumes
        if resumes and command.diver_id:
            self.leader = Leader(command.diver_id)
            if 0 < stamp_of(command) <= self._stamp:  # its id is that of the frames so far
                self.leader.see(self._divers, after_gap=False)
        elif resumes and self.leader and not self.leader.diver:
            self.leader = None

    def motion(self, now: float) -> Motion:
        """Return the velocity to send now."""
        seconds = 0.0 if self._asked_at is None else now - self._asked_at
        self._asked_at = now
        if self._moves and (self.guard.problem(now) or self._blocked_for > PATIENCE):
            self._drop_mission()  # nobody would expect the rest of it later
        allowed = self.guard.limit(self._moves[0][0] if self._moves else self._following(), now)
        if self._moves:
            self._count_move(any(allowed), seconds)
        return allowed

    def _drop_mission(self) -> None:
        self._moves.clear()
        self.is_following, self._blocked_for = False, 0.0

    def _count_move(self, is_moving: bool, seconds: float) -> None:
        move, left = self._moves[0]
        if not is_moving:
            self._blocked_for += seconds
        elif left > seconds:
            self._moves[0] = move, left - seconds
        else:
            self._moves.popleft()

    def _following(self) -> Motion:
        """Return the velocity that would keep the leader in view and in range."""
        settings, diver = self._settings, self.leader.diver if self.leader else None
        if not (self.is_following and diver and has_direction(diver)):
            return Motion()
        distance = diver.range if has_position(diver) else settings.distance
        # It holds its place while a diver comes nearer, so that they can sign.
        forward = max(distance - settings.distance, 0) * math.cos(diver.bearing)
        nearest = min((each.range for each in self._divers if has_position(each)), default=math.inf)
        if nearest < settings.safety_radius:
            forward = nearest - settings.safety_radius
        up = distance * math.sin(diver.elevation) + HEADROOM
        return Motion(
            _limited(SPEED_GAIN * forward, settings.max_speed),
            _limited(SPEED_GAIN * up, settings.max_speed),
            _limited(TURN_GAIN * diver.bearing, settings.max_turn),
        )


class FollowerNode(Node):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("follower")
        declared = Parameters(self, FollowerSettings())
        declared.locked = frozenset(FollowerSettings.model_fields)
        self._follower = Follower(declared.values)
        self._status: DiverStatus | None = None
        self._problem: str | None = None
        self._output = self.create_publisher(Twist, "cmd_vel", 10)
        latched = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._statuses = self.create_subscription(
            DiverStatus, "diver/status", self._on_status, latched
        )
        self.create_subscription(Header, "diver/heartbeat", self._on_heartbeat, 1)
        self.create_subscription(DiverArray, "diver/tracks", self._on_tracks, 1)
        self.create_subscription(DiverCommand, "diver/command", self._on_command, 10)
        # An autopilot wants a steady stream, and a dead camera sends nothing to answer.
        self.create_timer(1 / RATE, self._on_tick, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def run(self, stop: StopRequest) -> None:
        try:
            spin(self, stop)
        except BaseException:
            self.destroy_node()
            raise

    def destroy_node(self) -> None:
        """An autopilot keeps its last velocity, so the last one is zero."""
        self._output.publish(Twist())
        self._output.wait_for_all_acked(Duration(seconds=1))
        super().destroy_node()

    def _on_status(self, status: DiverStatus) -> None:
        self._status = status
        self._follower.hear_status(status)
        self._publish()

    def _on_heartbeat(self, _: Header) -> None:
        self._follower.guard.hear_heartbeat(time.monotonic())

    def _on_tracks(self, tracks: DiverArray) -> None:
        self._follower.see(tracks, time.monotonic())
        self._publish()

    def _on_command(self, command: DiverCommand) -> None:
        self._follower.obey(command)
        self._publish()

    def _on_tick(self) -> None:
        is_published = self.count_publishers(self._statuses.topic_name)
        self._follower.guard.hear_status(self._status if is_published else None)
        self._publish()
        before, self._problem = self._problem, self._follower.guard.problem(time.monotonic())
        if self._problem and self._problem != before:
            self.get_logger().warning(f"holding still: {self._problem}")

    def _publish(self) -> None:
        twist, motion = Twist(), self._follower.motion(time.monotonic())
        twist.linear.x, twist.linear.z, twist.angular.z = map(float, motion)
        self._output.publish(twist)


def main() -> None:
    run_with_ros(lambda stop: FollowerNode().run(stop))


if __name__ == "__main__":
    main()
