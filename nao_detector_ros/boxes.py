"""Box geometry. A box is a row (x_min, y_min, x_max, y_max) of float32 pixels.

Compiled, because on a handful of boxes NumPy's call overhead would cost as much as a network.
"""

import numba
import numpy as np

from onboard_common.arrays import Array

MIN_SIDE = 2.0


@numba.njit(cache=True)
def _overlap(first: Array, second: Array) -> float:
    width = min(first[2], second[2]) - max(first[0], second[0])
    height = min(first[3], second[3]) - max(first[1], second[1])
    if width <= 0 or height <= 0:
        return 0.0
    areas = (first[2] - first[0]) * (first[3] - first[1])
    areas += (second[2] - second[0]) * (second[3] - second[1])
    return float(width * height / (areas - width * height))


@numba.njit("float32[:, ::1](float32[:, :], float32[:, :])", cache=True)
def overlaps(first: Array, second: Array) -> Array:
    """Intersection over union of every box in `first` with every box in `second`."""
    table = np.empty((len(first), len(second)), np.float32)
    for row in range(len(first)):
        for column in range(len(second)):
            table[row, column] = _overlap(first[row], second[column])
    return table


@numba.njit(
    "Tuple((float32[:, ::1], float32[::1]))(float32[:, ::1], float32[::1], f8, f8, i8)", cache=True
)
def merge_duplicates(
    boxes: Array, scores: Array, min_score: float, max_overlap: float, limit: int
) -> tuple[Array, Array]:
    """Non-maximum suppression, best first. Close duplicates vote on the kept box."""
    order = np.argsort(-scores)
    taken = np.zeros(len(boxes), np.bool_)
    kept, kept_scores = np.zeros((limit, 4), np.float32), np.empty(limit, np.float32)
    count = 0
    for best in order:
        if count == limit or scores[best] < min_score:
            break
        if taken[best] or _overlap(boxes[best], boxes[best]) == 0:
            continue
        votes = 0.0
        for other in order:
            overlap = 0.0 if taken[other] else _overlap(boxes[best], boxes[other])
            if overlap > max_overlap:
                taken[other] = True
                vote = (scores[other] * overlap) ** 2 + 1e-12
                votes += vote
                for side in range(4):
                    kept[count, side] += (boxes[other, side] - kept[count, side]) * vote / votes
        kept_scores[count] = scores[best]
        count += 1
    return kept[:count], kept_scores[:count]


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
