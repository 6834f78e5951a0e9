"""Box geometry and non-maximum suppression. A box is (x_min, y_min, x_max, y_max)."""

from operator import itemgetter

import numpy as np

from onboard_common.arrays import Array, Box
from onboard_common.detection.detections import Row

_SCORE = itemgetter(4)


def centre_of(box: Box) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def box_iou(first: Array, second: Array) -> Array:
    """Return the intersection over union, shape (N, M), of boxes (N, 4) with boxes (M, 4)."""
    low = np.maximum(first[:, None, :2], second[:, :2])
    high = np.minimum(first[:, None, 2:], second[:, 2:])
    sides = np.maximum(high - low, 0)
    intersection = sides[..., 0] * sides[..., 1]
    union = box_area(first)[:, None] + box_area(second) - intersection
    return np.asarray(intersection / np.maximum(union, 1e-12))


def box_area(boxes: Array) -> Array:
    """Return the areas, shape (N,), of boxes (N, 4)."""
    return np.asarray((boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1]))


def nms_rows(
    rows: list[Row], min_score: float, max_iou: float, limit: int | None = None
) -> list[Row]:
    """Apply greedy non-maximum suppression within each class, with box voting.

    Return at most `limit` rows, best first. Each absorbs the rows of its class that overlap it by
    more than `max_iou`. Rows under `min_score` can be absorbed but are never returned. Empty boxes
    are ignored.
    """
    remaining = [row for row in rows if row[2] > row[0] and row[3] > row[1]]
    remaining.sort(key=_SCORE, reverse=True)
    kept: list[Row] = []
    while remaining and remaining[0][4] >= min_score and len(kept) != limit:
        merged, remaining = _absorb_overlapping(remaining[0], remaining[1:], max_iou)
        kept.append(merged)
    return kept


def _absorb_overlapping(best: Row, others: list[Row], max_iou: float) -> tuple[Row, list[Row]]:
    """Merge into `best` the rows that overlap it. Return it, and the rows that remain.

    Its box becomes the mean of all merged boxes, weighted by (score * IoU) ** 2. This runs on every
    frame of a slow CPU, so it avoids function calls, even to `min` and `max`.
    """
    x_min, y_min, x_max, y_max, best_score, class_id = best[:6]
    best_area = (x_max - x_min) * (y_max - y_min)
    total = best_score**2 + 1e-12
    x0, y0, x1, y1 = x_min * total, y_min * total, x_max * total, y_max * total  # weighted sums
    remaining = []
    for row in others:
        if row[0] < x_max and row[2] > x_min and row[1] < y_max and row[3] > y_min:
            left, top, right, bottom, score, own_class = row[:6]
            width = (right if right < x_max else x_max) - (left if left > x_min else x_min)
            height = (bottom if bottom < y_max else y_max) - (top if top > y_min else y_min)
            shared = width * height
            iou = shared / (best_area + (right - left) * (bottom - top) - shared)
            if iou > max_iou and own_class == class_id:
                weight = (score * iou) ** 2
                total += weight
                x0, y0 = x0 + left * weight, y0 + top * weight
                x1, y1 = x1 + right * weight, y1 + bottom * weight
                continue
        remaining.append(row)
    return (x0 / total, y0 / total, x1 / total, y1 / total, *best[4:]), remaining
