"""Boxes from a heat-map network.

Its output is a grid (5 * classes, rows, columns). For each class a cell holds a logit, the offset
(x, y) in cells from its centre to the object's, and the log of the object's (width, height) in
units of PRIOR_SIDE cells.
"""

import math

import numpy as np

from onboard_common.arrays import Array
from onboard_common.detection.detections import Detections

CHANNELS_PER_CLASS = 5
PRIOR_SIDE = 3.0
MAX_LOG_SIDE = 4.0


def decode_heatmap(
    grid: Array, min_score: float, width: int, height: int, peaks_only: bool = True
) -> Detections:
    """A box for each cell that reaches `min_score`, in the pixels of a `width` x `height` image.

    With `peaks_only`, a cell must also score as high as its eight neighbours.
    """
    _, rows, columns = grid.shape
    min_logit = math.log((min_score + 1e-9) / (1 - min_score + 1e-9))
    found = []
    # Plain Python, because on a handful of cells NumPy's calls would cost as much as a network.
    for index in np.flatnonzero(grid[::CHANNELS_PER_CLASS] >= min_logit).tolist():
        class_id, cell = divmod(index, rows * columns)
        row, column = divmod(cell, columns)
        first = class_id * CHANNELS_PER_CLASS
        logit, x, y, log_width, log_height = grid[first : first + 5, row, column].tolist()
        if peaks_only:
            around = grid[first, max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2]
            if max(map(max, around.tolist())) > logit:
                continue
        x, y = (column + 0.5 + x) / columns, (row + 0.5 + y) / rows
        half_width = PRIOR_SIDE / 2 * math.exp(min(log_width, MAX_LOG_SIDE)) / columns
        half_height = PRIOR_SIDE / 2 * math.exp(min(log_height, MAX_LOG_SIDE)) / rows
        found.append(
            (
                max(x - half_width, 0) * width,
                max(y - half_height, 0) * height,
                min(x + half_width, 1) * width,
                min(y + half_height, 1) * height,
                1 / (1 + math.exp(-logit)),
                class_id,
            )
        )
    table = np.array(found, np.float32).reshape(-1, 6)
    return Detections(table[:, :4], table[:, 4], table[:, 5].astype(np.intp))
