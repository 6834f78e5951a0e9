"""Detect the immediate signs, such as stop, which act by themselves once held for long enough.

The detector reads every hand in every frame, and keeps its own time. It needs no grammar, no
tracked diver, no accepted frame and no usable stamps, so no fault elsewhere can disable it.
A *showing* is one hand's display of one sign, which brief dropouts do not interrupt.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from dare_ros.caddian.clock import ROUNDING
from dare_ros.caddian.decoder.evidence import FrameLabels
from dare_ros.caddian.language import Language
from dare_ros.caddian.reports import NOBODY, Span

ANYONE = -1  # in place of a track id: all hands together, so that a changing id loses no time
Hands = Sequence[tuple[int, FrameLabels]]  # each with its track id; several may be NOBODY's
MayBeDigit = Callable[[str, int], bool]  # takes a sign and a track id


@dataclass(frozen=True)
class StopSettings:
    """The stop detector's parameters. How long a sign must be held is part of the language."""

    # The score at which an unaccepted frame counts. A clear palm that is cut off, or has no diver,
    # scores about 0.45. More gives fewer false stops, and loses a palm that is very near.
    min_score: float = 0.3
    # The share of the hold time in which the sign must be seen. More ignores more flickers.
    min_share: float = 0.5
    # Seconds without the sign that end a showing. More bridges longer dropouts, and makes a diver
    # wait longer before the sign acts again.
    release_time: float = 0.45
    # The most seconds for which a sign is taken to have been held before its first frame. More
    # stops sooner on a slow camera.
    max_lead: float = 0.5
    # Seconds. No camera is faster, so a smaller step of the stamps means that they are broken.
    min_stamp_step: float = 0.001
    # The least seconds that a frame with a broken stamp counts for. More stops sooner then.
    nominal_period: float = 0.1


@dataclass(frozen=True)
class Detection:
    """An immediate sign that has been held for long enough."""

    sign: str
    diver_id: int  # zero if unknown
    confidence: float
    span: Span


class _Sighting(NamedTuple):
    """One frame of a showing."""

    time: float
    seconds: float  # that the frame covers
    score: float


@dataclass
class _Showing:
    """One hand's display of one sign. Times are seconds on the detector's own clock."""

    began: float
    first_stamp: int
    sightings: deque[_Sighting] = field(default_factory=deque)
    raised_at: float = 0.0  # when the hand last showed the sign, or one that looks like it
    has_acted: bool = False

    def add(self, sighting: _Sighting, window: float) -> None:
        """Add a frame. Keep only the last `window` seconds, so an old flicker delays nothing."""
        self.sightings.append(sighting)
        oldest = sighting.time - window + ROUNDING
        while len(self.sightings) > 2 and self.sightings[0].time <= oldest:
            self.sightings.popleft()

    def was_seen_for(self, seconds: float) -> bool:
        """Return whether the kept frames cover that many seconds. One frame is never enough."""
        seen = sum(each.seconds for each in self.sightings)
        return len(self.sightings) > 1 and seen + ROUNDING >= seconds


