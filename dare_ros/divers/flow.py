"""How fast each part of the picture moves sideways, which parts two divers of one look."""

from collections import deque

import cv2
import numpy as np

from dare_ros.stereo.thumbnails import thumbnail
from onboard_common.arrays import Array

SHORTEST, LONGEST = 0.08, 0.35  # seconds between the two pictures that are compared


class Flow:
    """By dense inverse search (Kroeger and others, 2016)."""

    def __init__(self, size: tuple[int, int]) -> None:
        self._size = (2 * size[0], 2 * size[1])
        self._earlier: deque[tuple[float, Array]] = deque(maxlen=16)
        self._search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._search.setFinestScale(1)

    def speeds(self, picture: Array, now: float) -> Array | None:
        """At `size`, to the right, in widths a second. None without a recent picture."""
        small = thumbnail(picture, self._size)
        recent = [each for each in self._earlier if SHORTEST <= now - each[0] <= LONGEST]
        self._earlier.append((now, small))
        if not recent:
            return None
        then, before = recent[-1]
        back = self._search.calc(small, before, np.empty(0))
        return np.asarray(back[::2, ::2, 0] / ((then - now) * self._size[0]))
