"""From what each frame shows to one event for as long as it stays in view."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace

from onboard_common.arrays import Array, Box
from onboard_common.review.events import Event, Tile, crop_jpeg
from onboard_common.review.page import Page


@dataclass
class _Stay:
    event: Event  # as at its best frame
    start: float
    end: float
    score: float = -math.inf


class Presence:
    """A stay ends after `max_gap` seconds unseen."""

    def __init__(self, page: Page, max_gap: float) -> None:
        self._page, self._max_gap = page, max_gap
        self._stays: dict[Hashable, _Stay] = {}

    def see(
        self,
        key: Hashable,
        event: Event,
        score: float = 0,
        picture: Array | None = None,
        box: Box | None = None,
    ) -> None:
        """`event` is of one frame. The best frame gives the stay its words and its crop.

        With a key of None, as in a still picture, the event stands alone.
        """
        stay = self._stays.get(key) or _Stay(event, event.start, event.end)
        stay.end = event.end
        if score > stay.score:
            jpeg = crop_jpeg(picture, box) if picture is not None and box else None
            tile = Tile(jpeg, event.title, ", ".join(event.notes), event.tone)
            stay.event, stay.score = replace(event, tiles=[tile] if box else []), score
        if key is None:
            self._page.add(stay.event)
        else:
            self._stays[key] = stay

    def advance(self, seconds: float = math.inf) -> None:
        """Call it before each frame's sightings, and without a time after the last."""
        for key, stay in list(self._stays.items()):
            if seconds - stay.end > self._max_gap:
                del self._stays[key]
                self._page.add(replace(stay.event, start=stay.start, end=stay.end))
