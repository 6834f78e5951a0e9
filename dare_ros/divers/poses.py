"""A diver's pose: swimming shows in one frame, and a turn only over many."""

import math
from collections import deque
from itertools import pairwise

from dare_ros.divers.in_view import Diver
from dare_ros.signs.action import Prediction
from dare_ros.signs.tree import NONE

STEP, WINDOW = 0.25, 12.0  # seconds between the headings that are kept, and for how long
MAX_STEP = math.radians(100)  # more is a misread, since no diver spins so fast
STILL_TURNING = math.radians(15)  # within the latest LATELY seconds
LATELY = 1.5
STEADINESS = 0.7  # the share of all the movement that must go one way
TURN_BEGUN, SURE_TURN = math.radians(90), math.radians(270)


class Turn:
    def __init__(self) -> None:
        self._angles: deque[tuple[float, float]] = deque()  # times, and unwrapped headings

    def update(self, heading: float | None, now: float) -> float:
        """Radians that the diver has turned one way and goes on turning, or 0."""
        angles = self._angles
        if heading is not None and (not angles or now - angles[-1][0] >= STEP):
            step = math.remainder(heading - angles[-1][1], math.tau) if angles else math.inf
            if abs(step) > MAX_STEP:
                angles.clear()
            angles.append((now, angles[-1][1] + step if angles else heading))
        while angles and now - angles[0][0] > WINDOW:
            angles.popleft()
        recent = [angle for time, angle in angles if now - time <= LATELY]
        if len(recent) < 2:
            return 0.0
        total = angles[-1][1] - angles[0][1]
        travel = sum(abs(after - before) for (_, before), (_, after) in pairwise(angles))
        goes_on = math.copysign(1, total) * (recent[-1] - recent[0]) >= STILL_TURNING
        return abs(total) if goes_on and abs(total) >= STEADINESS * travel else 0.0


def pose_of(diver: Diver) -> Prediction:
    """A pose, or `none` for a diver who waits."""
    if diver.turned >= TURN_BEGUN:
        label = "turning_horizontally" if diver.prone > 0.5 else "turning_vertically"
        share = min(diver.turned / SURE_TURN, 1) * max(diver.prone, 1 - diver.prone)
    else:
        label, share = "free_swim", diver.prone
    probabilities = {label: share, NONE: 1 - share}
    best = label if share > 0.5 else NONE
    return Prediction(best, probabilities[best], probabilities)
