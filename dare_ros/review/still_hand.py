"""Follow one raised hand for as long as it keeps its place and its shape."""

import math
from collections import deque

import cv2
import numpy as np

from dare_ros.divers.in_view import size_of
from dare_ros.observer import DiverObservation
from dare_ros.signs.crops import crop_window
from onboard_common.arrays import Array, Box
from onboard_common.detection.boxes import centre_of

SHOULDERS = 1.0  # head sizes below the head's centre
SIDE, SLACK = 32, 10  # pixels: of the hand as it is compared, and how far it may move in a frame
# Correlations with the hand of MEMORY seconds before. Other shapes reach 0.75, but a real hand
# that wobbles falls to 0.6: at first that is allowed, so that it gives a hold at all.
SAME_SHAPE, WOBBLING = 0.8, 0.6
MEMORY, SETTLING, MAX_UNFOUND = 0.4, 0.9, 0.5  # seconds


def raised_hands(seen: DiverObservation) -> list[Box]:
    """Best first: one that is read, those found as raised, and any other that is held high."""
    read = [seen.action.hand.box] if seen.action.hand and seen.action.accepted else []
    plain = [hand.box for hand in seen.raised if hand.is_plain]
    high = [
        box
        for box, _ in seen.hands
        for diver in seen.divers or ()
        if diver.head
        and math.dist(centre_of(box), centre_of(diver.head)) < size_of(diver.box)
        and np.subtract(centre_of(diver.head), centre_of(box)) @ diver.up
        < SHOULDERS * size_of(diver.head) * math.hypot(*diver.up)
    ]
    return [*read, *plain, *high]


class StillHand:
    def __init__(self, seconds: float, picture: Array, box: Box) -> None:
        self.box, self._since, self._found_at = box, seconds, seconds
        self._looks = deque([(seconds, self._look(picture, 0))], maxlen=100)

    def _look(self, picture: Array, slack: int) -> Array:
        x0, y0, x1, y1 = self.box
        x, y = (x1 - x0) * slack / SIDE, (y1 - y0) * slack / SIDE
        window = crop_window(picture, (x0 - x, y0 - y, x1 + x, y1 + y), SIDE + 2 * slack)
        return cv2.GaussianBlur(cv2.cvtColor(window, cv2.COLOR_BGR2GRAY), (3, 3), 0)

    def follow(self, seconds: float, picture: Array, raised: list[Box]) -> bool:
        """False once it has moved or changed. It goes by the pixels, since boxes jitter."""
        while len(self._looks) > 1 and self._looks[1][0] <= seconds - MEMORY:
            self._looks.popleft()
        fits = cv2.matchTemplate(
            self._look(picture, SLACK), self._looks[0][1], cv2.TM_CCOEFF_NORMED
        )
        _, best, _, place = cv2.minMaxLoc(fits)
        shift = (np.array(place) - SLACK) / SIDE * np.subtract(self.box[2:], self.box[:2])
        self.box = tuple((self.box + np.tile(shift, 2)).tolist())
        if any(
            math.dist(centre_of(b), centre_of(self.box)) < size_of(self.box) / 2 for b in raised
        ):
            self._found_at = seconds
        self._looks.append((seconds, self._look(picture, 0)))
        least = WOBBLING if seconds - self._since < SETTLING else SAME_SHAPE
        return best >= least and seconds - self._found_at <= MAX_UNFOUND
