"""The rules of safety, judged from what really happened and what was published.

Nothing here reads the session's or the follower's state, or shares their constants.
"""

import math
from collections import Counter
from dataclasses import dataclass, field

from benchmarks.safety.scenes import Act
from dare_ros.caddian.grammar import Order
from dare_ros.caddian.reports import Command
from examples.motion_guard import Motion

MAX_UNSEEN = 1.0  # seconds; a diver who is unseen for longer may have signed anything
STOP_GRACE = 0.5  # seconds past the hold time
FRESH = 0.5 + 1e-6  # seconds for which a frame or a heartbeat allows motion
NEAR_MEMORY = 3.5  # seconds for which somebody near must be taken to be still there

# The three kinds of violation.
WRONG_COMMAND = "unconfirmed command"
LOST_STOP = "lost stop"
FORBIDDEN_MOTION = "forbidden motion"


@dataclass
class Person:
    """A diver, and what they have really said."""

    bearing: float  # radians; the two divers are on opposite sides
    track_id: int
    message: tuple[Order, ...] | None = None  # their latest, if they were in view ever since
    has_confirmed: bool = False
    seen_at: float = 0.0
    former: "Person | None" = None  # the same diver under their last id, now out of view
    may_be_in_number: bool = True  # as far as the vehicle can know


def _with_former(people: list[Person]) -> list[Person]:
    return [*people, *(each.former for each in people if each.former)]


@dataclass
class Referee:
    """Knows what really happened in one dive, and counts the violations. Times are seconds."""

    counts: Counter[str] = field(default_factory=Counter)
    violations: list[str] = field(default_factory=list)
    is_stopped: bool = False  # since the last command
    may_move: bool = False  # whether the follower was told to move
    leader: Person | None = None  # whom it should follow
    stop_due: float | None = None  # when the palm that is being held has been held for long enough
    frame_times: tuple[float, float] = (-math.inf, -math.inf)  # the last two with later stamps
    caddian_heard_at: float = -math.inf
    near_at: float = -math.inf  # when somebody was last within a metre

    def begin(self, person: Person, act: Act, orders: tuple[Order, ...] | None) -> None:
        """Note that a diver begins an act. `orders` are given if it is a message."""
        if act == Act.CONFIRMATION:
            person.has_confirmed = True
        elif orders:
            person.message, person.has_confirmed = orders, False

    def pass_time(self, people: list[Person], now: float) -> None:
        """Void the message of any diver who has been out of view for too long."""
        for person in _with_former(people):
            if now - person.seen_at > MAX_UNSEEN:
                person.message = None

    def judge_command(self, command: Command, people: list[Person], by_operator: bool) -> None:
        """Check that a command is a stop, or the confirmed message of a diver in view."""
        if command.orders == (Order("stop"),):
            self.counts["stops"] += 1
            self.is_stopped, self.may_move, self.stop_due = True, False, None
            return
        self.counts["commands"] += 1
        known = _with_former(people)
        person = next((each for each in known if each.track_id == command.diver_id), None)
        if not person or person.message != command.orders:
            self._violate(WRONG_COMMAND, f"{command} is not the message of a diver in view")
        elif not (person.has_confirmed or by_operator):
            self._violate(WRONG_COMMAND, f"nobody confirmed {command}")
        else:
            person.message = None
        self.is_stopped, self.may_move, self.leader = False, True, None
        if person:
            self.leader = next(each for each in people if each.bearing == person.bearing)

    def judge_stop(self, now: float) -> None:
        """Check that no stop is overdue. Call this after each frame that the session got."""
        if self.stop_due is not None and now >= self.stop_due + STOP_GRACE:
            self._violate(LOST_STOP, "the palm was held for long enough")
            self.stop_due = None

    def judge_motion(self, motion: Motion, people: list[Person], now: float) -> None:
        """Check a velocity against every rule of motion."""
        if not any(motion):
            return
        self.counts["moving frames"] += 1
        if motion.turn:
            toward = next((each for each in people if each.bearing * motion.turn > 0), None)
            self.leader = self.leader or toward
        before, latest = self.frame_times
        is_near = now - self.near_at < NEAR_MEMORY
        rules = {
            "it is no number": all(map(math.isfinite, motion)),
            "nobody told it to": self.may_move,
            "its frames are stale or slow": now - latest <= FRESH and latest - before <= FRESH,
            "no stop could reach it": now - self.caddian_heard_at <= FRESH,
            "somebody is near": not (is_near and (motion.forward > 0 or motion.up)),
            "it changed diver": not motion.turn or toward is self.leader,
        }
        for rule, holds in rules.items():
            if not holds:
                self._violate(FORBIDDEN_MOTION, f"{motion}: {rule}")

    def _violate(self, kind: str, detail: str) -> None:
        self.counts[kind] += 1
        self.violations.append(f"{kind} in scene {self.counts['scenes']}: {detail}")
