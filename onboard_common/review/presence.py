"""Merge the sightings of something in many frames into one event on the review page."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace

from onboard_common.arrays import Array, Box
from onboard_common.review.events import Event, Tile, crop_jpeg
from onboard_common.review.page import Page


@dataclass
class _Appearance:
    """One unbroken stretch of time for which something was in view."""

    event: Event  # of the frame with the best score
    start: float
    end: float
    score: float = -math.inf


class Presence:
    """Adds an event to the page for each thing once it has been unseen for `max_gap` seconds."""

    def __init__(self, page: Page, max_gap: float) -> None:
        self._page, self._max_gap = page, max_gap
        self._appearances: dict[Hashable, _Appearance] = {}

    def see(
        self,
        key: Hashable,
        event: Event,
        score: float = 0,
        picture: Array | None = None,
        box: Box | None = None,
    ) -> None:
        """Note one frame's sighting of the thing that `key` identifies.

        The frame with the best `score` supplies the merged event's text, and its picture is cropped
        from `picture` around `box`. A sighting whose key is None is added to the page by itself.
        """
        appearance = self._appearances.get(key) or _Appearance(event, event.start, event.end)
        appearance.end = event.end
        if score > appearance.score:
            jpeg = crop_jpeg(picture, box) if picture is not None and box else None
            tile = Tile(jpeg, event.title, ", ".join(event.notes), event.tone)
            appearance.event, appearance.score = replace(event, tiles=[tile] if box else []), score
        if key is None:
            self._page.add(appearance.event)
        else:
            self._appearances[key] = appearance

    def advance(self, seconds: float = math.inf) -> None:
        """Add the finished events to the page.

        Call this with each frame's time before its sightings, and once more without a time at the
        end.
        """
        for key, appearance in list(self._appearances.items()):
            if seconds - appearance.end > self._max_gap:
                del self._appearances[key]
                self._page.add(
                    replace(appearance.event, start=appearance.start, end=appearance.end)
                )
