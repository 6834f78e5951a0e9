"""Notice from the pictures that a stereo camera's left and right are swapped."""

import cv2
import numpy as np

from dare_ros.stereo.thumbnails import thumbnail
from onboard_common.arrays import Array
from onboard_common.images.frames import Frame

THUMBNAIL = (160, 96)
DISPARITIES = 48
MIN_DISPARITY = 1.5  # in thumbnail pixels; what is far away says nothing of the order
MIN_SHARE = 0.02  # of the pixels
MIN_RATIO = 3.0
VOTES = 3
PAIRS_BETWEEN_CHECKS = 30


def _matched_share(left: Array, right: Array) -> float:
    matcher = cv2.StereoBM.create(DISPARITIES, 9)
    matcher.setUniquenessRatio(25)
    matcher.setSpeckleWindowSize(100)
    matcher.setSpeckleRange(16)
    return float(np.mean(matcher.compute(left, right) >= 16 * MIN_DISPARITY))  # in sixteenths


def looks_swapped(left: Frame, right: Frame) -> bool | None:
    """Near things lie further right in the left view. None if the pictures do not say."""
    first, second = thumbnail(left.bgr(), THUMBNAIL), thumbnail(right.bgr(), THUMBNAIL)
    as_given, exchanged = _matched_share(first, second), _matched_share(second, first)
    if max(as_given, exchanged) < max(MIN_SHARE, MIN_RATIO * min(as_given, exchanged)):
        return None
    return exchanged > as_given


class SwapCheck:
    """Looks at a pair now and then, and changes its mind only after several that agree."""

    def __init__(self) -> None:
        self.swapped = False
        self._votes = 0
        self._pairs_to_skip = 0

    def add(self, left: Frame, right: Frame) -> None:
        if self._pairs_to_skip:
            self._pairs_to_skip -= 1
            return
        self._votes = self._votes + 1 if looks_swapped(left, right) is (not self.swapped) else 0
        if self._votes == VOTES:
            self.swapped, self._votes = not self.swapped, 0
        self._pairs_to_skip = 0 if self._votes else PAIRS_BETWEEN_CHECKS
