"""A diver's colours, by which the tracker tells them from another diver."""

import cv2
import numpy as np

from onboard_common.arrays import Array, Box

SAMPLES = (32, 32)  # pixels taken across and down a box, or the whole picture
LEVELS = 6  # of each colour channel
# Steps are finer in the dark, where suits are.
_LEVEL_OF = (LEVELS * np.sqrt(np.arange(256) / 256)).astype(np.uint8)


def _histogram(picture: Array) -> Array:
    """Return the counts, shape (LEVELS ** 3,), of the colours in a BGR picture."""
    levels = cv2.LUT(cv2.resize(picture, SAMPLES), _LEVEL_OF)
    return cv2.calcHist([levels], [0, 1, 2], None, [LEVELS] * 3, [0, LEVELS] * 3).ravel()


def colours_of(picture: Array, box: Box) -> Array:
    """Return a colour histogram of the box in a BGR picture, with the water's colours left out.

    It sums to 1. A colour counts by how much commoner it is in the box than in the whole picture.
    """
    x0, y0, x1, y1 = (max(int(edge), 0) for edge in box)
    x0, y0 = min(x0, picture.shape[1] - 1), min(y0, picture.shape[0] - 1)
    inside = _histogram(picture[y0 : max(y1, y0 + 1), x0 : max(x1, x0 + 1)])
    # The small share keeps a histogram for a diver who fills the picture.
    own = np.maximum(inside - _histogram(picture), 0.01 * inside)
    return np.asarray(own / own.sum())


def colour_distance(first: Array, second: Array) -> float:
    """Return the Hellinger distance of two histograms: 0 if equal, 1 if they share no colour."""
    return float(np.sqrt(max(1 - np.sqrt(first * second).sum(), 0)))
