"""A diver's pose: swimming shows in one frame, and a turn only over many."""

import math

from dare_ros.divers.in_view import Diver
from dare_ros.signs.action import Prediction
from dare_ros.signs.tree import NONE

PLAIN = 0.4  # of `Diver.facing`, either way; the network tells front from back, but not the sides
SHORTEST_HALF, LONGEST_HALF = 0.7, 8.0  # seconds that half a turn may take
SLACK = 1.3  # by which one half may be slower than the one before


class Turn:
    """A whole turn shows a diver's front, their back and their front again, or the reverse."""

    def __init__(self) -> None:
        self._side = 0.0  # 1 for the front and -1 for the back, once it has been seen for a while
        self._other_since: float | None = None
        self._changed_at = self._turning_until = -math.inf

    def update(self, facing: float, now: float) -> bool:
        """Whether the diver has turned all the way round, and may still be turning."""
        side = math.copysign(1, facing) if abs(facing) >= PLAIN else 0.0
        if side and side == self._side:
            self._other_since = None
        elif side and self._other_since is None:
            self._other_since = now
        elif side and self._other_since is not None and now - self._other_since >= SHORTEST_HALF:
            half = now - self._changed_at
            self._turning_until = now + SLACK * half if half <= LONGEST_HALF else -math.inf
            self._changed_at = now if self._side else -math.inf
            self._side, self._other_since = side, None
        return now <= self._turning_until


def pose_of(diver: Diver) -> Prediction:
    """A pose, or `none` for a diver who waits."""
    label, share = "free_swim", diver.prone * min(max(1 - diver.facing, 0), 1)
    if diver.is_turning:
        label = "turning_horizontally" if diver.prone > 0.5 else "turning_vertically"
        share = max(diver.prone, 1 - diver.prone)
    probabilities = {label: share, NONE: 1 - share}
    best = label if share > 0.5 else NONE
    return Prediction(best, probabilities[best], probabilities)
