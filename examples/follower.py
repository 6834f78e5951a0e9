"""An example behaviour: keep one diver in view at a steady distance, and obey their commands.

The follower only says how it would like to move. `motion_guard.py` decides how it may move.
Axes follow REP 103: x is forward, z is up, and yaw turns to the left. The camera looks forward.
"""

import math
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from geometry_msgs.msg import Twist
from onboard_vision.msg import Diver, DiverArray, DiverCommand, DiverOrder, DiverStatus
from pydantic import Field
from rclpy.clock import Clock, ClockType
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header

from examples.motion_guard import GuardSettings, Motion, MotionGuard, has_direction, has_position
from onboard_common.errors import InputError
from onboard_common.messages import stamp_of
from onboard_common.nodes.parameters import Parameters
from onboard_common.nodes.runner import StopRequest, run_with_ros, spin
from onboard_common.settings import Record

RATE = 10  # velocities a second, at the least
# The direction of each order that is a move, as (forward, up).
MOVES = {DiverOrder.UP: (0, 1), DiverOrder.DOWN: (0, -1), DiverOrder.BACKWARDS: (-1, 0)}


@dataclass(frozen=True)
class FollowerTuning:
    """The constants of the follower's controller. `FollowerSettings` has what a user sets."""

    # Radians a second for each radian off the axis. More turns faster, and overshoots sooner.
    turn_gain: float = 2.0
    # Metres a second for each metre off the wanted place. More closes faster, likewise.
    speed_gain: float = 0.9
    # Metres above the centre of the diver's box to aim at, where the hands are.
    aim_height: float = 0.2
    # The speed of an ordered move, as a share of `max_speed`.
    move_speed_share: float = 0.5
    # Seconds for which a mission waits for a free way. More lets it resume later than expected.
    patience: float = 10.0
    # Seconds without frames in which dare_node could have restarted, and so reused its track ids.
    # More loses the diver less often, and risks following another.
    restart_time: float = 0.5
    # Radians that a track's direction may jump and still be the same diver. More is likewise.
    max_jump: float = 0.35


class FollowerSettings(Record):
    """The parameters of the follower's node."""

    start_following: bool = Field(
        False, description="Follow the first diver without an order, unless a stop is in force."
    )
    distance: float = Field(2.5, ge=0.5, le=20, description="Metres to which it closes.")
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
    """Return about the angle between the directions of two divers, in radians."""
    return math.hypot(first.bearing - second.bearing, first.elevation - second.elevation)


class Leader:
    """The diver to follow, for as long as their track id can be trusted to mean them."""

    def __init__(self, track_id: int, max_jump: float) -> None:
        self._max_jump = max_jump  # radians
        self.track_id = track_id
        self.diver: Diver | None = None  # in the latest frame
        self.is_lost = False  # once the id may mean somebody else, it is never trusted again
        self._has_frames = False
        self._last: Diver | None = None  # as last seen
        self._others: list[Diver] = []  # in the frame before

    def see(self, divers: Sequence[Diver], after_gap: bool) -> None:
        """Take the divers of one frame. `after_gap` says that frames were missing before it."""
        own = [each for each in divers if each.track_id == self.track_id]
        others = [each for each in divers if each.track_id != self.track_id]
        if self._has_frames and after_gap:
            # Ids begin again when dare_node restarts. Only a lone diver who stayed put is the same.
            is_alone = len(own) == 1 and not others and not self._others
            stayed = is_alone and self.diver and _angle(own[0], self.diver) < self._max_jump
            self.is_lost |= not stayed
        elif self._last and own and (step := _angle(own[0], self._last)) > self._max_jump:
            # The id has jumped. If it landed nearer to where another diver was, it may be theirs.
            self.is_lost |= any(_angle(own[0], other) < step for other in self._others)
        self.diver = own[0] if len(own) == 1 and not self.is_lost else None
        self._has_frames = True
        self._last = self.diver or self._last
        self._others = others


