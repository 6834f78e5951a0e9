"""Geometry of single boxes (x0, y0, x1, y1), in plain Python.

A frame holds a handful of boxes, and on so few NumPy is slower.
"""

import math

from onboard_common.arrays import Box

# A box this near the image's edge, as a share of its longer side, may be cut by it.
EDGE_TOLERANCE = 0.04


def size_of(box: Box) -> float:
    """Return the side of a square that has the box's area. It is at least one pixel."""
    return math.sqrt(max(box[2] - box[0], 1) * max(box[3] - box[1], 1))


def share_in(box: Box, other: Box) -> float:
    """Return the share of `box`'s area that lies inside `other`."""
    width = min(box[2], other[2]) - max(box[0], other[0])
    height = min(box[3], other[3]) - max(box[1], other[1])
    return max(width, 0) * max(height, 0) / size_of(box) ** 2


def overlap_of(first: Box, second: Box) -> float:
    """Return the area that two boxes share, divided by the area of the smaller one."""
    return max(share_in(first, second), share_in(second, first))


def distance_to_box(point: tuple[float, float], box: Box) -> float:
    """Return the distance in pixels from a point to a box, which is 0 inside it."""
    x, y = point
    return math.hypot(max(box[0] - x, x - box[2], 0), max(box[1] - y, y - box[3], 0))


def cut_edges(box: Box, image_size: tuple[int, int]) -> list[bool]:
    """Return whether the image's left, top, right and bottom edges may cut the boxed object."""
    x0, y0, x1, y1 = box
    width, height = image_size
    tolerance = EDGE_TOLERANCE * max(x1 - x0, y1 - y0)
    return [gap < tolerance for gap in (x0, y0, width - x1, height - y1)]
