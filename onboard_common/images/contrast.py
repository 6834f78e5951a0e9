"""Give pictures from clear and from hazy water a similar contrast."""

import cv2
import numpy as np

from onboard_common.arrays import Array

# The models were trained with these values, so changing one means training them again.
COARSE_SCALE = 0.34  # the extremes are measured on a blurred copy of this size, to ignore noise
BLACK_MARGIN = 4  # grey levels below the darkest value that map to black
RANGE_MARGIN = 20  # grey levels added to the range, so that a flat picture is not amplified

_LEVELS = np.arange(256, dtype=np.float32)[:, None]


def normalise_contrast(picture: Array) -> Array:
    """Remove the haze from a BGR picture of uint8, and brighten its shadows.

    Each channel's darkest value is subtracted. All channels are then stretched by one factor, which
    keeps the colours. A square root lifts the shadows, where the tapes on a black glove are.
    """
    coarse = cv2.resize(cv2.blur(picture, (3, 3)), None, fx=COARSE_SCALE, fy=COARSE_SCALE)
    channels = coarse.reshape(-1, 3).T.copy()
    darkest = channels.min(1).astype(np.float32)
    widest_range = float((channels.max(1) - darkest).max())
    stretched = (_LEVELS - darkest + BLACK_MARGIN) / (widest_range + RANGE_MARGIN)
    table = 255 * np.sqrt(np.clip(stretched, 0, 1))
    return cv2.LUT(picture, table.astype(np.uint8)[None])
