"""An example behaviour: keep one diver in view at a steady distance, and obey their commands.

Axes follow REP 103: x is forward, z is up, and yaw turns to the left. The camera looks forward.
"""

import math
import time
from collections import deque
from typing import NamedTuple

from geometry_msgs.msg import Twist
from onboard_vision.msg import Diver, DiverArray, DiverCommand, DiverOrder
from pydantic import Field
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from onboard_common.errors import InputError
from onboard_common.models.folder import Record
from onboard_common.nodes.parameters import Parameters
from onboard_common.nodes.runner import run_with_ros, spin

RATE = 10
TURN_GAIN, SPEED_GAIN = 2.0, 0.9  # a second
HEADROOM = 0.2  # metres above the box's centre to aim at, where the hands are
BRAKING_ROOM = 0.3  # metres
ESTIMATE_SHARE = 0.75  # a range from the head's size may be a third too long
NEIGHBOUR_LIFE = 4.0  # seconds for which a diver who left the view is taken to be as near
PATIENCE = 10.0  # seconds for which a command waits for a diver to clear the safety radius
TRACK_LIFE, HIDDEN_LIFE = 3.0, 12.0  # seconds for which dare_node keeps a lost or hidden diver's id
MOVES = {DiverOrder.UP: (0, 1), DiverOrder.DOWN: (0, -1), DiverOrder.BACKWARDS: (-1, 0)}


class FollowerSettings(Record):
    distance: float = Field(2.5, ge=0.5, le=20, description="Metres to keep from the diver.")
    safety_radius: float = Field(
        1.0, ge=0, le=20, description="It backs away from any diver who is this near, in metres."
    )
    max_speed: float = Field(0.6, ge=0.01, le=5, description="Metres a second.")
    max_turn: float = Field(0.8, ge=0.01, le=5, description="Radians a second.")
    timeout: float = Field(
        0.5, ge=0.05, le=10, description="Seconds without tracks after which it holds still."
    )


class Motion(NamedTuple):
    forward: float = 0.0
    up: float = 0.0
    turn: float = 0.0


def _limited(value: float, most: float) -> float:
    return min(max(value, -most), most)


def _overlap(first: Diver, second: Diver) -> bool:
    across = first.x_min < second.x_max and second.x_min < first.x_max
    return bool(across and first.y_min < second.y_max and second.y_min < first.y_max)


