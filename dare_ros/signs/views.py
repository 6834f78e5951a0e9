"""Check a stereo pair, and turn it into the input of a whole-frame model."""

import cv2
import numpy as np

from onboard_common.arrays import Array
from onboard_common.errors import BadFrameError
from onboard_common.images.frames import Frame
from onboard_common.images.scaling import resample

TYPICAL_DISPARITY = 0.12  # a share of the image's width


def made_up_right_view(left: Array, disparity: float = TYPICAL_DISPARITY) -> Array:
    """Return the picture shifted to the left, to stand in for a missing right view.

    If both views were equal, a network would learn to tell single photos from pairs by that alone.
    """
    shift = round(disparity * left.shape[1])
    return cv2.copyMakeBorder(left[:, shift:], 0, 0, 0, shift, cv2.BORDER_REFLECT)


def check_pair(left: Frame, right: Frame | None) -> None:
    """Raise BadFrameError if the two views differ in size."""
    if right is not None and left.size != right.size:
        raise BadFrameError(
            f"the left image is {left.width}x{left.height} but the right is "
            f"{right.width}x{right.height}",
            "sizes differ",
        )


def prepare_views(left: Frame, right: Frame | None, views: int, size: int) -> Array:
    """Return one or two views as BGR bytes of shape (views, size, size, 3)."""
    first = resample(left.bgr(), (size, size))
    if views == 1:
        return first[None]
    second = made_up_right_view(first) if right is None else resample(right.bgr(), (size, size))
    return np.stack([first, second])
