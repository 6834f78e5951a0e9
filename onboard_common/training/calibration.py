"""Choose a threshold from a model's answers on held-back data.

Each function takes the answers' `scores` (N,), and `is_right` (N,), which says which of them were
correct.
"""

import math

import numpy as np

from onboard_common.arrays import Array


def best_f_score_threshold(
    scores: Array, is_right: Array, positives: int, beta: float = 1.0
) -> float | None:
    """Return the threshold with the best F-beta score, or None if no answer was right.

    `positives` counts everything that there was to find, found or not. A `beta` under 1 favours
    precision over recall.
    """
    order = np.argsort(-scores, kind="stable")
    scores, found = scores[order], is_right[order].cumsum()
    f_scores = found / (beta**2 * positives + np.arange(1, len(found) + 1))
    f_scores[:-1][scores[:-1] == scores[1:]] = 0  # a threshold cannot part equal scores
    return float(scores[f_scores.argmax()]) if is_right.any() else None


def threshold_above_errors(scores: Array, is_right: Array, wrong_per_right: float) -> float:
    """Return the lowest threshold that accepts few enough wrong answers.

    It allows `wrong_per_right` of them for each right answer in the data. The result is a multiple
    of 0.0001.
    """
    wrong = np.sort(scores[~is_right])[::-1]
    allowed = int(wrong_per_right * is_right.sum())
    return math.floor(wrong[allowed] * 1e4 + 1) / 1e4 if len(wrong) > allowed else 0.0


def threshold_keeping(scores: Array, is_right: Array, share: float) -> float | None:
    """Return the threshold that accepts `share` of the right answers, or None if there are none."""
    return float(np.quantile(scores[is_right], 1 - share)) if is_right.any() else None
