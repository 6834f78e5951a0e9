"""IoU and non-maximum suppression. A box is a row (x_min, y_min, x_max, y_max)."""

import numpy as np

from onboard_common.arrays import Array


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


def nms(
    boxes: Array,
    scores: Array,
    min_score: float,
    max_iou: float,
    limit: int | None = None,
    class_id: Array | None = None,
) -> tuple[Array, Array]:
    """Greedy non-maximum suppression with box voting.

    Returns the indices (K,) of at most `limit` kept boxes, best first, and their voted boxes
    (K, 4) float32. A voted box is the mean of the kept box and those it suppressed, weighted by
    (score * IoU) ** 2; boxes under `min_score` vote but are never kept, nor are empty ones.
    Given `class_id` (N,), a box suppresses only those of its own class.
    """
    # Plain Python, because on a handful of boxes NumPy's calls would cost as much as a network.
    waiting = [
        (score, index, left, top, right, bottom, (right - left) * (bottom - top))
        for index, (score, (left, top, right, bottom)) in enumerate(
            zip(scores.tolist(), boxes.tolist(), strict=True)
        )
        if right > left and bottom > top
    ]
    waiting.sort(key=lambda row: -row[0])
    classes = [0] * len(boxes) if class_id is None else class_id.tolist()
    kept: list[int] = []
    voted = []
    while waiting and waiting[0][0] >= min_score and len(kept) != limit:
        best_score, best, x_min, y_min, x_max, y_max, best_area = waiting[0]
        votes = best_score**2 + 1e-12
        sums = x_min * votes, y_min * votes, x_max * votes, y_max * votes
        apart = []
        for row in waiting[1:]:
            score, index, left, top, right, bottom, area = row
            if left < x_max and right > x_min and top < y_max and bottom > y_min:
                width = (right if right < x_max else x_max) - (left if left > x_min else x_min)
                height = (bottom if bottom < y_max else y_max) - (top if top > y_min else y_min)
                iou = width * height / (best_area + area - width * height)
                if iou > max_iou and classes[index] == classes[best]:
                    vote = (score * iou) ** 2
                    votes += vote
                    sums = (
                        sums[0] + left * vote,
                        sums[1] + top * vote,
                        sums[2] + right * vote,
                        sums[3] + bottom * vote,
                    )
                    continue
            apart.append(row)
        waiting = apart
        kept.append(best)
        voted.append([total / votes for total in sums])
    return np.array(kept, np.intp), np.array(voted, np.float32).reshape(-1, 4)
