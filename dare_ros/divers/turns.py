"""Notice when a tracked diver turns all the way round, which no single frame can show."""

import math
from collections import deque
from dataclasses import dataclass


@dataclass(frozen=True)
class TurnSettings:
    """What counts as a whole turn. Angles are in radians and times in seconds."""

    whole_turn: float = math.radians(320)
    """The angle that counts as whole. It is under 360 degrees because a turn's ends look alike."""
    min_duration: float = 1.4
    """A quicker turn is taken for noise."""
    max_duration: float = 16.0
    """A slower turn is taken for drifting."""
    recent: float = 3.0
    """A turn has ended if the diver turned less than `min_recent_angle` in this time."""
    min_recent_angle: float = math.radians(45)
    max_step: float = math.radians(150)
    """A larger step, as from front to back, shows no direction, so the count starts again."""
    min_heading_length: float = 0.4
    """A shorter `Diver.heading` is too unsure to use."""
    sample_period: float = 0.09
    """Headings are stored no more often than this, which bounds the work at high frame rates."""


SETTINGS = TurnSettings()


class TurnDetector:
    """Adds up the changes of one diver's heading."""

    def __init__(self) -> None:
        self._history: deque[tuple[float, float]] = deque()  # times, and unwrapped angles

    def update(self, heading: tuple[float, float], now: float) -> bool:
        """Return whether the diver has turned all the way round and is still turning."""
        self._record(heading, now)
        turned = [(now - time, self._history[-1][1] - angle) for time, angle in self._history]
        long_enough = (angle for age, angle in turned if age >= SETTINGS.min_duration)
        largest = max(long_enough, key=abs, default=0)
        direction = math.copysign(1, largest)
        recent = max(
            (direction * angle for age, angle in turned if age <= SETTINGS.recent), default=0
        )
        return abs(largest) >= SETTINGS.whole_turn and recent >= SETTINGS.min_recent_angle

    def _record(self, heading: tuple[float, float], now: float) -> None:
        history = self._history
        while history and now - history[0][0] > SETTINGS.max_duration:
            history.popleft()
        is_due = not history or now - history[-1][0] >= SETTINGS.sample_period
        if not is_due or math.hypot(*heading) < SETTINGS.min_heading_length:
            return
        previous = history[-1][1] if history else 0.0
        step = math.remainder(math.atan2(heading[1], heading[0]) - previous, math.tau)
        if abs(step) > SETTINGS.max_step:
            history.clear()
        history.append((now, previous + step))
