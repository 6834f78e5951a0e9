"""The layout of the markings network's output, which both its training and its decoding use.

Lengths here are pixels of the frame scaled to WIDTH x HEIGHT. The network sees half of that size,
and gives a grid (CHANNELS, 30, 40) with cells of CELL pixels. A *scanline* runs through the middle
of each column of cells, and another through each row. Each has SAMPLES samples in a cell.

A vertical scanline finds the lines that are roughly level, and a horizontal one those that are
roughly upright. For each sample, the network gives three values:

    0  the logit that the sample is on or beside such a line
    1  the offset along the scanline to that line's centre, in OFFSET_UNITs, clipped to -1 and 1
    2  the line's angle in radians, which is 0 where it crosses the scanline at a right angle

So a line's centre is where the offset changes from positive to negative. That holds for a line of
any width, and places it between two samples.

The vertical scanlines also have the logit that a sample is on the field. The last channels are a
heat map of crossings and penalty marks, as `onboard_common.detection.heatmap` describes it.
"""

from typing import Any, NamedTuple

from nao_detector_ros.markings.found import MARK_KINDS
from onboard_common.detection.heatmap import CHANNELS_PER_CLASS

WIDTH = 640
HEIGHT = 480
INPUT_SIZE = (WIDTH // 2, HEIGHT // 2)
CELL = 16
SAMPLES = 4
STEP = CELL // SAMPLES  # between two samples
OFFSET_UNIT = 6.0
MARK_SIDE = 48  # of the square box that stands for a mark in the heat map

_LINE_CHANNELS = 3 * SAMPLES
SCANLINE_CHANNELS = 2 * _LINE_CHANNELS + SAMPLES
CHANNELS = SCANLINE_CHANNELS + CHANNELS_PER_CLASS * len(MARK_KINDS)


class Scans(NamedTuple):
    """The parts of a batch of N grids, as NumPy arrays or as PyTorch tensors."""

    vertical: Any  # (N, 3, scanlines, samples), from left to right and from top to bottom
    horizontal: Any  # (N, 3, scanlines, samples), from top to bottom and from left to right
    field: Any  # (N, scanlines, samples), on the vertical scanlines
    marks: Any  # (N, 5 * kinds, rows, columns)


def split_grids(grids: Any) -> Scans:
    """Sort the channels of grids (N, CHANNELS, rows, columns) into scanlines."""
    count, _, rows, columns = grids.shape
    # These axes are the grid, the value, the sample in its cell, the row and the column.
    values = grids[:, :SCANLINE_CHANNELS].reshape(count, -1, SAMPLES, rows, columns)
    by_column = values[:, :4].swapaxes(2, 4).reshape(count, 4, columns, rows * SAMPLES)
    by_row = values[:, 4:].swapaxes(2, 3).swapaxes(3, 4).reshape(count, 3, rows, -1)
    return Scans(by_column[:, :3], by_row, by_column[:, 3], grids[:, SCANLINE_CHANNELS:])
