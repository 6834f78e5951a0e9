"""Time the frames by their stamps alone, so that a replay at any speed gives the same result."""

from typing import NamedTuple

from dare_ros.caddian.reports import Refusal

ROUNDING = 1e-6  # seconds by which a sum of frame periods may fall short
MAX_UNTIMED_FRAMES = 10  # in a row; from then on the fault is reported as a lasting one


class StreamBreak(NamedTuple):
    """A fault of the stamps, across which no sign can be timed."""

    refusal: Refusal
    reason: str


class FrameClock:
    """Gives the time between frames. A gap of more than `max_gap` seconds breaks the stream."""

    def __init__(self, max_gap: float) -> None:
        self._max_gap = max_gap
        self._untimed_frames = 0
        self.stamp: int | None = None  # of the latest frame, in nanoseconds
        self.problem: str | None = None  # why no sign can be timed at present

    def advance(self, stamp: int) -> float | StreamBreak | None:
        """Return the seconds since the last frame, or the fault that breaks the stream.

        None means that the frame should be skipped: it is the first, or it repeats a stamp.
        """
        previous, self.stamp = self.stamp, stamp
        if previous is None:
            return None
        seconds = (stamp - previous) / 1e9
        if 0 < seconds <= self._max_gap:
            self._untimed_frames, self.problem = 0, None
            return seconds
        self._untimed_frames += 1
        if seconds < 0:
            return StreamBreak(Refusal.BAD_STAMPS, "the stamps jumped back")
        if self._untimed_frames >= MAX_UNTIMED_FRAMES:
            refusal, fault = self._lasting_fault(stamp, seconds)
            self.problem = f"{fault}, so signs cannot be timed"
            return StreamBreak(refusal, self.problem)
        if seconds:
            return StreamBreak(Refusal.CAMERA_GAP, f"a camera gap of more than {self._max_gap:g} s")
        return None

    def _lasting_fault(self, stamp: int, seconds: float) -> tuple[Refusal, str]:
        if seconds:
            return Refusal.CAMERA_GAP, f"frames are more than {self._max_gap:g} s apart"
        return Refusal.BAD_STAMPS, f"the stamps {'do not advance' if stamp else 'are zero'}"
