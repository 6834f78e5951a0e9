"""Compact records of the latest frames, kept until it is known which of them the page shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import fmean

from dare_ros.caddian.reports import NO_SPAN, Span
from dare_ros.drawing import marks
from dare_ros.observer import DiverObservation
from onboard_common.arrays import Array
from onboard_common.review.events import Tile, Tone, crop_jpeg, scene_jpeg
from onboard_common.times import clock_time

MIN_CLEAR_SECONDS = 0.5  # a sign that is shown for less is marked as doubtful


@dataclass(frozen=True, slots=True)
class FrameRecord:
    """What was read in one frame, with two small JPEGs of it. A bag of results gives no JPEGs."""

    seconds: float  # since the recording's start
    stamp: int  # nanoseconds
    label: str
    score: float
    accepted: bool
    is_rest: bool  # the label is not a sign of the language
    diver_id: int | None
    crop: bytes | None  # shows the hand, or else a diver, or else the whole frame
    scene: bytes | None  # shows the whole frame with its boxes

    @staticmethod
    def from_observation(
        seconds: float, stamp: int, seen: DiverObservation, is_rest: bool, picture: Array | None
    ) -> "FrameRecord":
        """Return the record of a frame. `picture` is its left view in BGR, if there is one."""
        crop = scene = None
        if picture is not None:
            boxes = marks(seen)
            height, width = picture.shape[:2]
            crop = crop_jpeg(picture, boxes[-1].box if boxes else (0, 0, width, height))
            scene = scene_jpeg(picture, boxes)
        action = seen.action
        return FrameRecord(
            seconds=seconds,
            stamp=stamp,
            label=action.label,
            score=action.score,
            accepted=action.accepted,
            is_rest=is_rest,
            diver_id=action.diver_id,
            crop=crop,
            scene=scene,
        )

    @property
    def tile(self) -> Tile:
        """The frame's crop, captioned with its label, time and score."""
        caption = f"{clock_time(self.seconds)}\n{self.score:.2f}"
        if not self.is_rest:
            caption += ", accepted" if self.accepted else ", not accepted"
        return Tile(self.crop, self.label, caption)


@dataclass(frozen=True, eq=False)
class SignRun:
    """Consecutive frames that show one sign of one diver."""

    frames: Sequence[FrameRecord]

    @property
    def middle(self) -> FrameRecord:
        """The frame that stands for the whole run."""
        return self.frames[len(self.frames) // 2]

    @property
    def seconds(self) -> float:
        """The time from its first frame to its last."""
        return self.frames[-1].seconds - self.frames[0].seconds

    @property
    def tile(self) -> Tile:
        """The middle frame's crop, marked as doubtful if the sign was brief or seldom accepted."""
        middle, frames = self.middle, self.frames
        when = f"{clock_time(frames[0].seconds)}, {self.seconds:.1f} s"
        accepted = sum(frame.accepted for frame in frames)
        mean_score = fmean(frame.score for frame in frames)
        caption = f"{when}\nmean score {mean_score:.2f}\n{accepted} of {len(frames)} accepted"
        is_doubtful = self.seconds < MIN_CLEAR_SECONDS or accepted < len(frames) / 2
        tone: Tone = "doubtful" if is_doubtful else "good"
        return Tile(middle.crop, middle.label, caption, tone)


def sign_runs(frames: Sequence[FrameRecord]) -> list[SignRun]:
    """Return the runs of frames that show one sign of one diver, in order and without the rests."""
    groups = groupby(frames, lambda frame: None if frame.is_rest else (frame.label, frame.diver_id))
    return [SignRun(list(group)) for sign, group in groups if sign is not None]


def frames_in_span(span: Span, frames: Sequence[FrameRecord]) -> Sequence[FrameRecord]:
    """Return those of the frames that lie in a span of stamps.

    Stamps repeat when a bag loops or a clock is broken. The span's latest occurrence is then used.
    """
    if span == NO_SPAN:
        return ()
    end = _last_index_of(span.end, frames)
    if end is None:
        return [frame for frame in frames if span.start <= frame.stamp <= span.end]
    up_to_end = frames[: end + 1]
    start = _last_index_of(span.start, up_to_end)
    if start is None:
        return [frame for frame in up_to_end if frame.stamp >= span.start]
    return up_to_end[start:]


def _last_index_of(stamp: int, frames: Sequence[FrameRecord]) -> int | None:
    return next((i for i in reversed(range(len(frames))) if frames[i].stamp == stamp), None)
