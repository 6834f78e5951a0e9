"""From camera frames to what the feature network takes."""

import cv2
import numpy as np

from onboard_common.arrays import Array
from onboard_common.errors import BadFrameError
from onboard_common.images.frames import Frame
from onboard_common.images.scaling import resample

TYPICAL_DISPARITY = 0.12  # of the image's width


def made_up_right_view(left: Array, disparity: float = TYPICAL_DISPARITY) -> Array:
    """Without this shift, a network learns that equal views mean whatever came as single photos."""
    shift = round(disparity * left.shape[1])
    return cv2.copyMakeBorder(left[:, shift:], 0, 0, 0, shift, cv2.BORDER_REFLECT)


def check_pair(left: Frame, right: Frame | None) -> None:
    if right is not None and left.size != right.size:
        raise BadFrameError(
            f"the left image is {left.width}x{left.height} but the right is "
            f"{right.width}x{right.height}",
            "sizes differ",
        )


def prepare_views(left: Frame, right: Frame | None, views: int, size: int) -> Array:
    """BGR bytes (views, size, size, 3)."""
    check_pair(left, right)
    first = resample(left.bgr(), (size, size))
    if views == 1:
        return first[None]
    return np.stack(
        [first, made_up_right_view(first) if right is None else resample(right.bgr(), (size, size))]
    )
