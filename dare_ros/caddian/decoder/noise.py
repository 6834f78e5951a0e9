"""The noise model: what it costs to call a frame a misread.

A classifier errs in bursts, so a run of frames with one label is far less evidence than the same
number of independent frames. The first step of a run therefore costs most, and later steps less.
The costs of the first two steps are learnt from the stream: a brief run that interrupts another
label, as B does in A A B A A, is counted as a misread.
"""

import math

from dare_ros.caddian.decoder.settings import DecoderSettings

# Pseudo-counts, which keep the estimates sane until some misreads have been seen.
PRIOR_STEPS = 10.0
PRIOR_BURSTS = 0.1
PRIOR_BURSTS_OF_EACH_LENGTH = 2.0
STEP_TOLERANCE = 1e-6  # so that a sum of fractions of a step reaches a whole number


class NoiseModel:
    """Follows one stream of labels. Time is counted in steps of `settings.noise_step`."""

    def __init__(self, settings: DecoderSettings) -> None:
        self._settings = settings
        # The present run of equal symbols, and the symbol of the run before it.
        self._symbol = self._previous_symbol = -1
        self._is_rest = True
        self._run_steps = 0.0
        # Counts that fade with time.
        self._steps = PRIOR_STEPS
        self._one_step_bursts = 0.0
        self._two_step_bursts = 0.0

    @property
    def misread_share(self) -> float:
        """The share of the recent time that was misread, from 0 to 1."""
        return (self._one_step_bursts + 2 * self._two_step_bursts) / self._steps

    def update(self, symbol: int, is_rest: bool, seconds: float) -> float:
        """Take a frame's likeliest symbol, and return the cost of calling that a misread."""
        steps = min(seconds / self._settings.noise_step, 1.0)
        self._fade_counts(steps)
        if symbol == self._symbol:
            cost = steps * self._continuation_cost()
            self._run_steps += steps
            return cost
        # A brief rest between two equal signs is not counted, because it may be a real gap.
        if symbol == self._previous_symbol and not self._is_rest:
            self._count_burst()
        self._previous_symbol, self._symbol = self._symbol, symbol
        self._is_rest, self._run_steps = is_rest, steps
        return self._onset_cost()

    def _fade_counts(self, steps: float) -> None:
        decay = 1 - steps / self._settings.noise_memory
        self._steps = decay * self._steps + steps
        self._one_step_bursts *= decay
        self._two_step_bursts *= decay

    def _count_burst(self) -> None:
        """Count the run that has just ended as a misread, if it was brief enough to be one."""
        steps = math.floor(self._run_steps + 0.5)
        if steps <= 1:
            self._one_step_bursts += 1
        elif steps == 2:
            self._two_step_bursts += 1

    def _onset_cost(self) -> float:
        """Return the cost of a burst's first frame, from how often bursts begin."""
        settings = self._settings
        rate = (self._one_step_bursts + self._two_step_bursts + PRIOR_BURSTS) / self._steps
        cost = settings.onset_penalty - math.log(rate)
        return min(max(cost, settings.min_onset_cost), settings.max_onset_cost)

    def _continuation_cost(self) -> float:
        """Return the cost of one more step of the present run."""
        length = self._run_steps + STEP_TOLERANCE
        if length >= 3:
            return self._settings.later_step_cost
        if length >= 2:
            return self._settings.third_step_cost
        one_step = self._one_step_bursts + PRIOR_BURSTS_OF_EACH_LENGTH
        two_steps = self._two_step_bursts + PRIOR_BURSTS_OF_EACH_LENGTH
        return math.log((one_step + two_steps) / two_steps)
