"""The paper's proposals: runs of non-field pixels on vertical scanlines, merged into boxes.

1. Estimate the carpet's colour, as the commonest greenish colour low in the frame.
2. Call each pixel field, other or bright.
3. Scan each column upward for *spots*, which are runs of pixels that are not field.
4. Merge neighbouring spots whose lower ends are level, since those are one robot's feet.
5. Put a few boxes of robot-like shapes on each group of spots.

The scan runs on a thumbnail of about 160x120, and every length here is in its pixels.
"""

from typing import NamedTuple

import numpy as np

from onboard_common.arrays import Array
from onboard_common.compiling import compiled


class ScanlineSettings(NamedTuple):
    """The scan's settings. They are a named tuple so that numba can compile them in.

    Greenness is how far a colour leans from grey toward green. Pure green has nearly 1.
    """

    histogram_bins: int = 32  # for each of greenness and redness; raising it splits the carpet
    dark_bias: float = 24.0  # added to a pixel's sum; raising it takes more dark pixels for grey
    # A pixel's vote for the carpet grows with its greenness between these bounds, so that a robot
    # which fills the view is not taken for the field.
    min_vote: float = 0.01
    max_vote: float = 0.15
    field_greenness: float = 0.6  # relative to the carpet's; raising it calls fewer pixels field
    # A pixel this much brighter than the carpet is field only if it is also greener.
    max_field_brightness: float = 1.8
    bright_ratio: float = 1.05  # from this brightness, relative to the carpet, a pixel is BRIGHT
    brightness_bias: float = 4.0  # added to the carpet's brightness, in case it is nearly black
    min_spot: int = 5  # longer than a field line is thick; raising it loses far robots
    max_gap: int = 2  # bridged within a spot and between columns; raising it merges more
    # Spots are level if their lower ends differ by at most the first plus their length over the
    # second.
    level_tolerance: int = 2
    length_a_tolerance: int = 10
    min_group_width: int = 3
    # The (width, height) of each box in group widths: for two feet, one foot, a crouching robot.
    shapes: tuple[tuple[float, float], ...] = ((1.3, 2.4), (2.2, 4.2), (1.1, 1.3))
    headroom: float = 0.5  # the most that a box reaches above its spots, in group widths
    footroom: float = 0.05  # how far it reaches below them
    min_box_height: float = 0.5  # in group widths, unless the frame's top edge cuts the box
    half_rank_area: int = 100  # the summed length of spots that ranks 0.5
    max_boxes: int = 768


SETTINGS = ScanlineSettings()

# The kinds of pixel, in the order in which they stand out from the carpet.
FIELD = 0
OTHER = 1
BRIGHT = 2


@compiled()
def _chromaticity(image: Array, y: int, x: int) -> tuple[float, float, float]:
    """Return a pixel's brightness (0 to 255), greenness (-0.5 to 1) and redness (-1 to 1)."""
    blue, green, red = image[0, y, x], image[1, y, x], image[2, y, x]
    total = blue + green + red
    return (
        total / 3,
        (green - (red + blue) / 2) / (total + SETTINGS.dark_bias),
        (red - blue) / (total + SETTINGS.dark_bias),
    )


