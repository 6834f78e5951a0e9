"""Choosing a threshold from the scores (N,) of held-back answers, and which of them were right."""

import math

import numpy as np

from onboard_common.arrays import Array


def best_f_score_threshold(
    scores: Array, is_right: Array, positives: int, beta: float = 1.0
) -> float | None:
    """The lowest score to accept for the best F-beta, or None if no answer was right.

    `positives` counts all that there was to find. A `beta` under 1 favours precision.
    """
    order = np.argsort(-scores, kind="stable")
    scores, found = scores[order], is_right[order].cumsum()
    f_scores = found / (beta**2 * positives + np.arange(1, len(found) + 1))
    f_scores[:-1][scores[:-1] == scores[1:]] = 0  # a threshold cannot part equal scores
    return float(scores[f_scores.argmax()]) if is_right.any() else None


def threshold_above_errors(scores: Array, is_right: Array, wrong_per_right: float) -> float:
    """The lowest threshold, in steps of 0.0001, that accepts at most so many wrong answers."""
    wrong = np.sort(scores[~is_right])[::-1]
    allowed = int(wrong_per_right * is_right.sum())
    return math.floor(wrong[allowed] * 1e4 + 1) / 1e4 if len(wrong) > allowed else 0.0


def threshold_keeping(scores: Array, is_right: Array, share: float) -> float | None:
    """The threshold that keeps that share of the right answers, or None if there are none."""
    return float(np.quantile(scores[is_right], 1 - share)) if is_right.any() else None
