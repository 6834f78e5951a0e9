"""Decode boxes from the output of a heat-map network.

The output is a grid of shape (5 * classes, rows, columns). A cell has five values for each class:

    0     the logit of the score
    1, 2  the offset (x, y) from the cell's centre to the object's centre, in cells
    3, 4  the log of the object's (width, height), in units of PRIOR_SIDE cells
"""

import math

from onboard_common.arrays import Array
from onboard_common.detection.detections import Row

CHANNELS_PER_CLASS = 5
PRIOR_SIDE = 3.0  # cells; the side of a box whose log size is 0
MAX_LOG_SIDE = 4.0  # larger values are clipped, so that exp() cannot overflow


def sigmoid(logit: float) -> float:
    """Convert a logit to a score from 0 to 1, without overflow."""
    return 1 / (1 + math.exp(min(-logit, 100)))


def logit_of(score: float) -> float:
    """Invert `sigmoid`. The result is finite even for a score of 0 or 1."""
    return math.log((score + 1e-9) / (1 - score + 1e-9))


def decode_heatmap(grid: Array, min_score: float, width: int, height: int) -> list[Row]:
    """Return a box for each cell that reaches `min_score`, in the pixels of an image of this size.

    Several cells see each object, so pass the result to `nms_rows`, which merges their boxes.
    """
    _, rows, columns = grid.shape
    found: list[Row] = []
    for index in (grid[::CHANNELS_PER_CLASS] >= logit_of(min_score)).ravel().nonzero()[0].tolist():
        class_id, cell = divmod(index, rows * columns)
        row, column = divmod(cell, columns)
        first = class_id * CHANNELS_PER_CLASS
        values = grid[first : first + CHANNELS_PER_CLASS, row, column].tolist()
        logit, offset_x, offset_y, log_width, log_height = values
        # From here on, lengths are shares of the image's width and height.
        x, y = (column + 0.5 + offset_x) / columns, (row + 0.5 + offset_y) / rows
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
