"""From a label on every frame to the signs that the diver held."""

from dataclasses import dataclass

from pydantic import Field, model_validator

from dare_ros.caddian.grammar import DIGITS, SIGNS
from onboard_common.model_folder import Record

MIN_FRAMES = 3
MIN_SHARE = 0.5  # of the frames since a hold began; misreads are scattered, a sign is not
MIN_GUESS_SCORE = 0.5  # below this, an unaccepted label says nothing about the hand
TOLERANCE = 0.005  # seconds, for rounding and jitter in stamps


class HoldSettings(Record):
    hold_time: float = Field(0.3, ge=0.05, le=5, description="Seconds that a sign must be held.")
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

    @model_validator(mode="after")
    def _dropout_is_shorter(self) -> "HoldSettings":
        if self.dropout_time >= self.release_time:
            raise ValueError("dropout_time must be shorter than release_time")
        return self


@dataclass
class Hold:
    """One appearance of a sign. It goes on gathering frames after it has been reported."""

    label: str
    began: float
    first_frame: int
    last_seen: float = 0.0
    last_frame: int = 0
    frames: int = 0
    accepted_frames: int = 0
    accepted_seconds: float = 0.0
    score_sum: float = 0.0
    others_since: int = 0  # frames of other signs since it was last seen
    is_clear: bool = False  # held long and surely enough to count
    may_be_echo: bool = False  # the same digit again, with no clear release before it

    @property
    def score(self) -> float:
        return self.score_sum / self.frames

    def fills_its_span(self, frames: int) -> bool:
        return frames > MIN_SHARE * (self.last_frame - self.first_frame + 1)


class HoldFinder:
    """Reports a clear hold as soon as it is one, and an unclear one when it has ended."""

    def __init__(self, settings: HoldSettings) -> None:
        self._settings = settings
        self._open: dict[str, Hold] = {}
        self._last_clear: Hold | None = None
        self._frame = 0

    def update(
        self, time: float, period: float, label: str, score: float, accepted: bool
    ) -> list[Hold]:
        """Take the frame that covers the `period` seconds up to `time`."""
        self._frame += 1
        is_sign = label in SIGNS and (accepted or score >= MIN_GUESS_SCORE)
        events = self._close_ended(time - period)
        if is_sign:
            hold = self._open.get(label) or self._begin(label, time - period)
            hold.last_seen, hold.last_frame, hold.others_since = time, self._frame, 0
            hold.frames += 1
            hold.score_sum += score
            hold.accepted_frames += accepted
            hold.accepted_seconds += period * accepted
            if not hold.is_clear and self._is_clear(hold):
                hold.is_clear = True
                events += [other for other in self._open.values() if self._was_unclear_sign(other)]
                events.append(hold)
                self._open, self._last_clear = {label: hold}, hold
            if self._last_clear and self._last_clear is not hold:
                self._last_clear.others_since += 1
        return events

    def _begin(self, label: str, began: float) -> Hold:
        hold = Hold(label, began, self._frame)
        last = self._last_clear
        if last and last.label == label:
            unseen_frames = self._frame - last.last_frame - 1
            long_enough = began - last.last_seen >= self._settings.release_time - TOLERANCE
            if not (long_enough and unseen_frames >= 2 and 2 * last.others_since <= unseen_frames):
                if label in DIGITS:
                    hold.may_be_echo = True
                else:  # only digits repeat, so this is the same sign still
                    hold = last
        self._open[label] = hold
        return hold

    def _close_ended(self, now: float) -> list[Hold]:
        ended = [
            hold
            for hold in self._open.values()
            # One missed frame ends no hold, however slow the camera.
            if now - hold.last_seen > self._settings.dropout_time + TOLERANCE
            and self._frame - hold.last_frame > 2
        ]
        for hold in ended:
            del self._open[hold.label]
        return [hold for hold in ended if self._was_unclear_sign(hold)]

    def _is_clear(self, hold: Hold) -> bool:
        return (
            hold.accepted_frames >= MIN_FRAMES
            and hold.accepted_seconds >= self._settings.hold_time - TOLERANCE
            and hold.fills_its_span(hold.frames)
        )

    def _was_unclear_sign(self, hold: Hold) -> bool:
        """Too brief or unsure to count, but too steady to be a misread."""
        return (
            not hold.is_clear
            and hold.frames >= 2
            and hold.last_seen - hold.began >= self._settings.hold_time / 2 - TOLERANCE
            and (hold.frames >= MIN_FRAMES or hold.last_frame - hold.first_frame == 1)
            and hold.fills_its_span(hold.frames)
        )
