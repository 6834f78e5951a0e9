"""From a label on every frame to the signs that the diver held, and the strays among them."""

import math
from collections import deque
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

from pydantic import Field

from dare_ros.caddian.grammar import DIGITS, END, SIGNS, START
from onboard_common.models.folder import Record

TOLERANCE = 0.02  # seconds, for jitter in stamps
MIN_FRAMES = 3
MIN_ACCEPTED_FRAMES = 2
# What a frame's label is worth: accepted, unaccepted but likelier than not, or a mere guess.
SURE, LIKELY, GUESS = 1.0, 0.5, 0.25
LIKELY_SCORE = 0.5
NOISE_MEMORY = 30.0  # seconds
NOISY_SHARE = 0.015  # of the time, spent on accepted strays
NOISY_STRAYS = 3  # in recent memory, so that a slip or two cannot excuse themselves
# The share of the diver's usual hold below which a sign may be a burst of misreads.
BRIEF_WHEN_CLEAN, BRIEF_WHEN_NOISY, BRIEF_WHEN_SUSPECT = 0.375, 0.42, 0.6
BRIEF_WHEN_CUTTING_IN = 0.9  # a hand takes time to change its shape; a burst needs none
MIN_FILL = 0.7  # of the length that a sign needs, in frames of its own
TEMPO_HOLDS = 5
MAX_BREAKS = 64


class HoldSettings(Record):
    hold_time: float = Field(
        0.3, ge=0.05, le=5, description="Fewest seconds for which a sign must be held."
    )
    sure_time: float = Field(
        0.6,
        ge=0.05,
        le=5,
        description="A sign held this many seconds counts, however long the others are held.",
    )
    dropout_time: float = Field(
        0.25, ge=0, le=5, description="A sign unseen for this many seconds is still the same sign."
    )
    release_time: float = Field(
        0.4,
        ge=0.05,
        le=5,
        description="Seconds between the two signs of a repeat. A digit that returns after more "
        "than `dropout_time` but less than this refuses the message.",
    )

    def seconds_needed(self, share: float, usual_hold: float) -> float:
        return max(self.hold_time, min(self.sure_time, share * usual_hold))


class Break(NamedTuple):
    """A stretch inside a hold in which its sign was not seen."""

    began: float
    ended: float
    has_blank: bool  # a frame with no sign, as against misread or lost ones
    is_past_dropout: bool


@dataclass
class Hold:
    """One appearance of a sign: a clear one, which goes on gathering frames, or a stray."""

    label: str
    began: float
    first_frame: int
    gap_before: float  # seconds since the sign before it
    ended: float = 0.0
    last_frame: int = 0
    blanks_since: int = 0
    frames: int = 0
    accepted_frames: int = 0
    weighted_frames: float = 0.0
    weighted_seconds: float = 0.0
    likely_seconds: float = 0.0
    accepted_seconds: float = 0.0
    score_sum: float = 0.0
    is_clear: bool = False
    breaks: list[Break] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return self.ended - self.began

    @property
    def score(self) -> float:
        return self.score_sum / self.frames

    def add(self, frame: int, time: float, period: float, weight: float, score: float) -> None:
        self.ended, self.last_frame, self.blanks_since = time, frame, 0
        self.frames += 1
        self.score_sum += score
        self.weighted_frames += weight
        self.weighted_seconds += weight * period
        if weight >= LIKELY:
            self.likely_seconds += period
        if weight == SURE:
            self.accepted_frames += 1
            self.accepted_seconds += period

    def resume(self, rest: "Hold", gap: Break) -> None:
        self.breaks = [*self.breaks[-MAX_BREAKS:], gap]
        self.ended, self.last_frame = rest.ended, rest.last_frame
        self.frames += rest.frames
        self.score_sum += rest.score_sum
        self.likely_seconds += rest.likely_seconds


@dataclass
class _Absence:
    """What the camera has shown since the current sign was last seen."""

    blank_frames: int = 0
    blank_seconds: float = 0.0
    other_seconds: float = 0.0
    own_seconds: float = 0.0  # glimpses of the sign itself


