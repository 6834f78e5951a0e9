"""Keep one time line for the tracker, although the cameras' stamps may disagree or jump.

The tracker's time is the newest stamp that it has accepted. A stamp within `MAX_CLOCK_OFFSET` of
that time is taken to come from the same clock. Any other stamp is a fault, and `Timing` lists the
ways to handle one. None of them lets one camera's bad clock remove the other camera's robots.
"""

from enum import Enum, auto

MAX_CLOCK_OFFSET = 1.0  # seconds
MAX_CAMERAS = 16  # bounds the memory if a publisher keeps changing its frame_id


class Timing(Enum):
    """How a frame's stamp relates to the tracker's time."""

    USABLE = auto()
    """The stamp is near the tracker's time, or every camera has jumped ahead. Use it."""

    JUMPED = auto()
    """This camera's stamp has just jumped, and another camera's has not. Skip the frame."""

    OTHER_CLOCK = auto()
    """This camera runs on another clock. Ignore the stamp, and take the frame as seen now."""

    TAKES_OVER = auto()
    """The tracker's clock has stopped while this one runs on. Follow this one from now on."""

    REWOUND = auto()
    """Every camera has jumped back, as when a bag loops. Start afresh."""


class CameraClocks:
    """The latest stamp of each camera, and the tracker's own time. Stamps are in nanoseconds."""

    def __init__(self) -> None:
        self.now: int | None = None
        self._latest: dict[str, int] = {}
        self._stalled_seconds = 0.0  # by which other clocks have advanced since `now` last did

    def check(self, camera: str, stamp: int) -> tuple[Timing, float]:
        """Record a frame's stamp. Return its timing, and the seconds since that camera's last."""
        if len(self._latest) > MAX_CAMERAS:
            self._latest.clear()
        period = (stamp - self._latest.get(camera, stamp)) / 1e9
        self._latest[camera] = stamp
        return self._classify(camera, stamp, period), period

    def _classify(self, camera: str, stamp: int, period: float) -> Timing:
        if self.now is None or self.is_in_sync(camera):
            return Timing.USABLE

        # This camera is on another clock. If that one runs on while ours stands still, follow it.
        if 0 < period <= MAX_CLOCK_OFFSET:
            self._stalled_seconds += period
        if self._stalled_seconds > MAX_CLOCK_OFFSET:
            return Timing.TAKES_OVER

        # Another camera is still on our clock, so the tracker's time must not change.
        if any(map(self.is_in_sync, self._latest)):
            if abs(period) > MAX_CLOCK_OFFSET:
                return Timing.JUMPED
            return Timing.OTHER_CLOCK

        # Every camera has left our clock. A jump ahead is only a long pause.
        if stamp < self.now:
            return Timing.REWOUND
        return Timing.USABLE

    def is_in_sync(self, camera: str) -> bool:
        """Return whether the camera's latest stamp is near the tracker's time."""
        return self.now is None or abs(self._latest[camera] - self.now) <= MAX_CLOCK_OFFSET * 1e9

    def set_time(self, stamp: int | None) -> None:
        """Make `stamp` the tracker's time. With None, the next frame's stamp will be."""
        if stamp != self.now:
            self._stalled_seconds = 0.0
        self.now = stamp
