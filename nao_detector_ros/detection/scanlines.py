"""The paper's proposals: non-field spots on vertical scanlines, merged into boxes.

The scan runs on a thumbnail of about 160x120, and every length here is in its pixels.
"""

import numpy as np

from onboard_common.arrays import Array
from onboard_common.compiling import compiled

HISTOGRAM_BINS = 32
DARK_BIAS = 24.0  # keeps the chromaticity of near-black pixels from being noise
MIN_SPOT = 5  # longer than a field line is thick, except at the robot's own feet
MAX_GAP = 2
MAX_BOXES = 768
FIELD, OTHER, BRIGHT = 0, 1, 2
# A box's (width, height) in widths of the spots under it: two feet, one foot, a crouching robot.
SHAPES = ((1.3, 2.4), (2.2, 4.2), (1.1, 1.3))


@compiled()
def _chromaticity(image: Array, y: int, x: int) -> tuple[float, float, float]:
    """Brightness, and how far the pixel leans from grey toward green and toward red."""
    blue, green, red = image[0, y, x], image[1, y, x], image[2, y, x]
    total = blue + green + red
    return (
        total / 3,
        (green - (red + blue) / 2) / (total + DARK_BIAS),
        (red - blue) / (total + DARK_BIAS),
    )


@compiled()
def estimate_field(image: Array) -> tuple[float, float, float]:
    """The carpet's brightness and chromaticity: the commonest colour low in the frame."""
    _, height, width = image.shape
    bins = np.zeros((HISTOGRAM_BINS, HISTOGRAM_BINS, 4))
    for y in range(height // 4, height, 2):
        for x in range(0, width, 2):
            brightness, green, red = _chromaticity(image, y, x)
            row = min(max(int((green + 0.5) / 1.5 * HISTOGRAM_BINS), 0), HISTOGRAM_BINS - 1)
            column = min(max(int((red + 1) / 2 * HISTOGRAM_BINS), 0), HISTOGRAM_BINS - 1)
            # Greener pixels count more, so that a robot filling the view is not the field.
            weight = y * min(max(green, 0.01), 0.15)
            for slot, value in enumerate((1.0, float(brightness), float(green), float(red))):
                bins[row, column, slot] += weight * value
    best = np.zeros(4)
    for row in range(1, HISTOGRAM_BINS - 1):
        for column in range(1, HISTOGRAM_BINS - 1):
            if bins[row, column, 0] > 0:
                around = bins[row - 1 : row + 2, column - 1 : column + 2].sum(0).sum(0)
                if around[0] > best[0]:
                    best = around
    total = max(best[0], 1e-9)
    return best[1] / total, best[2] / total, best[3] / total


@compiled()
def _classify(image: Array) -> Array:
    _, height, width = image.shape
    field_brightness, field_green, _ = estimate_field(image)
    kinds = np.empty((width, height), np.uint8)
    for y in range(height):
        for x in range(width):
            brightness, green, _ = _chromaticity(image, y, x)
            ratio = brightness / (field_brightness + 4)
            if green > 0.6 * field_green and (ratio < 1.8 or green > field_green):
                kinds[x, y] = FIELD
            else:
                kinds[x, y] = BRIGHT if ratio > 1.05 else OTHER
    return kinds


@compiled()
def _merge_spots(kinds: Array, kind: int) -> Array:
    """Scan each column upward; join spots whose lower ends are level with their neighbours'.

    Returns rows of (left, top, right, bottom, the last spot's lower end, summed spot length).
    """
    width, height = kinds.shape
    groups = np.empty((width * height // MIN_SPOT, 6), np.int64)
    count = oldest_open = 0
    for x in range(width):
        while oldest_open < count and groups[oldest_open, 2] < x - MAX_GAP:
            oldest_open += 1
        y = height - 1
        while y >= 0:
            if kinds[x, y] < kind:
                y -= 1
                continue
            bottom, top = y + 1, y
            while y >= 0 and top - y <= MAX_GAP + 1:
                if kinds[x, y] >= kind:
                    top = y
                y -= 1
            if bottom - top < MIN_SPOT:
                continue
            for index in range(oldest_open, count):
                group = groups[index]
                if group[2] >= x - MAX_GAP and abs(group[3] - bottom) <= 2 + (bottom - top) // 10:
                    group[1], group[2], group[3] = min(group[1], top), x + 1, max(group[3], bottom)
                    group[4] = bottom
                    group[5] += bottom - top
                    break
            else:
                groups[count] = (x, top, x + 1, bottom, bottom, bottom - top)
                count += 1
    return groups[:count]


@compiled("Tuple((float32[:, ::1], float32[::1]))(float32[:, :, ::1])")
def scan(image: Array) -> tuple[Array, Array]:
    """Candidate boxes in a BGR thumbnail (3, height, width), each with a rank from 0 to 1."""
    _, height, width = image.shape
    kinds = _classify(image)
    boxes, ranks = np.empty((MAX_BOXES, 4), np.float32), np.empty(MAX_BOXES, np.float32)
    count = 0
    # A robot at the field's edge is one spot with the wall behind it, unless only white counts.
    for kind in (OTHER, BRIGHT):
        for left, top, right, bottom, _, area in _merge_spots(kinds, kind):
            span = right - left
            if span < 3:
                continue
            for wide, tall in SHAPES:
                box_top = max(bottom - tall * span, top - 0.5 * span, 0)
                if count == MAX_BOXES or (bottom - box_top < span / 2 and box_top > 0):
                    continue
                middle, half = (left + right) / 2, wide * span / 2
                boxes[count] = (
                    max(middle - half, 0),
                    box_top,
                    min(middle + half, width),
                    min(bottom + 0.05 * span, height),
                )
                ranks[count] = area / (area + 100)
                count += 1
    # A spot's shapes share a rank, and stored models give their results with ties in this order.
    order = np.argsort(-ranks[:count])
    return boxes[order], ranks[order]
