"""Notice from the pictures that a stereo camera's left and right views are swapped.

Near things lie further right in the left view, and block matching searches only in that direction.
So it matches far more pixels when it is given the views in their true order.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from dare_ros.stereo.thumbnails import thumbnail
from onboard_common.arrays import Array
from onboard_common.images.frames import Frame

_SUBPIXELS = 16  # OpenCV gives disparities as integers, in sixteenths of a pixel


@dataclass(frozen=True)
class SwapCheckSettings:
    """When block matching shows the order of the views. Pixels are those of the thumbnails."""

    # Width and height of the thumbnails. Raising it sees farther things and is slower.
    thumbnail_size: tuple[int, int] = (160, 96)
    # Pixels searched; a multiple of 16. Raising it sees nearer things.
    max_disparity: int = 48
    # Pixels. Far things match in either order. Raising it counts only nearer ones.
    min_disparity: float = 1.5
    # Pixels on the side of the matching window. Raising it matches fainter texture.
    block_side: int = 9
    # Percent by which the best match must beat the second best. Raising it matches fewer pixels.
    uniqueness: int = 25
    # Pixels in the smallest matched patch that counts. Raising it ignores larger things.
    min_patch_area: int = 100
    # The share of the pixels that the better order must match. Raising it decides fewer pairs.
    min_share: float = 0.02
    # How many times more pixels it must match than the other order. Raising it decides fewer.
    min_ratio: float = 3.0
    # Pairs in a row that must agree to change the verdict. Raising it makes it steadier.
    votes: int = 3
    # Pairs skipped after one that changes nothing. Raising it saves time and delays the verdict.
    pairs_between_checks: int = 30


DEFAULTS = SwapCheckSettings()


class SwapCheck:
    """Looks at a pair now and then, and changes its verdict only when several in a row agree.

    Attributes:
        swapped: The verdict. It starts as False.
    """

    def __init__(self, settings: SwapCheckSettings = DEFAULTS) -> None:
        self.swapped = False
        self._settings = settings
        self._votes_to_change = 0
        self._pairs_to_skip = 0

    def add(self, left: Frame, right: Frame) -> None:
        """Take the next pair."""
        if self._pairs_to_skip:
            self._pairs_to_skip -= 1
            return
        vote = looks_swapped(left, right, self._settings)
        disagrees = vote is not None and vote != self.swapped
        self._votes_to_change = self._votes_to_change + 1 if disagrees else 0
        if self._votes_to_change == self._settings.votes:
            self.swapped = not self.swapped
            self._votes_to_change = 0
        if not self._votes_to_change:
            self._pairs_to_skip = self._settings.pairs_between_checks


def looks_swapped(left: Frame, right: Frame, settings: SwapCheckSettings = DEFAULTS) -> bool | None:
    """Return whether one pair matches better when exchanged, or None if it shows neither order."""
    first, second = (thumbnail(frame.bgr(), settings.thumbnail_size) for frame in (left, right))
    as_given = _matched_share(first, second, settings)
    exchanged = _matched_share(second, first, settings)
    worse, better = sorted((as_given, exchanged))
    if better < max(settings.min_share, settings.min_ratio * worse):
        return None
    return exchanged > as_given


def _matched_share(left: Array, right: Array, settings: SwapCheckSettings) -> float:
    """Return the share of the pixels that block matching finds on something near."""
    matcher = cv2.StereoBM.create(settings.max_disparity, settings.block_side)
    matcher.setUniquenessRatio(settings.uniqueness)
    matcher.setSpeckleWindowSize(settings.min_patch_area)
    matcher.setSpeckleRange(_SUBPIXELS)
    return float(np.mean(matcher.compute(left, right) >= _SUBPIXELS * settings.min_disparity))
