"""Follow one raised hand by template matching, for as long as it keeps its place and its shape."""

import math
from collections import deque
from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np

from dare_ros.divers.boxes import distance_to_box, overlap_of, size_of
from dare_ros.divers.findings import Diver
from dare_ros.observer import DiverObservation
from dare_ros.signs.crops import crop_window
from onboard_common.arrays import Array, Box
from onboard_common.detection.boxes import centre_of

_MAX_TEMPLATES = 100  # bounds the memory when the stamps stand still


@dataclass(frozen=True)
class StillHandSettings:
    """When a hand counts as raised, and as keeping still."""

    # Head sizes below the head's centre, down to which a hand is raised.
    # Raising it counts lower hands too.
    shoulder_depth: float = 1.0
    # The overlap from which two boxes may be of one hand. Raising it counts more pairs as two.
    same_hand_overlap: float = 0.5
    # Pixels on the side of the template. Raising it notices finer changes of shape.
    template_side: int = 32
    # Template pixels that the hand may move in one frame. Raising it follows faster hands.
    search_margin: int = 10
    # Seconds by which the template is older than the frame. Raising it notices slower changes.
    template_age: float = 0.4
    # The correlation with the template that means the same shape; other shapes reach 0.75.
    # Raising it splits more signs in two.
    min_correlation: float = 0.8
    # The same for a hand that was just raised, since a real one wobbles down to 0.6.
    # Raising it leaves more unsteady signs with no row.
    settling_correlation: float = 0.6
    # Seconds for which that lower limit holds. Raising it joins more quick signs into one.
    settling_time: float = 0.9
    # Seconds for which the detector may miss the hand. Raising it bridges longer misses.
    max_undetected: float = 0.5


SETTINGS = StillHandSettings()


def raised_hands(seen: DiverObservation) -> list[Box]:
    """Return the boxes of the raised hands in a frame, with the surest first.

    These are the hand whose sign was accepted, those detected as raised, and any other hand that
    is above a diver's shoulders. A hand may be listed more than once.
    """
    accepted = [seen.action.hand.box] if seen.action.hand and seen.action.accepted else []
    detected = [hand.box for hand in seen.raised if hand.is_plain]
    divers = seen.divers or ()
    high = [box for box, _ in seen.hands if any(_is_above_shoulders(box, each) for each in divers)]
    return [*accepted, *detected, *high]


def sees_both_hands(seen: DiverObservation) -> bool:
    """Return whether there is a diver in the frame, and two hands were found on each one."""

    def has_two(diver: Diver) -> bool:
        own = [box for box, _ in seen.hands if distance_to_box(centre_of(box), diver.box) == 0]
        return any(overlap_of(*pair) < SETTINGS.same_hand_overlap for pair in combinations(own, 2))

    return bool(seen.divers) and all(map(has_two, seen.divers or ()))


def _is_above_shoulders(hand: Box, diver: Diver) -> bool:
    """Return whether the hand is near this diver's head, and high along their own up direction."""
    if not diver.head:
        return False
    to_head = np.subtract(centre_of(diver.head), centre_of(hand))
    max_depth = SETTINGS.shoulder_depth * size_of(diver.head) * math.hypot(*diver.up)
    return bool(math.hypot(*to_head) < size_of(diver.box) and to_head @ diver.up < max_depth)


class StillHand:
    """Tracks the pixels of one hand, since the detector's boxes jitter too much to show stillness.

    Attributes:
        box: Where the hand is now, in pixels.
    """

    def __init__(self, seconds: float, picture: Array, box: Box) -> None:
        self.box = box
        self._raised_at = seconds
        self._detected_at = seconds
        self._templates = deque([(seconds, self._cut_patch(picture))], maxlen=_MAX_TEMPLATES)

    def follow(self, seconds: float, picture: Array, raised: list[Box]) -> bool:
        """Find the hand in the next BGR picture, and return False once it has moved or changed.

        `raised` holds the boxes of the raised hands that were detected in that picture.
        """
        correlation = self._move_to_best_match(picture, self._template_at(seconds))
        self._templates.append((seconds, self._cut_patch(picture)))
        centre, radius = centre_of(self.box), size_of(self.box) / 2
        if any(math.dist(centre_of(box), centre) < radius for box in raised):
            self._detected_at = seconds
        is_settling = seconds - self._raised_at < SETTINGS.settling_time
        needed = SETTINGS.settling_correlation if is_settling else SETTINGS.min_correlation
        return correlation >= needed and seconds - self._detected_at <= SETTINGS.max_undetected

    def _template_at(self, seconds: float) -> Array:
        """Return the newest template that is old enough, or else the oldest. Drop older ones."""
        templates = self._templates
        while len(templates) > 1 and templates[1][0] <= seconds - SETTINGS.template_age:
            templates.popleft()
        return templates[0][1]

    def _move_to_best_match(self, picture: Array, template: Array) -> float:
        """Move the box to where the template fits best, and return the correlation there."""
        margin = SETTINGS.search_margin
        patch = self._cut_patch(picture, margin)
        _, best, _, corner = cv2.minMaxLoc(cv2.matchTemplate(patch, template, cv2.TM_CCOEFF_NORMED))
        box_size = np.subtract(self.box[2:], self.box[:2])
        shift = (np.array(corner) - margin) / SETTINGS.template_side * box_size
        self.box = tuple((self.box + np.tile(shift, 2)).tolist())
        return best

    def _cut_patch(self, picture: Array, margin: int = 0) -> Array:
        """Return the box as a blurred grey square, with `margin` more of its pixels all round."""
        x0, y0, x1, y1 = self.box
        side = SETTINGS.template_side
        dx, dy = (x1 - x0) * margin / side, (y1 - y0) * margin / side
        patch = crop_window(picture, (x0 - dx, y0 - dy, x1 + dx, y1 + dy), side + 2 * margin)
        return cv2.GaussianBlur(cv2.cvtColor(patch, cv2.COLOR_BGR2GRAY), (3, 3), 0)