@compiled()
def _colour_histogram(image: Array) -> Array:
    """Return votes (greenness bins, redness bins, 4) from the lower three quarters of the image.

    A bin holds its sum of votes, and the vote-weighted sums of the three `_chromaticity` values.
    """
    _, height, width = image.shape
    count = SETTINGS.histogram_bins
    bins = np.zeros((count, count, 4))
    for y in range(height // 4, height, 2):
        for x in range(0, width, 2):
            brightness, greenness, redness = _chromaticity(image, y, x)
            row = min(max(int((greenness + 0.5) / 1.5 * count), 0), count - 1)
            column = min(max(int((redness + 1) / 2 * count), 0), count - 1)
            vote = y * min(max(greenness, SETTINGS.min_vote), SETTINGS.max_vote)
            values = (1.0, float(brightness), float(greenness), float(redness))
            for slot, value in enumerate(values):
                bins[row, column, slot] += vote * value
    return bins


@compiled()
def estimate_field(image: Array) -> tuple[float, float, float]:
    """Return the carpet's `_chromaticity`: the mean of the 3x3 bins with the most votes."""
    bins, best = _colour_histogram(image), np.zeros(4)
    for row in range(1, SETTINGS.histogram_bins - 1):
        for column in range(1, SETTINGS.histogram_bins - 1):
            if bins[row, column, 0] > 0:
                around = bins[row - 1 : row + 2, column - 1 : column + 2].sum(0).sum(0)
                if around[0] > best[0]:
                    best = around
    votes = max(best[0], 1e-9)
    return best[1] / votes, best[2] / votes, best[3] / votes


@compiled()
def _classify_pixels(image: Array) -> Array:
    """Return the kind of each pixel, transposed to (width, height) so that a column is one run."""
    _, height, width = image.shape
    field_brightness, field_greenness, _ = estimate_field(image)
    kinds = np.empty((width, height), np.uint8)
    for y in range(height):
        for x in range(width):
            brightness, greenness, _ = _chromaticity(image, y, x)
            ratio = brightness / (field_brightness + SETTINGS.brightness_bias)
            is_green = greenness > SETTINGS.field_greenness * field_greenness
            if is_green and (ratio < SETTINGS.max_field_brightness or greenness > field_greenness):
                kinds[x, y] = FIELD
            else:
                kinds[x, y] = BRIGHT if ratio > SETTINGS.bright_ratio else OTHER
    return kinds


@compiled()
def _group_spots(kinds: Array, min_kind: int) -> Array:
    """Find the spots of pixels of at least `min_kind`, and merge level neighbours into groups.

    Returns one row a group: left, top, right, bottom, and the summed length of its spots.
    """
    width, height = kinds.shape
    groups = np.empty((width * height // SETTINGS.min_spot, 5), np.int64)
    count = oldest_open = 0  # groups before `oldest_open` end too far left to grow
    for x in range(width):
        while oldest_open < count and groups[oldest_open, 2] < x - SETTINGS.max_gap:
            oldest_open += 1
        y = height - 1
        while y >= 0:
            if kinds[x, y] < min_kind:
                y -= 1
                continue
            bottom, top = y + 1, y
            while y >= 0 and top - y <= SETTINGS.max_gap + 1:
                if kinds[x, y] >= min_kind:
                    top = y
                y -= 1
            if bottom - top >= SETTINGS.min_spot and not _join(
                groups[oldest_open:count], x, top, bottom
            ):
                groups[count] = (x, top, x + 1, bottom, bottom - top)
                count += 1
    return groups[:count]


@compiled()
def _join(groups: Array, x: int, top: int, bottom: int) -> bool:
    """Add a spot to the first near and level group, and return whether one was."""
    tolerance = SETTINGS.level_tolerance + (bottom - top) // SETTINGS.length_a_tolerance
    for group in groups:
        if group[2] >= x - SETTINGS.max_gap and abs(group[3] - bottom) <= tolerance:
            group[1], group[2], group[3] = min(group[1], top), x + 1, max(group[3], bottom)
            group[4] += bottom - top
            return True
    return False


@compiled("Tuple((float32[:, ::1], float32[::1]))(float32[:, :, ::1])")
def scan(image: Array) -> tuple[Array, Array]:
    """Return boxes (N, 4) and their ranks, best first, for a BGR thumbnail (3, height, width)."""
    _, height, width = image.shape
    kinds = _classify_pixels(image)
    boxes = np.empty((SETTINGS.max_boxes, 4), np.float32)
    ranks = np.empty(SETTINGS.max_boxes, np.float32)
    count = 0
    # A robot at the field's edge merges with the wall behind it, unless only bright pixels count.
    for min_kind in (OTHER, BRIGHT):
        for left, top, right, bottom, area in _group_spots(kinds, min_kind):
            span, middle = right - left, (left + right) / 2
            if span < SETTINGS.min_group_width:
                continue
            for wide, tall in SETTINGS.shapes:
                box_top = max(bottom - tall * span, top - SETTINGS.headroom * span, 0)
                is_flat = bottom - box_top < SETTINGS.min_box_height * span and box_top > 0
                if count == SETTINGS.max_boxes or is_flat:
                    continue
                boxes[count] = (
                    max(middle - wide * span / 2, 0),
                    box_top,
                    min(middle + wide * span / 2, width),
                    min(bottom + SETTINGS.footroom * span, height),
                )
                ranks[count] = area / (area + SETTINGS.half_rank_area)
                count += 1
    # A group's boxes share a rank. Stored models were measured with ties in this sort's order.
    order = np.argsort(-ranks[:count])
    return boxes[order], ranks[order]
