"""Centres, IoU and non-maximum suppression. A box is a row (x_min, y_min, x_max, y_max)."""

from operator import itemgetter

import numpy as np

from onboard_common.arrays import Array, Box
from onboard_common.detection.detections import Row

_SCORE = itemgetter(4)


def centre_of(box: Box) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def box_iou(first: Array, second: Array) -> Array:
    """Intersection over union, (N, M), of boxes (N, 4) with boxes (M, 4)."""
    low = np.maximum(first[:, None, :2], second[:, :2])
    high = np.minimum(first[:, None, 2:], second[:, 2:])
    sides = np.maximum(high - low, 0)
    intersection = sides[..., 0] * sides[..., 1]
    union = box_area(first)[:, None] + box_area(second) - intersection
    return np.asarray(intersection / np.maximum(union, 1e-12))


def box_area(boxes: Array) -> Array:
    return np.asarray((boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1]))


def nms_rows(
    rows: list[Row], min_score: float, max_iou: float, limit: int | None = None
) -> list[Row]:
    """Greedy non-maximum suppression within each class, with box voting.

    Returns at most `limit` rows, best first. A kept row's box becomes the mean of its own and those
    it suppressed, weighted by (score * IoU) ** 2. Rows under `min_score` vote but are never kept,
    nor are empty boxes.
    """
    waiting = [row for row in rows if row[2] > row[0] and row[3] > row[1]]
    waiting.sort(key=_SCORE, reverse=True)
    kept: list[Row] = []
    while waiting and waiting[0][4] >= min_score and len(kept) != limit:
        best, apart = waiting[0], []
        x_min, y_min, x_max, y_max, votes, class_id = best[:6]
        best_area, votes = (x_max - x_min) * (y_max - y_min), votes**2 + 1e-12
        x0, y0, x1, y1 = x_min * votes, y_min * votes, x_max * votes, y_max * votes
        for row in waiting[1:]:
            if row[0] < x_max and row[2] > x_min and row[1] < y_max and row[3] > y_min:
                left, top, right, bottom, score, own_class = row[:6]
                width = (right if right < x_max else x_max) - (left if left > x_min else x_min)
                height = (bottom if bottom < y_max else y_max) - (top if top > y_min else y_min)
                shared = width * height
                iou = shared / (best_area + (right - left) * (bottom - top) - shared)
                if iou > max_iou and own_class == class_id:
                    vote = (score * iou) ** 2
                    votes += vote
                    x0, y0 = x0 + left * vote, y0 + top * vote
                    x1, y1 = x1 + right * vote, y1 + bottom * vote
                    continue
            apart.append(row)
        waiting = apart
        kept.append((x0 / votes, y0 / votes, x1 / votes, y1 / votes, *best[4:]))
    return kept
