"""Draft a recording's labels: cut it into held signs, unknown hand shapes and rests.

A segment lasts for as long as the model gives one label, or a raised hand keeps its place and its
shape. So a sign that the model does not know yet still gets a row, which a person can then name.
A stretch with no raised hand is a rest only if both hands were found, since a missed one may sign.
"""

import math
from dataclasses import dataclass, field
from itertools import pairwise

from dare_ros.caddian.language import UNKNOWN
from dare_ros.observer import DiverObservation
from dare_ros.review.still_hand import StillHand, raised_hands, sees_both_hands
from dare_ros.signs.tree import NONE, POSES
from onboard_common.arrays import Array, Box

UNSEEN = "unseen"  # the label of a stretch in which a hand may have signed without being found


@dataclass(frozen=True)
class LabelDraftSettings:
    """Which segments become rows of the draft. All values are seconds."""

    # The shortest sign or shape that gets a row. Raising it drops more brief ones.
    min_hold: float = 0.5
    # A longer gap between two frames ends a segment. Raising it suits slower cameras.
    max_frame_gap: float = 0.7
    # Cut from both ends of a rest or an unknown shape, where the hand may still be moving.
    # Raising it gives cleaner and shorter rows.
    margin: float = 0.15
    # A longer segment is cut in two. Raising it gives a long rest fewer rows.
    max_segment: float = 30.0
    # The most that is listed of one segment of rest. Raising it gives more frames of `none`.
    max_rest: float = 6.0


SETTINGS = LabelDraftSettings()


@dataclass(frozen=True)
class Held:
    """One row of the label draft."""

    start: float  # the seconds of its first frame
    end: float  # the seconds of its last frame
    label: str  # one of the model's labels, UNKNOWN, UNSEEN or NONE
    example: tuple[Array, Box] | None = None  # one of its pictures, and the part of it to show


@dataclass
class _Segment:
    """The frames so far of what may become one row. Times are seconds."""

    start: float
    end: float
    is_rest: bool
    frames: int = 0
    label: str = ""  # the label that was accepted in it, if any
    accepted_frames: int = 0
    first_accepted: float = 0
    last_accepted: float = 0
    first_past_margin: float = math.inf
    example: tuple[Array, Box] | None = None
    both_hands_at: list[float] = field(default_factory=list)  # when a rest showed both hands

    def extend(self, seconds: float, accepted_label: str) -> None:
        """Add a frame. `accepted_label` is empty if the model accepted nothing in it."""
        if seconds - self.start >= SETTINGS.margin:
            self.first_past_margin = min(self.first_past_margin, seconds)
        if accepted_label:
            if not self.label:
                self.first_accepted = seconds
            self.last_accepted = seconds
            self.label = accepted_label
            self.accepted_frames += 1
        self.end = seconds
        self.frames += 1

    def as_row(self) -> Held | None:
        """Return the segment's row, or None if it is too short to have one."""
        start, end = self.first_past_margin, self.end - SETTINGS.margin
        if self.is_rest:
            return self._rest_row(start, end) if start <= end else None
        if self.end - self.start < SETTINGS.min_hold:
            return None
        if self.accepted_frames >= self.frames / 2:
            return Held(self.first_accepted, self.last_accepted, self.label, self.example)
        return Held(min(start, end), end, UNKNOWN, self.example)

    def _rest_row(self, start: float, end: float) -> Held:
        """Return a row of NONE, or of UNSEEN if a hand was missed for long enough to sign."""
        listed_end = min(self.start + SETTINGS.max_rest, end)
        seen = [each for each in self.both_hands_at if start <= each <= listed_end]
        gaps = (later - earlier for earlier, later in pairwise([start, *seen, listed_end]))
        if seen and max(gaps) <= SETTINGS.min_hold:
            return Held(start, listed_end, NONE, self.example)
        return Held(start, end, UNSEEN, self.example)


class HoldFinder:
    """Drafts labels frame by frame. Its rows come in order of time, and never overlap."""

    def __init__(self) -> None:
        self._hand: StillHand | None = None
        self._segment: _Segment | None = None

    def add(self, seconds: float, seen: DiverObservation, picture: Array) -> Held | None:
        """Take the next frame, with its left view in BGR. Return the row that it ends, if any."""
        action, raised = seen.action, raised_hands(seen)
        is_still = self._hand is not None and self._hand.follow(seconds, picture, raised)
        # A pose describes the whole body, so it must not name what a raised hand shows.
        is_named = action.accepted and not (raised and action.label in POSES)
        accepted_label = action.label if is_named else ""
        is_rest = not (accepted_label or raised or is_still) and action.label in (NONE, *POSES)

        continues = self._continues(seconds, action.label, is_named, is_rest, is_still)
        segment, ended = self._segment, None
        if not segment or not continues or seconds - segment.start >= SETTINGS.max_segment:
            ended = self.finish()
            segment = self._segment = _Segment(seconds, seconds, is_rest)
        if not (is_still and continues):
            self._hand = StillHand(seconds, picture, raised[0]) if raised else None

        segment.extend(seconds, accepted_label)
        if is_rest and sees_both_hands(seen):
            segment.both_hands_at.append(seconds)
        if seconds - segment.start <= SETTINGS.min_hold:
            subject = self._hand or next(iter(seen.divers or ()), None)
            height, width = picture.shape[:2]
            segment.example = picture, subject.box if subject else (0, 0, width, height)
        return ended

    def finish(self) -> Held | None:
        """End the current segment, and return its row if it has one."""
        segment, self._segment = self._segment, None
        return segment.as_row() if segment else None

    def _continues(
        self, seconds: float, label: str, is_named: bool, is_rest: bool, is_still: bool
    ) -> bool:
        """Return whether a frame belongs to the current segment."""
        segment = self._segment
        if not segment or seconds - segment.end > SETTINGS.max_frame_gap:
            return False
        if segment.is_rest:
            return is_rest
        # A hand that keeps still continues the segment, unless it is now read as another sign.
        return label == segment.label or (is_still and not (is_named and segment.label))
