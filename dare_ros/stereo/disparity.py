"""Find a hand again in the right view of a rectified pair."""

import cv2

from dare_ros.stereo.thumbnails import thumbnail
from onboard_common.arrays import Array, Box

TEMPLATE = 36  # pixels on the longer side
MAX_DISPARITY = 3.5  # hand lengths, which is a baseline of about 40 cm
MIN_LIKENESS = 0.48


def find_disparity(left: Array, right: Array, box: Box) -> float | None:
    """Pixels by which the box lies further left in the right view; None if it is not there."""
    height, width = left.shape[:2]
    x0, y0, x1, y1 = (
        min(max(round(edge), 0), most) for edge, most in zip(box, (width, height) * 2, strict=True)
    )
    length = max(x1 - x0, y1 - y0)
    step = max(round(length / TEMPLATE), 1)
    columns, rows = (x1 - x0) // step, (y1 - y0) // step
    if min(columns, rows) < 4:
        return None

    def shrunk(picture: Array, before: int, after: int, above: int, below: int) -> Array:
        part = picture[
            y0 - above * step : y0 + (rows + below) * step,
            x0 - before * step : x0 + (columns + after) * step,
        ]
        return thumbnail(part, (before + columns + after, above + rows + below))

    before = int(min(MAX_DISPARITY * length, x0) // step)
    after = min(2, (width - x0) // step - columns)
    above, below = min(1, y0 // step), min(1, (height - y0) // step - rows)
    likeness = cv2.matchTemplate(
        shrunk(right, before, after, above, below), shrunk(left, 0, 0, 0, 0), cv2.TM_CCOEFF_NORMED
    ).max(0)
    best = int(likeness.argmax())
    if not 0 < best < len(likeness) - 1 or likeness[best] < MIN_LIKENESS:
        return None
    low, peak, high = likeness[best - 1 : best + 2].tolist()
    disparity = step * (before - best - (high - low) / (2 * (2 * peak - low - high) + 1e-9))
    # Equal views are a single camera, or a picture of something at infinity.
    return float(disparity) if disparity >= 1 else None