class Follower:
    """Times are seconds on any steady clock."""

    def __init__(self, settings: FollowerSettings) -> None:
        if settings.distance < settings.safety_radius + BRAKING_ROOM:
            raise InputError(f"distance must be {BRAKING_ROOM} m more than safety_radius")
        self._settings = settings
        self.target = Diver.UNKNOWN_TRACK
        self.is_following = True
        self._divers: list[Diver] = []
        self._last: Diver | None = None  # the target, or whoever hides them, in the latest frame
        self._strangers: deque[int] = deque(maxlen=100)  # seen beside the target, so not it
        self._moves: deque[tuple[Motion, float]] = deque()  # each with its seconds
        self._rooms: dict[int, tuple[float, float]] = {}  # each diver's, and when they were seen
        self._blocked_for = self._forward = 0.0
        self._heard_at = self._seen_at = self._asked_at = -math.inf

    def see(self, tracks: DiverArray, now: float) -> None:
        self._divers, self._heard_at = list(tracks.divers), now
        ids = [diver.track_id for diver in self._divers]
        self._rooms |= {
            each.track_id: (self._room(each), now) for each in self._divers if each.range_known
        }
        by_id, unseen = dict(zip(ids, self._divers, strict=True)), now - self._seen_at
        before, self._last = self._last, by_id.get(self.target)
        if not self._last and before and unseen < HIDDEN_LIFE:
            # A diver who went behind another is not lost: both are kept in view.
            self._last = next((each for each in self._divers if _overlap(each, before)), None)
        if not self._last and unseen > TRACK_LIFE:
            unmet = [diver for diver in self._divers if diver.track_id not in self._strangers]
            self._last = max(unmet, key=lambda diver: diver.y_max - diver.y_min, default=None)
            self.target = self._last.track_id if self._last else self.target
        if self.target in ids:
            self._seen_at = now
            self._strangers += [each for each in ids if each not in (self.target, *self._strangers)]

    def obey(self, command: DiverCommand) -> None:
        """Moves are made and then held. Any order that is not known here means: hold still."""
        self._moves.clear()
        self._blocked_for = 0.0
        self.is_following, speed = False, self._settings.max_speed / 2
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
            self.target, self._last, self._seen_at = command.diver_id, None, self._heard_at
            self._strangers.clear()

    def motion(self, now: float) -> Motion:
        seconds, self._asked_at = min(now - self._asked_at, self._settings.timeout), now
        self._rooms = {
            track_id: (room - self._forward * seconds, seen_at)
            for track_id, (room, seen_at) in self._rooms.items()
            if now - seen_at < NEIGHBOUR_LIFE
        }
        motion = self._steer(now, seconds)
        self._forward = motion.forward
        return motion

    def _steer(self, now: float, seconds: float) -> Motion:
        settings = self._settings
        if now - self._heard_at > settings.timeout:
            self._moves.clear()  # blind, it must not go on with them later
            return Motion()
        room = min(map(self._room, self._divers), default=math.inf)
        if self._moves:
            return self._ordered_move(seconds, room)
        diver = self._last
        if not (self.is_following and diver and diver.bearing_known):
            return Motion()
        # To back off from one who hides the target would leave the target behind.
        is_known = diver.range_known and diver.track_id == self.target
        distance = diver.range if is_known else settings.distance
        forward = min((distance - settings.distance) * math.cos(diver.bearing), room)
        for remembered, seen_at in self._rooms.values():
            if seen_at < self._heard_at:  # out of view, and perhaps only just
                forward = min(forward, max(remembered, 0))
        up = distance * math.sin(diver.elevation) + HEADROOM
        if any(self._room(each) < 0 < up * each.elevation for each in self._divers):
            up = 0
        return Motion(
            _limited(SPEED_GAIN * forward, settings.max_speed),
            _limited(SPEED_GAIN * up, settings.max_speed),
            _limited(TURN_GAIN * diver.bearing, settings.max_turn),
        )

    def _ordered_move(self, seconds: float, room: float) -> Motion:
        move, left = self._moves[0]
        if move.up and room < -BRAKING_ROOM:
            self._blocked_for += seconds
            if self._blocked_for > PATIENCE:  # any later, nobody would expect it
                self._moves.clear()
            return Motion()
        self._moves[0] = move, left - seconds
        if left <= seconds:
            self._moves.popleft()
        return move

    def _room(self, diver: Diver) -> float:
        """Metres that it may still close on a diver: none if their range is unknown."""
        if not (diver.range_known and math.isfinite(diver.range)):
            return 0.0
        distance: float = diver.range * (ESTIMATE_SHARE if diver.range_estimated else 1)
        return distance - self._settings.safety_radius - BRAKING_ROOM


class FollowerNode(Node):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("follower")
        declared = Parameters(self, FollowerSettings())
        declared.locked = frozenset(FollowerSettings.model_fields)
        self._follower = Follower(declared.values)
        self._output = self.create_publisher(Twist, "cmd_vel", 10)
        self.create_subscription(DiverArray, "diver/tracks", self._on_tracks, 1)
        self.create_subscription(DiverCommand, "diver/command", self._on_command, 10)
        # An autopilot wants a steady stream, and a dead camera sends nothing to answer.
        self.create_timer(1 / RATE, self._publish, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def _on_tracks(self, tracks: DiverArray) -> None:
        self._follower.see(tracks, time.monotonic())
        self._publish()

    def _on_command(self, command: DiverCommand) -> None:
        self._follower.obey(command)
        self._publish()

    def _publish(self) -> None:
        twist, motion = Twist(), self._follower.motion(time.monotonic())
        if math.isfinite(sum(motion)):
            twist.linear.x, twist.linear.z, twist.angular.z = motion
        self._output.publish(twist)

    def destroy_node(self) -> None:
        self._output.publish(Twist())
        super().destroy_node()


def main() -> None:
    run_with_ros(lambda stop: spin(FollowerNode(), stop))


if __name__ == "__main__":
    main()
