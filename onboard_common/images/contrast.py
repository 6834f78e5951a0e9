"""Contrast, made alike in clear and in murky water."""

import cv2
import numpy as np

from onboard_common.arrays import Array

_LEVELS = np.arange(256, dtype=np.float32)[:, None]


def normalise_contrast(picture: Array) -> Array:
    """Take the haze off and lift the shadows, where a black glove's dim tapes are."""
    coarse = cv2.resize(cv2.blur(picture, (3, 3)), None, fx=0.34, fy=0.34)
    planes = coarse.reshape(-1, 3).T.copy()
    darkest = planes.min(1).astype(np.float32)
    reach = float((planes.max(1) - darkest).max())
    table = 255 * np.sqrt(np.clip((_LEVELS - darkest + 4) / (reach + 20), 0, 1))
    return cv2.LUT(picture, table.astype(np.uint8)[None])
