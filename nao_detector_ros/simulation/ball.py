"""The ball of a rendered match: how it rolls when it is kicked, and what it looks like.

Lengths are in metres and times in seconds, in the field frame.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from onboard_common.arrays import Array
from onboard_common.simulation.shapes import RING, Body, Builder, turn, unit

RADIUS = 0.05
PATCH_RADIUS = 0.02
WHITE = (0.95, 0.95, 0.95)
DARK = (0.1, 0.1, 0.1)


class Kick(NamedTuple):
    """At `time`, the ball gets this velocity in metres a second. A zero velocity stops it."""

    time: float
    velocity: tuple[float, float]


class BallState(NamedTuple):
    """A ball at one moment."""

    position: Array  # (2,)
    velocity: Array  # (2,)
    rotation: Array  # (3, 3), by which it has turned since time 0

    @classmethod
    def at_rest(cls, position: tuple[float, float]) -> "BallState":
        return cls(np.array(position, float), np.zeros(2), np.eye(3))

    def after(self, seconds: float, deceleration: float) -> "BallState":
        """Return the state after rolling for `seconds`, slowed by `deceleration` m/s^2."""
        speed, direction = math.hypot(*self.velocity), unit(self.velocity)
        final_speed = max(speed - deceleration * seconds, 0)
        distance = (speed**2 - final_speed**2) / (2 * deceleration)
        axis = np.array([-direction[1], direction[0], 0])
        rotation = cv2.Rodrigues(axis * distance / RADIUS)[0] @ self.rotation
        return BallState(self.position + distance * direction, final_speed * direction, rotation)

    def body(self) -> Body:
        """Return the ball's shape, for the ray caster."""
        return _ball_at_origin().moved(self.rotation, (*self.position, RADIUS))


def roll(
    start: tuple[float, float], kicks: Sequence[Kick], deceleration: float, time: float
) -> BallState:
    """Return the state at `time` of a ball that lay at `start`. `kicks` are in time order."""
    state, now = BallState.at_rest(start), 0.0
    for kick in kicks:
        if kick.time <= time:
            state = state.after(kick.time - now, deceleration)
            state, now = state._replace(velocity=np.array(kick.velocity, float)), kick.time
    return state.after(time - now, deceleration)


@cache
def _ball_at_origin() -> Body:
    parts = Builder()
    for facing in np.vstack([np.eye(3), -np.eye(3)]) @ turn(20, 30, 40):
        across = unit(np.cross(facing, (0.1, 0.2, 1))) * PATCH_RADIUS
        parts.mark(RING, (0, 0, 0), across, np.cross(facing, across), facing, DARK)
    parts.chain([(0, 0, 0)], RADIUS, WHITE, 0.2, marked=True)
    return parts.body()
