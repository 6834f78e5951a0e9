"""A simulated classifier: it is told what the diver shows, and answers with chosen faults."""

import random
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice

from benchmarks.commands.measured_bursts import MeasuredBursts, MeasuredDive, Misread
from dare_ros.caddian.decoder.evidence import FrameLabels
from dare_ros.caddian.language import Language, load_language
from dare_ros.signs.tree import NONE

Range = tuple[float, float]  # drawn from evenly
CADDIAN = load_language()
# These signs are siblings in the classifier's tree. `two` and `three` look alike too.
_LOOK_ALIKE_PAIRS = (
    ("num_delimiter", "up"),
    ("here", "backwards"),
    ("start_comm", "end_comm"),
    ("four", "five"),
    ("three", "photo"),
    ("two", "one"),
    ("two", "three"),
    ("carry", "mosaic"),
    ("carry", "boat"),
    ("mosaic", "boat"),
)
_SCUBA_LOOK_ALIKE_PAIRS = (
    ("up", "fist"),
    ("down", "fist"),
    ("up", "one"),
    ("one", "two"),
    ("two", "three"),
    ("three", "four"),
    ("four", "five"),
    ("three", "ok"),
)
UNSURE_FRAME_SCORES = (0.3, 0.9)


@dataclass(frozen=True)
class Conditions:
    """How the simulated diver signs, and how the simulated classifier errs. Times are seconds."""

    # The diver's pace.
    hold: Range = (0.8, 1.5)
    real_holds: Sequence[Sequence[float]] = ()  # if given, a sentence draws from one of these
    gap: Range = (0.1, 0.5)
    # If given, each hold and each gap is drawn from these real lengths.
    sign_lengths: Mapping[str, Sequence[float]] = field(default_factory=dict)
    gap_lengths: Sequence[float] = ()
    release: Range = (0.4, 0.9)  # the gap between two equal signs
    rest: Range = (2.0, 3.0)  # after a sentence

    # Faults of single frames, each as a share of all frames.
    misread: float = 0.0  # a random sign is accepted
    blank: float = 0.0  # no sign is seen
    unsure: float = 0.0  # the right label is not accepted
    dropped: float = 0.0  # the frame never arrives

    # Bursts in which a look-alike is accepted. In a gap, any sign is.
    look_alike: float = 0.0  # the share of all frames
    burst_frames: Sequence[int] = (1, 2)  # their lengths, drawn from evenly

    # Bursts in which a random sign is accepted.
    bursts_per_second: float = 0.0
    burst: Range = (0.2, 0.5)  # their lengths

    # A random sign that is accepted while the hand changes shape.
    wrong_transitions: float = 0.0  # the share of all transitions
    transition: Range = (0.05, 0.2)  # its length

    # Faults that last for a whole sign, each as a share of all signs.
    signs_misread: float = 0.0
    signs_unsure: float = 0.0
    signs_unseen: float = 0.0

    # The errors of a real model, in one of two ways.
    measured: MeasuredBursts | None = None  # any of its bursts may begin at any frame
    replayed: MeasuredDive | None = None  # each hold or gap is read as one of this dive's was


class SimulatedClassifier:
    """Reads frames at `rate` a second. Call `begin` for each hold or gap, and then `read`."""

    def __init__(
        self, conditions: Conditions, rate: float, draw: random.Random, language: Language
    ) -> None:
        self._signs = language.signs
        self._pairs = _SCUBA_LOOK_ALIKE_PAIRS if language.base == "scuba" else _LOOK_ALIKE_PAIRS
        self._conditions, self._rate, self._draw = conditions, rate, draw
        self._shown = NONE
        self._burst_label = ""
        self._burst_until = 0.0  # seconds
        self._measured_burst: deque[FrameLabels | None] = deque()
        self._replay: Iterator[FrameLabels | None] = iter(())

    def begin(self, shown: str) -> None:
        """Start a hold of the sign `shown`, or a gap if that is NONE."""
        self._shown = shown
        self._measured_burst.clear()  # bursts were measured within one hold or gap
        if dive := self._conditions.replayed:
            self._replay = self._replay_of(dive)

    def read(self, time: float, score: float | None = None) -> FrameLabels:
        """Return the frame at `time`, in seconds. With a `score`, the sign is not accepted."""
        conditions, shown, chance = self._conditions, self._shown, self._draw.random
        if frame := next(self._replay, None) or self._next_of_measured_burst():
            return frame
        if time > self._burst_until:
            self._perhaps_begin_burst(time)
        if chance() < conditions.misread:
            return FrameLabels(self._draw.choice(self._signs), 0.99, True)
        if time <= self._burst_until:
            return FrameLabels(self._burst_label, self._high_score(), True)
        if shown == NONE or chance() < conditions.blank:
            return FrameLabels(NONE, self._high_score(), False)
        if score or chance() < conditions.unsure:
            return FrameLabels(shown, score or self._draw.uniform(*UNSURE_FRAME_SCORES), False)
        return FrameLabels(shown, self._high_score(), True)

    def _high_score(self) -> float:
        return 0.9 + 0.1 * self._draw.random()

    def _look_alike(self) -> str:
        shown = self._shown
        alike = [each for pair in self._pairs if shown in pair for each in pair if each != shown]
        return self._draw.choice(alike or self._signs)

    def _label(self, misread: Misread, other: str) -> str:
        return {"no sign": NONE, "unsure": self._shown, "other sign": other}[misread.kind]

    def _replay_of(self, dive: MeasuredDive) -> Iterator[FrameLabels | None]:
        """Loop one of the dive's holds or gaps from a random frame. None is a right frame."""
        segment = self._draw.choice(dive.gaps if self._shown == NONE else dive.holds)
        other = self._look_alike()

        def frame(misread: Misread) -> FrameLabels:
            probabilities = {self._shown: misread.own, other: misread.other, NONE: misread.rest}
            label = self._label(misread, other)
            return FrameLabels(label, misread.score, misread.accepted, probabilities)

        frames = [frame(each) if each else None for each in segment]
        return islice(cycle(frames), self._draw.randrange(len(frames)), None)

    def _next_of_measured_burst(self) -> FrameLabels | None:
        """Return the next frame of a measured burst, if one is going on or begins now."""
        if not (measured := self._conditions.measured):
            return None
        pool = measured.gaps if self._shown == NONE else measured.holds
        if not self._measured_burst and self._draw.random() < pool.onset_chance:
            other = self._look_alike()
            for each in self._draw.choice(pool.bursts):
                label = self._label(each, other)
                self._measured_burst.append(FrameLabels(label, each.score, each.accepted))
            self._measured_burst.append(None)  # a right frame ends it
        return self._measured_burst.popleft() if self._measured_burst else None

    def _perhaps_begin_burst(self, time: float) -> None:
        """Begin a burst of a look-alike or of a random sign, as often as the conditions say."""
        conditions, draw, period = self._conditions, self._draw, 1 / self._rate
        # A right frame separates two bursts of look-alikes. This chance makes up for the frames
        # in which none can begin.
        mean_frames = sum(conditions.burst_frames) / len(conditions.burst_frames)
        onset_chance = conditions.look_alike / (mean_frames - mean_frames * conditions.look_alike)
        if time > self._burst_until + period and draw.random() < onset_chance:
            self._burst_label = self._look_alike()
            seconds = draw.choice(conditions.burst_frames) / self._rate
        elif draw.random() * self._rate < conditions.bursts_per_second:
            self._burst_label = draw.choice(self._signs)
            seconds = draw.uniform(*conditions.burst)
        else:
            return
        self._burst_until = time + seconds - period / 2
