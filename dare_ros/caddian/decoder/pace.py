"""The decoder's duration model: holds and gaps are log-normal around the diver's own pace.

Costs are negative log likelihoods, in nats, and zero at the usual length of a steady diver.
"""

import math
from typing import NamedTuple

VARIANCE = 0.24**2  # of a steady diver's log durations
MEMORY = 6.0  # durations
GAP_OFFSET = 0.4  # seconds added to a gap, so that none at all is only a little short
SHORTEST_HOLD = 0.25  # seconds
GLIMPSE_COST = 7.5  # the least for a shorter hold, while the pace is not yet known
TIME_TO_SEE_A_SIGN = 0.7  # seconds past the usual gap
# However odd its length, a diver may do it: these bound the costs.
ONE_FRAME_COST, BRIEF_HOLD_COST, LONG_HOLD_COST, ODD_GAP_COST = 12.0, 7.5, 4.0, 4.5


class LogNormal(NamedTuple):
    """A running estimate from `samples` durations."""

    mean: float
    samples: float = 0.2
    variance: float = VARIANCE

    def cost(self, deviation: float) -> float:
        """Of a duration whose log is that far from the mean."""
        return deviation * deviation * self.samples / (2 * self.variance * (self.samples + 1))

    def after(self, seconds: float) -> "LogNormal":
        # One pause for thought is no change of pace.
        widest = 3 * math.sqrt(self.variance * (1 + 1 / self.samples))
        deviation = min(math.log(seconds) - self.mean, widest)
        square = deviation * deviation * self.samples / (self.samples + 1)
        variance = max(self.variance + (square - self.variance) / MEMORY, VARIANCE)
        mean = self.mean + deviation / (self.samples + 1)
        return LogNormal(mean, min(self.samples + 1, MEMORY), variance)


class Pace(NamedTuple):
    holds: LogNormal = LogNormal(0.0)
    gaps: LogNormal = LogNormal(math.log(0.3 + GAP_OFFSET))

    @property
    def hold(self) -> float:
        return math.exp(self.holds.mean)

    @property
    def gap(self) -> float:
        return max(math.exp(self.gaps.mean) - GAP_OFFSET, 0.0)

    @property
    def closing_rest(self) -> float:
        """Seconds after which the next sign of a message would have been seen."""
        return self.gap + TIME_TO_SEE_A_SIGN

    def hold_cost(self, seconds: float, frames: int, is_over: bool = True) -> float:
        """A hold that is not over may yet reach the usual length."""
        deviation = math.log(seconds) - self.holds.mean
        if deviation > 0:
            return min(self.holds.cost(deviation), LONG_HOLD_COST)
        if not is_over:
            return 0.0
        if frames == 1 or seconds < 0.15:
            return ONE_FRAME_COST
        most = BRIEF_HOLD_COST + 6 * max(-deviation - 1.2, 0)  # more, under a third of the usual
        least = GLIMPSE_COST if seconds < SHORTEST_HOLD and self.holds.samples < 1 else 0.0
        return min(max(self.holds.cost(deviation), least), most)

    def gap_cost(self, seconds: float, is_over: bool = True) -> float:
        deviation = math.log(seconds + GAP_OFFSET) - self.gaps.mean
        if deviation < 0 and not is_over:
            return 0.0
        return min(self.gaps.cost(deviation), ODD_GAP_COST + 2 * min(abs(deviation), 2))

    def hole_cost(self, seconds: float, signs: int) -> float:
        """Of a gap that hides that many whole signs. Any longer one could, too."""
        shortfall = math.log((signs * (self.hold + self.gap) + self.gap) / max(seconds, 1e-3))
        return self.holds.cost(max(shortfall, 0))

    def after_hold(self, seconds: float) -> "Pace":
        return Pace(self.holds.after(seconds), self.gaps)

    def after_gap(self, seconds: float) -> "Pace":
        return Pace(self.holds, self.gaps.after(seconds + GAP_OFFSET))

    def after_rest(self) -> "Pace":
        """The next message may be another diver's."""
        holds, gaps = (each._replace(samples=min(each.samples, 0.6)) for each in self)
        return Pace(holds, gaps)
