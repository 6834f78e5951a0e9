"""Run the detector again on an enlarged crop of a far diver, to find their hands.

The detector shrinks a frame so much that it misses a hand that the sign reader could still read.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from dare_ros.divers.boxes import overlap_of, size_of
from dare_ros.divers.findings import Diver, InView
from dare_ros.divers.upright import Detect
from onboard_common.arrays import Array, Box
from onboard_common.detection.boxes import centre_of


@dataclass(frozen=True)
class ZoomSettings:
    """Which diver is looked at again. A size is the square root of a box's or a frame's area."""

    max_share: float = 0.35
    """A diver is far below this share of the frame's size. Raising it slows more frames."""
    zoomed_share: float = 0.55
    """The share of the crop's size that the diver fills."""
    min_pixels: float = 80
    """A smaller diver's hands have too few pixels to be read."""
    same_hand_overlap: float = 0.3
    """Boxes from the frame and from the crop that overlap by more than this are one hand."""


SETTINGS = ZoomSettings()


def with_far_hands(picture: Array, view: InView, detect: Detect, min_score: float) -> InView:
    """Return the view with better hand boxes for the nearest diver who may sign, if they are far.

    Only divers who score `min_score` count. A hand that the crop does not show again is kept.
    """
    facing = [each for each in view.divers if each.score >= min_score and _may_sign(each)]
    nearest = max((each.box for each in facing), key=size_of, default=None)
    if nearest is None or not (window := _window_around(nearest, picture.shape[1::-1])):
        return view
    x0, y0, x1, y1 = window
    zoomed = detect(picture[y0:y1, x0:x1])

    def in_picture(box: Box) -> Box:
        return box[0] + x0, box[1] + y0, box[2] + x0, box[3] + y0

    hands = [(in_picture(box), score) for box, score in zoomed.hands]
    raised = [replace(hand, box=in_picture(hand.box)) for hand in zoomed.raised]
    hands += [each for each in view.hands if _is_new(each[0], [box for box, _ in hands])]
    raised += [each for each in view.raised if _is_new(each.box, [hand.box for hand in raised])]
    return replace(
        view,
        hands=sorted(hands, key=lambda each: -each[1]),
        raised=sorted(raised, key=lambda hand: -hand.score),
    )


def _may_sign(diver: Diver) -> bool:
    """Return whether a diver is not swimming away from the camera."""
    return diver.prone < 0.5 or diver.heading[0] > 0.5


def _window_around(box: Box, size: tuple[int, ...]) -> list[int] | None:
    """Return the crop's corners in a picture of `size`, or None if a crop would not help."""
    frame_size = math.sqrt(math.prod(size))
    if not SETTINGS.min_pixels <= size_of(box) < SETTINGS.max_share * frame_size:
        return None
    sides = np.multiply(size, size_of(box) / frame_size / SETTINGS.zoomed_share)
    corner = np.clip(centre_of(box) - sides / 2, 0, size - sides)
    return [round(each) for each in (*corner, *(corner + sides))]


def _is_new(box: Box, others: list[Box]) -> bool:
    return all(overlap_of(box, each) <= SETTINGS.same_hand_overlap for each in others)
