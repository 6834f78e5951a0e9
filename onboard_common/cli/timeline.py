"""The summary of a recording: what was in view and what happened, in time order."""

import math
from collections.abc import Hashable
from dataclasses import dataclass

from onboard_common.progress import printable


def timed_line(seconds: float, text: str) -> str:
    """Format an event with its time from the recording's start."""
    return f"{seconds:8.1f} s  {printable(text)}"


@dataclass
class _Appearance:
    """One unbroken stretch of time for which something was in view."""

    name: str
    start: float  # seconds
    end: float  # seconds
    nearest: float = math.inf  # metres
    farthest: float = -math.inf  # metres

    def __str__(self) -> str:
        text = f"{self.name} in view until {self.end:.1f} s"
        if self.nearest > self.farthest:
            return text
        nearest, farthest = f"{self.nearest:.1f}", f"{self.farthest:.1f}"
        distance = nearest if nearest == farthest else f"{nearest} to {farthest}"
        return f"{text}, {distance} m away"


class Timeline:
    """Collects sightings and events, and lists them in the order in which they began.

    All times are seconds from the recording's start. Sightings of one thing are merged into one
    line until it has been out of view for more than `max_gap` seconds.
    """

    def __init__(self, max_gap: float) -> None:
        self._max_gap = max_gap
        self._appearances: list[_Appearance] = []
        self._latest: dict[Hashable, _Appearance] = {}
        self._events: list[tuple[float, str]] = []

    def see(self, seconds: float, key: Hashable, name: str, distance: float | None = None) -> None:
        """Note that the thing identified by `key` is in view, `distance` metres away if known.

        Its line uses the latest `name`, so the name may improve as more is learnt.
        """
        appearance = self._latest.get(key)
        if appearance is None or seconds - appearance.end > self._max_gap:
            appearance = self._latest[key] = _Appearance(name, seconds, seconds)
            self._appearances.append(appearance)
        appearance.name, appearance.end = name, seconds
        if distance is not None and math.isfinite(distance):
            appearance.nearest = min(appearance.nearest, distance)
            appearance.farthest = max(appearance.farthest, distance)

    def add(self, seconds: float, text: str) -> None:
        """Note an event that has no duration."""
        self._events.append((seconds, text))

    def lines(self) -> list[str]:
        """Return one printable line for each appearance and each event."""
        entries = [(each.start, str(each)) for each in self._appearances] + self._events
        return [timed_line(*entry) for entry in sorted(entries, key=lambda entry: entry[0])]
