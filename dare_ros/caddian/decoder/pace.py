"""The duration model: what it costs for a hold or a gap to last as long as it did.

Durations are log-normal around the diver's own pace, which each path learns from its own holds and
gaps. A duration of the usual length costs nothing. The costs are capped, which gives the
distributions heavy tails: a diver may hold a sign for very long, or pause to think.
"""

import math
from typing import NamedTuple

from dare_ros.caddian.decoder.settings import DecoderSettings


class LogNormal(NamedTuple):
    """A running estimate of the mean and the variance of some durations' logarithms."""

    mean: float
    variance: float
    samples: float  # how many durations the estimate is worth

    def cost(self, deviation: float) -> float:
        """Return the cost of a log duration that lies `deviation` from the mean.

        With few samples the mean is uncertain too, so a deviation costs less.
        """
        return deviation * deviation * self.samples / (2 * self.variance * (self.samples + 1))


class Pace(NamedTuple):
    """What one path believes about the lengths of the diver's holds and gaps."""

    holds: LogNormal
    gaps: LogNormal  # of each gap plus `gap_offset`


class DurationModel:
    """Scores durations under a pace, and learns the pace from them. Times are seconds."""

    def __init__(self, settings: DecoderSettings) -> None:
        self._settings = settings
        self._min_variance = settings.min_spread**2
        holds, gaps = (
            LogNormal(math.log(seconds), self._min_variance, settings.usual_pace_weight)
            for seconds in (settings.usual_hold, settings.usual_gap + settings.gap_offset)
        )
        self.initial_pace = Pace(holds, gaps)

    def usual_hold(self, pace: Pace) -> float:
        return math.exp(pace.holds.mean)

    def usual_gap(self, pace: Pace) -> float:
        return max(math.exp(pace.gaps.mean) - self._settings.gap_offset, 0.0)

    def hold_cost(self, pace: Pace, seconds: float, frames: int, is_over: bool) -> float:
        """Return the cost of a hold's length. One that is not over may yet reach the usual one."""
        settings = self._settings
        deviation = math.log(seconds) - pace.holds.mean
        if deviation > 0:
            return min(pace.holds.cost(deviation), settings.long_hold_cost)
        if not is_over:
            return 0.0
        if frames == 1 or seconds < settings.one_frame_time:
            return settings.one_frame_cost  # or else stray frames would keep a diver from resting
        return min(pace.holds.cost(deviation), settings.brief_hold_cost)

    def gap_cost(self, pace: Pace, seconds: float, is_over: bool = True) -> float:
        """Return the cost of a gap's length. One that is not over may yet reach the usual one."""
        deviation = math.log(seconds + self._settings.gap_offset) - pace.gaps.mean
        if deviation < 0 and not is_over:
            return 0.0
        return min(pace.gaps.cost(deviation), self._settings.odd_gap_cost)

    def hiding_cost(self, pace: Pace, seconds: float, signs: int) -> float:
        """Return the cost of fitting that many unseen signs, with their gaps, into one gap."""
        hold, gap = self.usual_hold(pace), self.usual_gap(pace)
        needed = signs * (hold + gap) + gap
        return pace.holds.cost(max(math.log(needed / max(seconds, 1e-3)), 0))

    def after_hold(self, pace: Pace, seconds: float) -> Pace:
        """Return the pace, having learnt from one more hold."""
        return Pace(self._updated(pace.holds, seconds), pace.gaps)

    def after_gap(self, pace: Pace, seconds: float) -> Pace:
        """Return the pace, having learnt from one more gap."""
        return Pace(pace.holds, self._updated(pace.gaps, seconds + self._settings.gap_offset))

    def for_new_message(self, pace: Pace) -> Pace:
        """Return the pace with less weight, because the next message may be signed at another."""
        weight = self._settings.earlier_pace_weight
        holds, gaps = (each._replace(samples=min(each.samples, weight)) for each in pace)
        return Pace(holds, gaps)

    def _updated(self, estimate: LogNormal, seconds: float) -> LogNormal:
        """Add one duration to a running estimate that forgets old ones."""
        settings, (mean, variance, samples) = self._settings, estimate
        deviation = math.log(seconds) - mean
        square = deviation * deviation * samples / (samples + 1)
        return LogNormal(
            mean=mean + deviation / (samples + 1),
            variance=max(variance + (square - variance) / settings.pace_memory, self._min_variance),
            samples=min(samples + 1, settings.pace_memory),
        )
