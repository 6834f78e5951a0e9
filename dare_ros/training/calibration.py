"""Run an exported model on held-back samples, and choose its threshold from the results."""

import math
import statistics
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from dare_ros.signs.classifier import Classifier
from dare_ros.signs.manifest import DiverManifest
from dare_ros.signs.tree import NONE
from dare_ros.training.data.samples import Sample
from dare_ros.training.evaluation.measures import Evaluation, Prediction
from onboard_common.progress import track
from onboard_common.training.calibration import threshold_above_errors, threshold_keeping

ItemT = TypeVar("ItemT")

HELD_BACK_RUNS = "whole runs held back from the training data"  # as a manifest describes that split


@dataclass(frozen=True)
class ThresholdSettings:
    """How the score above which a sign is accepted is chosen."""

    # Held-back samples that are run. Raising it gives a steadier threshold and takes longer.
    max_samples: int = 600
    # Accepted wrong signs allowed for each right one. Raising it lowers the threshold.
    max_wrong_rate: float = 0.005
    # The share of the right answers that the safety margin keeps. Raising it shrinks the margin.
    kept_right_share: float = 0.95
    # The highest threshold that the margin alone may set. Raising it makes good models stricter.
    max_margin_threshold: float = 0.9
    # The lowest threshold of all. Raising it makes unsure models accept less.
    min_threshold: float = 0.6


THRESHOLDS = ThresholdSettings()


def evenly_spaced(items: list[ItemT], max_count: int) -> list[ItemT]:
    """Return every n-th item, with the smallest n that gives at most `max_count` of them."""
    return items[:: max(math.ceil(len(items) / max_count), 1)]


def evaluate_model(folder: Path, samples: list[Sample]) -> Evaluation:
    """Run the model in `folder` on each sample, as the node would, and time it."""
    classifier = Classifier(folder)
    predictions, times_ms = [], []
    for sample in track(samples, f"running {classifier.manifest.precision}"):
        left = sample.left.read()
        right = sample.right.read() if sample.right else None
        started = time.perf_counter()
        action = classifier.classify(left, right)
        times_ms.append((time.perf_counter() - started) * 1e3)
        predictions.append(Prediction(sample.label, action.label, action.score, action.accepted))
    return Evaluation(
        predictions,
        samples,
        title=folder.resolve().name,
        tree=str(classifier.manifest.tree),
        ms_a_pair=statistics.median(times_ms),
    )


def lowest_safe_threshold(
    predictions: list[Prediction], max_wrong_rate: float = THRESHOLDS.max_wrong_rate
) -> float:
    """Return the lowest threshold at which few enough of the wrong predictions are accepted."""
    scores = np.array([each.score for each in predictions])
    is_right = np.array([each.is_right for each in predictions], bool)
    return threshold_above_errors(scores, is_right, max_wrong_rate)


def choose_threshold(
    predictions: list[Prediction], max_wrong_rate: float = THRESHOLDS.max_wrong_rate
) -> float:
    """Return a threshold that keeps wrong signs rare, with a margin for errors not yet seen.

    The margin gives up the least sure of the right answers. That costs no command, because a diver
    holds a sign for many frames.
    """
    signs = [each for each in predictions if each.label != NONE]
    scores = np.array([each.score for each in signs])
    is_right = np.array([each.is_right for each in signs], bool)
    margin = threshold_keeping(scores, is_right, THRESHOLDS.kept_right_share)
    if margin is None:  # no sign was read rightly
        return 1.0
    margin = round(min(margin, THRESHOLDS.max_margin_threshold), 4)
    return min(
        max(lowest_safe_threshold(signs, max_wrong_rate), margin, THRESHOLDS.min_threshold), 1.0
    )


def calibrate_manifest(
    manifest: DiverManifest,
    by_precision: Mapping[str, Evaluation],
    split: str,
    max_wrong_rate: float = THRESHOLDS.max_wrong_rate,
) -> DiverManifest:
    """Return the manifest with a threshold, and with the held-back accuracy of each precision.

    The threshold comes from the evaluation of the manifest's own precision. `split` says in words
    which samples were held back.
    """
    predictions = by_precision[manifest.precision].predictions
    figures = {
        "split": f"{split}; they set the threshold",
        "samples": len(predictions),
        **{f"accuracy_{name}": round(each.accuracy, 4) for name, each in by_precision.items()},
    }
    changes = {
        "threshold": choose_threshold(predictions, max_wrong_rate),
        "figures": {"held_back": figures},
    }
    return manifest.model_copy(update=changes)