class StopDetector:
    """Follows every showing of the language's immediate signs."""

    def __init__(self, language: Language, settings: StopSettings) -> None:
        self._settings = settings
        self._rules, self._digits = language.immediate, language.digits
        self._showings: dict[tuple[str, int], _Showing] = {}  # by sign and track id
        self._now = 0.0  # seconds
        self._stamp: int | None = None

    @property
    def is_shown(self) -> bool:
        """Whether any hand shows an immediate sign at present."""
        return bool(self._showings)

    def may_soon_act(self, diver_id: int) -> bool:
        """Return whether this diver, or a hand without one, has a showing that is yet to act."""
        return any(
            owner in (diver_id, NOBODY) and not showing.has_acted
            for (_, owner), showing in self._showings.items()
        )

    def rearm(self) -> None:
        """Let a sign that is still held act again, because a command has lifted the stop."""
        for showing in self._showings.values():
            showing.has_acted = False

    def update(
        self, stamp: int, idle_seconds: float, hands: Hands, may_be_digit: MayBeDigit
    ) -> list[Detection]:
        """Take one frame, and return the signs that act now. Each acts once in a showing.

        `idle_seconds` is the time since the last frame arrived, by a steady clock. `may_be_digit`
        can only lengthen the hold that is needed.
        """
        seconds = self._advance(stamp, idle_seconds)
        min_score = self._settings.min_score
        hands = [(key, hand) for key, hand in hands if hand.accepted or hand.score >= min_score]
        detections = []
        for sign in self._rules:
            scores = _best_scores(sign, hands)
            if not scores:
                continue
            self._extend_showings(sign, scores, stamp, seconds)
            if detection := self._detect(sign, scores, stamp, may_be_digit):
                detections.append(detection)
        self._end_showings(hands)
        return detections

    def _advance(self, stamp: int, idle_seconds: float) -> float:
        """Return the seconds that this frame covers: by the stamps, unless they are broken."""
        seconds = 0.0 if self._stamp is None else (stamp - self._stamp) / 1e9
        if seconds < self._settings.min_stamp_step:
            seconds = max(self._settings.nominal_period, idle_seconds)
        self._stamp, self._now = stamp, self._now + seconds
        return seconds

    def _extend_showings(
        self, sign: str, scores: dict[int, float], stamp: int, seconds: float
    ) -> None:
        """Add this frame to the showing of each hand in `scores`, and to that of ANYONE."""
        for diver_id, score in (scores | {ANYONE: max(scores.values())}).items():
            if (sign, diver_id) not in self._showings:
                began = self._now - min(seconds, self._settings.max_lead)
                self._showings[sign, diver_id] = _Showing(began, stamp)
            sighting = _Sighting(self._now, seconds, score)
            self._showings[sign, diver_id].add(sighting, self._rules[sign].hold)

    def _detect(
        self, sign: str, scores: dict[int, float], stamp: int, may_be_digit: MayBeDigit
    ) -> Detection | None:
        """Return the first showing of `sign` that is now long and steady enough, if any."""
        rule = self._rules[sign]
        in_number = {diver_id: may_be_digit(sign, diver_id) for diver_id in scores}
        in_number[ANYONE] = any(in_number.values())
        for diver_id, is_digit in in_number.items():
            showing = self._showings[sign, diver_id]
            hold = max(rule.hold, rule.hold_as_digit) if is_digit else rule.hold
            if showing.has_acted or self._now - showing.began + ROUNDING < hold:
                continue
            if showing.was_seen_for(self._settings.min_share * rule.hold):
                for (shown, _), each in self._showings.items():
                    each.has_acted |= shown == sign
                owner = max(scores, key=scores.__getitem__) if diver_id == ANYONE else diver_id
                confidence = fmean(each.score for each in showing.sightings)
                return Detection(sign, owner, confidence, Span(showing.first_stamp, stamp))
        return None

    def _end_showings(self, hands: Hands) -> None:
        """Drop the showings that are over. Digits look alike, so one does not end another's."""
        for (sign, owner), showing in list(self._showings.items()):
            alike = self._digits if sign in self._digits else (sign,)
            if any(owner in (key, ANYONE) and hand.label in alike for key, hand in hands):
                showing.raised_at = self._now
            elif self._now - showing.raised_at > self._settings.release_time:
                del self._showings[sign, owner]


def _best_scores(sign: str, hands: Hands) -> dict[int, float]:
    """Return the best score, from 0 to 1, of each track id that shows `sign`."""
    scores: dict[int, float] = {}
    for diver_id, hand in hands:
        if hand.label == sign:
            score = min(hand.score, 1.0) if hand.score > 0 else 0.0  # NaN becomes 0
            scores[diver_id] = max(score, scores.get(diver_id, 0.0))
    return scores
