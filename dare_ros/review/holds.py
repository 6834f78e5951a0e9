"""Cut a recording into what a person would label: signs, unknown hand shapes and rests."""

import math
from dataclasses import dataclass

from dare_ros.caddian.language import UNKNOWN
from dare_ros.observer import DiverObservation
from dare_ros.review.still_hand import StillHand, raised_hands
from dare_ros.signs.tree import NONE, POSES
from onboard_common.arrays import Array, Box

# All in seconds.
MIN_HOLD = 0.5
MAX_FRAME_GAP = 0.7
MARGIN = 0.15  # at each end of a rest or an unknown shape, where the hand may be on its way
LONGEST_REST, REST_PERIOD = 6.0, 30.0  # of a long rest, only so much of each period is listed


@dataclass(frozen=True)
class Held:
    """Seconds of its first and its last frame."""

    start: float
    end: float
    label: str  # a model's, UNKNOWN or NONE
    sight: tuple[Array, Box] | None = None  # one of its pictures, and the hand or diver in it


@dataclass
class _Segment:
    start: float
    last: float
    is_rest: bool
    frames: int = 0
    label: str = ""  # the one that was accepted in it
    accepted: int = 0  # frames
    read: tuple[float, float] = (0, 0)  # the first and the last of them
    inner: float = math.inf  # the first frame that is past the margin
    sight: tuple[Array, Box] | None = None

    def extend(self, seconds: float, label: str) -> None:
        if seconds - self.start >= MARGIN:
            self.inner = min(self.inner, seconds)
        if label:
            self.read = (self.read[0] if self.label else seconds, seconds)
            self.label, self.accepted = label, self.accepted + 1
        self.last, self.frames = seconds, self.frames + 1


class HoldFinder:
    """What it returns is in order and never overlaps."""

    def __init__(self) -> None:
        self._hand: StillHand | None = None
        self._segment: _Segment | None = None

    def add(self, seconds: float, seen: DiverObservation, picture: Array) -> Held | None:
        """Take the left view in BGR. Returns what ended before it."""
        action, raised, segment = seen.action, raised_hands(seen), self._segment
        is_still = self._hand is not None and self._hand.follow(seconds, picture, raised)
        # A pose is the whole body's, and does not name a raised hand.
        label = action.label if action.accepted and not (raised and action.label in POSES) else ""
        is_rest = not (label or raised or is_still) and action.label in (NONE, *POSES)
        goes_on = False
        if segment and seconds - segment.last <= MAX_FRAME_GAP:
            is_same = action.label == segment.label
            is_other = label and segment.label and not is_same
            goes_on = is_rest if segment.is_rest else is_same or (is_still and not is_other)
        ended = None
        if not segment or not goes_on or seconds - segment.start >= REST_PERIOD:
            ended = self.finish()
            segment = self._segment = _Segment(seconds, seconds, is_rest)
        if not (is_still and goes_on):
            self._hand = StillHand(seconds, picture, raised[0]) if raised else None
        segment.extend(seconds, label)
        subject = self._hand or next(iter(seen.divers or ()), None)
        if subject and seconds - segment.start <= MIN_HOLD:
            segment.sight = picture, subject.box
        return ended

    def finish(self) -> Held | None:
        """What has not ended yet."""
        segment, self._segment = self._segment, None
        if segment is None:
            return None
        end = segment.last - MARGIN
        if segment.is_rest:
            end = min(segment.start + LONGEST_REST, end)
            return Held(segment.inner, end, NONE, segment.sight) if segment.inner <= end else None
        if segment.last - segment.start < MIN_HOLD:
            return None
        if 2 * segment.accepted >= segment.frames:
            return Held(*segment.read, segment.label, segment.sight)
        return Held(min(segment.inner, end), end, UNKNOWN, segment.sight)
