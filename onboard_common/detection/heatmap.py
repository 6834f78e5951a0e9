"""Boxes from a heat-map network.

Its output is a grid (5 * classes, rows, columns). For each class a cell holds a logit, the offset
(x, y) in cells from its centre to the object's, and the log of the object's (width, height) in
units of PRIOR_SIDE cells.
"""

import math

from onboard_common.arrays import Array
from onboard_common.detection.detections import Row

CHANNELS_PER_CLASS = 5
PRIOR_SIDE = 3.0
MAX_LOG_SIDE = 4.0


def sigmoid(logit: float) -> float:
    return 1 / (1 + math.exp(min(-logit, 100)))


def logit_of(score: float) -> float:
    return math.log((score + 1e-9) / (1 - score + 1e-9))


def decode_heatmap(grid: Array, min_score: float, width: int, height: int) -> list[Row]:
    """A box for each cell that reaches `min_score`, in the pixels of a `width` x `height` image.

    Several cells see each object; `nms_rows` lets them vote on its box.
    """
    _, rows, columns = grid.shape
    found: list[Row] = []
    for index in (grid[::CHANNELS_PER_CLASS] >= logit_of(min_score)).ravel().nonzero()[0].tolist():
        class_id, cell = divmod(index, rows * columns)
        row, column = divmod(cell, columns)
        first = class_id * CHANNELS_PER_CLASS
        logit, x, y, log_width, log_height = grid[first : first + 5, row, column].tolist()
        x, y = (column + 0.5 + x) / columns, (row + 0.5 + y) / rows
        half_width = PRIOR_SIDE / 2 * math.exp(min(log_width, MAX_LOG_SIDE)) / columns
        half_height = PRIOR_SIDE / 2 * math.exp(min(log_height, MAX_LOG_SIDE)) / rows
        found.append(
            (
                max(x - half_width, 0) * width,
                max(y - half_height, 0) * height,
                min(x + half_width, 1) * width,
                min(y + half_height, 1) * height,
                sigmoid(logit),
                class_id,
            )
        )
    return found