class HoldFinder:
    """Reports a clear hold as soon as it is one, and a stray when it has faded."""

    def __init__(self, settings: HoldSettings) -> None:
        self._settings = settings
        self._frame = 0
        self._usual_period = 0.0
        self._time = self._age = 0.0
        self._runs: dict[str, Hold] = {}  # labels that may yet become the next sign
        self._current: Hold | None = None
        self._absence = _Absence()
        self._recent: deque[Hold] = deque(maxlen=TEMPO_HOLDS)
        self._stray_seconds = self._stray_count = self._stray_time = 0.0

    @property
    def misread_share(self) -> float:
        """The share of recent time in which a stray was accepted."""
        remembered = NOISE_MEMORY * -math.expm1(-max(self._age, NOISE_MEMORY / 3) / NOISE_MEMORY)
        return self._stray_seconds * self._fading() / remembered

    @property
    def is_noisy(self) -> bool:
        is_frequent = self._stray_count * self._fading() >= NOISY_STRAYS
        return is_frequent and self.misread_share >= NOISY_SHARE

    def update(
        self, time: float, period: float, label: str, score: float, accepted: bool
    ) -> list[Hold]:
        """Take the frame at `time`, `period` seconds after the one before."""
        self._frame += 1
        self._time = time
        self._age += period
        # The frame after lost ones does not vouch for what they showed.
        usual = self._usual_period or period
        self._usual_period = usual + 0.1 * (period - usual)
        shown = min(period, 1.5 * usual)
        events = self._close_faded(time - shown) if self._runs else []
        weight = SURE if accepted else LIKELY if score >= LIKELY_SCORE else GUESS
        current = self._current
        if current and label == current.label:
            if weight == GUESS:  # neither the sign nor a release of it
                self._absence.own_seconds += shown
                return events
            if current.last_frame == self._frame - 1 and shown == period:
                current.add(self._frame, time, shown, weight, score)
                return events
            self._absence.own_seconds += shown
        elif label in SIGNS and weight > GUESS:
            self._absence.other_seconds += shown
        else:
            self._absence.blank_frames += 1
            self._absence.blank_seconds += shown
            for run in self._runs.values():
                run.blanks_since += 1
        if label in SIGNS:
            events += self._gather(label, shown, weight, score)
        return events

    def _gather(self, label: str, period: float, weight: float, score: float) -> list[Hold]:
        run, current = self._runs.get(label), self._current
        if run is None:
            began = self._time - period
            gap = began - current.ended if current else math.inf
            run = self._runs[label] = Hold(label, began, self._frame, gap)
        is_steady = run.frames >= 2 or (run.frames == 1 and run.last_frame == self._frame - 1)
        run.add(self._frame, self._time, period, weight, score)
        if current and label == current.label and not self._is_released(current):
            # One frame could be a misread inside a release, and would hide it.
            if is_steady:
                has_blank = self._absence.blank_frames > 0
                current.resume(
                    run, Break(current.ended, run.began, has_blank, self._is_past_dropout(current))
                )
                del self._runs[label]
                self._absence = _Absence()
            return []
        if not self._is_clear(run):
            return []
        run.is_clear = True
        del self._runs[label]
        strays = self._close(list(self._runs.values()))
        if current and self._was_a_burst(current, run.gap_before):
            self._count_misreads([current])
        self._current, self._absence = run, _Absence()
        self._recent.append(run)
        return [*strays, run]

    def _was_a_burst(self, hold: Hold, gap_after: float) -> bool:
        """Brief, and far from any other sign."""
        sure_time = self._settings.sure_time
        return (
            hold.seconds < sure_time - TOLERANCE and min(hold.gap_before, gap_after) > 2 * sure_time
        )

    def _is_released(self, hold: Hold) -> bool:
        settings, absence = self._settings, self._absence
        away = absence.blank_seconds + absence.other_seconds
        # Only digits repeat. Any other sign is the same one unless a whole sign fits in between.
        needed = settings.release_time * (1 if hold.label in DIGITS else 2)
        return (
            away >= max(needed - TOLERANCE, settings.dropout_time + TOLERANCE)
            and absence.blank_frames >= 2
            and absence.blank_seconds >= absence.other_seconds - TOLERANCE
        )

    def _is_past_dropout(self, hold: Hold) -> bool:
        settings, absence = self._settings, self._absence
        unseen = self._time - hold.ended - absence.own_seconds
        if absence.blank_frames and self._frame - hold.last_frame > 3:
            return unseen > settings.dropout_time + TOLERANCE
        return unseen >= settings.release_time - TOLERANCE

    def _is_clear(self, run: Hold) -> bool:
        settings = self._settings
        if (
            run.weighted_frames < MIN_FRAMES
            or run.weighted_seconds < settings.hold_time - TOLERANCE
            or run.accepted_frames < MIN_ACCEPTED_FRAMES
            or run.accepted_seconds < settings.hold_time / 3 - TOLERANCE
            or 2 * run.frames <= run.last_frame - run.first_frame + 1
        ):
            return False
        if not self._recent:
            return True
        usual_hold = median(hold.seconds for hold in self._recent)
        needed = settings.seconds_needed(self._share_needed(run), usual_hold) - TOLERANCE
        return run.seconds >= needed and run.frames * self._usual_period >= MIN_FILL * needed

    def _share_needed(self, run: Hold) -> float:
        gaps = [hold.gap_before for hold in self._recent if hold.label != START]
        leaves_gaps = bool(gaps) and median(gaps) > TOLERANCE
        if leaves_gaps and run.gap_before < TOLERANCE:
            return BRIEF_WHEN_CUTTING_IN
        # A brief sign can be doubted when its message ends, but end_comm is acted on at once.
        if run.label == END:
            return BRIEF_WHEN_SUSPECT if self.is_noisy or leaves_gaps else BRIEF_WHEN_CLEAN
        return BRIEF_WHEN_NOISY if self.is_noisy else 0.0

    def _close_faded(self, now: float) -> list[Hold]:
        faded = []
        for run in self._runs.values():
            # Frames of other signs are likelier misreads than a sign of its end.
            patience = self._settings.dropout_time * (1 if run.blanks_since else 1.5)
            # One missed frame ends no run, however slow the camera.
            if self._frame - run.last_frame > 2 and (
                run.blanks_since > run.frames or now - run.ended > patience + TOLERANCE
            ):
                faded.append(run)
        return self._close(faded) if faded else faded

    def _close(self, strays: list[Hold]) -> list[Hold]:
        for stray in strays:
            del self._runs[stray.label]
        self._count_misreads(strays)
        return strays

    def _count_misreads(self, strays: list[Hold]) -> None:
        fading, self._stray_time = self._fading(), self._time
        self._stray_seconds *= fading
        self._stray_count *= fading
        for stray in strays:
            self._stray_seconds += stray.accepted_seconds
            self._stray_count += stray.accepted_frames > 0

    def _fading(self) -> float:
        return math.exp((self._stray_time - self._time) / NOISE_MEMORY)