class Follower:
    """The behaviour without its node. Give it every input, and send what `motion` returns.

    Times are seconds on any steady clock.
    """

    def __init__(self, settings: FollowerSettings) -> None:
        guarding = GuardSettings(settings.safety_radius, settings.timeout)
        if settings.distance < settings.safety_radius + guarding.braking_room:
            raise InputError(f"distance must be {guarding.braking_room} m more than safety_radius")
        self._settings, self._tuning = settings, FollowerTuning()
        self.guard = MotionGuard(guarding)
        self.is_following = settings.start_following
        self.leader: Leader | None = None
        self._is_stop_in_force = False
        self._divers: list[Diver] = []  # in the latest frame
        self._stamp = 0  # of the latest frame
        self._moves: deque[tuple[Motion, float]] = (
            deque()
        )  # ordered moves, each with its seconds left
        self._blocked_for = 0.0  # seconds for which the guard has held this mission back
        self._asked_at: float | None = None  # when `motion` was last called

    def see(self, tracks: DiverArray, now: float) -> None:
        """Take one frame's tracks. If it should follow but has no diver, choose the tallest."""
        step = self.guard.see(tracks, now)
        self._divers, self._stamp = list(tracks.divers), stamp_of(tracks)
        if not self.leader and self.is_following and not self.guard.problem(now):
            tracked = (each for each in self._divers if each.track_id != Diver.UNKNOWN_TRACK)
            if tallest := max(tracked, key=lambda each: each.y_max - each.y_min, default=None):
                self.leader = Leader(tallest.track_id, self._tuning.max_jump)
        if self.leader:
            self.leader.see(self._divers, after_gap=abs(step) > self._tuning.restart_time)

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
        """Replace the mission by a command.

        The follower knows moves, and `here` or `follow_me` as the last order, which makes it follow
        the diver again. A command with any other order makes it hold still.
        """
        self._drop_mission()
        speed = self._settings.max_speed * self._tuning.move_speed_share
        *before, last = command.orders or [DiverOrder()]
        resumes = last.action == DiverOrder.HERE or last.name == "follow_me"
        moves = before if resumes else command.orders
        if not all(order.action in MOVES and len(order.numbers) == 1 for order in moves):
            return
        for order in moves:
            forward, up = MOVES[order.action]
            self._moves.append((Motion(forward * speed, up * speed), order.numbers[0] / speed))
        self.is_following = resumes
        if resumes:
            self._follow_sender(command)

    def motion(self, now: float) -> Motion:
        """Return the velocity to send now."""
        seconds = 0.0 if self._asked_at is None else now - self._asked_at
        self._asked_at = now
        has_waited = self._blocked_for > self._tuning.patience
        if self._moves and (has_waited or self.guard.problem(now)):
            self._drop_mission()  # nobody would expect the rest of it later
        allowed = self.guard.limit(self._moves[0][0] if self._moves else self._following(), now)
        if self._moves:
            self._count_move(any(allowed), seconds)
        return allowed

    def _follow_sender(self, command: DiverCommand) -> None:
        """Follow whoever gave the command. If it names nobody, keep the leader if in view."""
        if command.diver_id:
            self.leader = Leader(command.diver_id, self._tuning.max_jump)
            if 0 < stamp_of(command) <= self._stamp:  # the frames so far have the command's ids
                self.leader.see(self._divers, after_gap=False)
        elif self.leader and not self.leader.diver:
            self.leader = None

    def _drop_mission(self) -> None:
        self._moves.clear()
        self.is_following, self._blocked_for = False, 0.0

    def _count_move(self, is_moving: bool, seconds: float) -> None:
        """Count the last `seconds` toward the present move, or as time spent waiting."""
        move, left = self._moves[0]
        if not is_moving:
            self._blocked_for += seconds
        elif left > seconds:
            self._moves[0] = move, left - seconds
        else:
            self._moves.popleft()

    def _following(self) -> Motion:
        """Return the velocity that would keep the leader in view and in range."""
        settings, tuning = self._settings, self._tuning
        diver = self.leader.diver if self.leader else None
        if not (self.is_following and diver and has_direction(diver)):
            return Motion()
        distance = diver.range if has_position(diver) else settings.distance
        # It holds its place while a diver comes nearer, so that they can sign.
        forward = max(distance - settings.distance, 0) * math.cos(diver.bearing)
        nearest = min((each.range for each in self._divers if has_position(each)), default=math.inf)
        if nearest < settings.safety_radius:
            forward = nearest - settings.safety_radius
        up = distance * math.sin(diver.elevation) + tuning.aim_height
        return Motion(
            _limited(tuning.speed_gain * forward, settings.max_speed),
            _limited(tuning.speed_gain * up, settings.max_speed),
            _limited(tuning.turn_gain * diver.bearing, settings.max_turn),
        )


class FollowerNode(Node):  # type: ignore[misc]
    """Connects a `Follower` to its topics."""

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
        # An autopilot wants a steady stream of velocities, also while the camera is silent.
        self.create_timer(1 / RATE, self._on_tick, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def run(self, stop: StopRequest) -> None:
        """Spin until asked to stop. If a callback raises, still send a last velocity of zero."""
        try:
            spin(self, stop)
        except BaseException:
            self.destroy_node()
            raise

    def destroy_node(self) -> None:
        """Send a velocity of zero before exiting, because an autopilot keeps the last one."""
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
        """Publish a velocity, and log any new reason for holding still."""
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
