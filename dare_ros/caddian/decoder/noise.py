"""How often the classifier misreads, and for how long, learnt from the frames as they come.

Mistakes come in bursts, so a run of frames with one label is far less evidence than as many
independent frames would be. A misread is counted where a brief run interrupts another.
"""

import math

BEAT = 0.1  # seconds: frames closer than this make the same mistake
MEMORY = 600.0  # beats
FIRST_BEAT_COSTS = (3.3, 8.0)  # nats, where misreads are common and where they are rare
THIRD_BEAT_COST, LATER_BEAT_COST = 2.5, 1.3


class NoiseModel:
    def __init__(self) -> None:
        self._label = self._label_before = -1
        self._is_rest, self._run_beats = True, 0.0
        # Recent counts: of beats, and of the misreads that lasted one beat and two.
        self._beats, self._singles, self._doubles = 10.0, 0.0, 0.0

    @property
    def misread_share(self) -> float:
        return (self._singles + 2 * self._doubles) / self._beats

    def misread_cost(self, label: int, is_rest: bool, seconds: float) -> float:
        """The negative log probability of this frame's label, if it is a misread."""
        beats = min(seconds / BEAT, 1.0)
        decay = 1 - beats / MEMORY
        self._beats = decay * self._beats + beats
        self._singles *= decay
        self._doubles *= decay
        if label == self._label:
            length, self._run_beats = self._run_beats + 1e-6, self._run_beats + beats
            if length >= 2:
                return beats * (LATER_BEAT_COST if length >= 3 else THIRD_BEAT_COST)
            return beats * math.log((self._singles + self._doubles + 4) / (self._doubles + 2))
        if label == self._label_before and not self._is_rest and self._run_beats < 2.5:
            self._singles += self._run_beats < 1.5
            self._doubles += self._run_beats >= 1.5
        self._label_before, self._label = self._label, label
        self._is_rest, self._run_beats = is_rest, beats
        rate = (self._singles + self._doubles + 0.1) / self._beats
        return min(max(0.5 - math.log(rate), FIRST_BEAT_COSTS[0]), FIRST_BEAT_COSTS[1])
