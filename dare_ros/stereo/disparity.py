"""Measure the disparity of one box by template matching along the rows of a rectified pair."""

from dataclasses import dataclass

import cv2

from dare_ros.stereo.thumbnails import thumbnail
from onboard_common.arrays import Array, Box


@dataclass(frozen=True)
class TemplateMatchSettings:
    """How a box of the left view is searched for in the right view.

    Both views are shrunk first. A cell is one pixel of the shrunken views.
    """

    # Cells on the template's longer side. Raising it is more precise and slower.
    template_side: int = 36
    # Cells on its shorter side. Raising it gives up on more small or thin boxes.
    min_template_side: int = 4
    # Box lengths searched to the left; for a hand, 3.5 suits baselines up to about 40 cm.
    # Raising it allows a wider baseline, and more false matches.
    search_box_lengths: float = 3.5
    # Cells searched to the right. Raising it does little: it only lets a peak at zero be seen.
    overshoot: int = 2
    # Cells searched above and below. Raising it tolerates worse rectification.
    row_tolerance: int = 1
    # Normalised cross-correlation of a match. Raising it gives fewer but surer matches.
    min_correlation: float = 0.48
    # Pixels. Less means one camera on both topics, or a thing at infinity.
    # Raising it shortens the longest range.
    min_disparity: float = 1.0


DEFAULTS = TemplateMatchSettings()


def find_disparity(
    left: Array, right: Array, box: Box, settings: TemplateMatchSettings = DEFAULTS
) -> float | None:
    """Return how many pixels further left the box's content lies in the right view.

    `left` and `right` are rectified BGR views of shape (H, W, 3), and `box` is in pixels of the
    left one. The result is None if the content is not found in the right view.
    """
    height, width = left.shape[:2]
    x0, y0, x1, y1 = (
        min(max(round(edge), 0), limit)
        for edge, limit in zip(box, (width, height, width, height), strict=True)
    )
    length = max(x1 - x0, y1 - y0)
    cell = max(round(length / settings.template_side), 1)  # pixels
    columns, rows = (x1 - x0) // cell, (y1 - y0) // cell
    if min(columns, rows) < settings.min_template_side:
        return None

    def cut_out(picture: Array, before: int, after: int, above: int, below: int) -> Array:
        """Return the box, widened by that many cells on each side, at one pixel a cell."""
        part = picture[
            y0 - above * cell : y0 + (rows + below) * cell,
            x0 - before * cell : x0 + (columns + after) * cell,
        ]
        return thumbnail(part, (before + columns + after, above + rows + below))

    before = int(min(settings.search_box_lengths * length, x0) // cell)
    after = min(settings.overshoot, (width - x0) // cell - columns)
    above = min(settings.row_tolerance, y0 // cell)
    below = min(settings.row_tolerance, (height - y0) // cell - rows)
    template = cut_out(left, 0, 0, 0, 0)
    search_strip = cut_out(right, before, after, above, below)
    correlations = cv2.matchTemplate(search_strip, template, cv2.TM_CCOEFF_NORMED).max(0)

    best = int(correlations.argmax())
    is_peak = 0 < best < len(correlations) - 1
    if not is_peak or correlations[best] < settings.min_correlation:
        return None
    disparity = cell * (before - best - _subpixel_offset(correlations, best))
    return float(disparity) if disparity >= settings.min_disparity else None


def _subpixel_offset(values: Array, index: int) -> float:
    """Return how far past `index` the parabola through it and its two neighbours peaks."""
    previous, peak, following = values[index - 1 : index + 2].tolist()
    return float((following - previous) / (2 * (2 * peak - previous - following) + 1e-9))
