"""Box geometry. A box is a row (x_min, y_min, x_max, y_max) of float32 pixels.

Compiled, because on a handful of boxes NumPy's call overhead would cost as much as a network.
"""

import numba
import numpy as np

from onboard_common.arrays import Array

MIN_SIDE = 2.0


@numba.njit("float32[:, ::1](float32[:, :], f8)", cache=True)
def windows_around(boxes: Array, context: float) -> Array:
    """What the verifier sees: each box made half-way square, with a margin."""
    windows = np.empty((len(boxes), 4), np.float32)
    for index in range(len(boxes)):
        left, top, right, bottom = boxes[index]
        longest = max(right - left, bottom - top, MIN_SIDE)
        half_width = context * (right - left + longest) / 4
        half_height = context * (bottom - top + longest) / 4
        x, y = (left + right) / 2, (top + bottom) / 2
        windows[index] = (x - half_width, y - half_height, x + half_width, y + half_height)
    return windows


@numba.njit(
    "Tuple((float32[:, ::1], float32[::1]))(float32[:, :], float32[:, :], i8, i8)", cache=True
)
def read_verdicts(outputs: Array, windows: Array, width: int, height: int) -> tuple[Array, Array]:
    """Turn verifier rows (logit, then the box in half-windows from the centre) into pixels."""
    boxes = np.empty((len(windows), 4), np.float32)
    scores = np.empty(len(windows), np.float32)
    for index in range(len(windows)):
        scores[index] = 1 / (1 + np.exp(-outputs[index, 0]))
        for side in range(4):
            low, high = windows[index, side % 2], windows[index, side % 2 + 2]
            position = low + (outputs[index, 1 + side] + 1) / 2 * (high - low)
            boxes[index, side] = min(max(position, 0), height if side % 2 else width)
    return boxes, scores
