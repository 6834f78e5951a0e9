"""Run an exported model on samples, and set its threshold from those held back."""

import math
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from dare_ros.signs.action import Action
from dare_ros.signs.classifier import Classifier
from dare_ros.signs.manifest import DiverManifest
from dare_ros.signs.tree import NONE
from dare_ros.training.data.samples import Sample
from dare_ros.training.export import UNCALIBRATED_THRESHOLD
from onboard_common.progress import track
from onboard_common.training.calibration import threshold_above_errors, threshold_keeping

MAX_TO_CALIBRATE = 600
MAX_WRONG_ACCEPTED = 0.005
KEPT_RIGHT_SHARE = 0.95
LOWEST_THRESHOLD = 0.6
ItemT = TypeVar("ItemT")
HELD_BACK = "whole runs held back from the training data"


@dataclass(frozen=True)
class Predictions:
    """An exported model's actions on some samples."""

    actions: list[Action]
    truth: Sequence[str]
    median_ms: float = 0.0

    @property
    def is_right(self) -> list[bool]:
        return [each.label == true for each, true in zip(self.actions, self.truth, strict=True)]

    @property
    def accuracy(self) -> float:
        return statistics.mean(self.is_right)

    def threshold(self) -> float:
        """The lowest that keeps wrong signs rare, raised further for errors not yet seen.

        A sign is held for many frames, so giving up the least sure right answers costs no command.
        """
        is_sign = np.array([each.label != NONE for each in self.actions])
        scores = np.array([each.score for each in self.actions])[is_sign]
        is_right = np.array(self.is_right)[is_sign]
        above_errors = threshold_above_errors(scores, is_right, MAX_WRONG_ACCEPTED)
        keeping = threshold_keeping(scores, is_right, KEPT_RIGHT_SHARE)
        spare = 1.0 if keeping is None else round(min(keeping, UNCALIBRATED_THRESHOLD), 4)
        return min(max(above_errors, spare, LOWEST_THRESHOLD), 1.0)


def predict(folder: Path, samples: list[Sample]) -> Predictions:
    classifier = Classifier(folder)
    actions, times = [], []
    for sample in track(samples, f"running {classifier.manifest.precision}"):
        left, right = sample.left.read(), sample.right.read() if sample.right else None
        started = time.perf_counter()
        actions.append(classifier.classify(left, right))
        times.append((time.perf_counter() - started) * 1e3)
    return Predictions(actions, [sample.label for sample in samples], statistics.median(times))


def evenly_spaced(items: list[ItemT], most: int) -> list[ItemT]:
    return items[:: max(math.ceil(len(items) / most), 1)]


def calibrated(
    manifest: DiverManifest, by_precision: dict[str, Predictions], split: str
) -> DiverManifest:
    """With the threshold of its own precision's predictions, and each precision's accuracy."""
    own = by_precision[manifest.precision]
    figures = {
        "split": f"{split}; they set the threshold",
        "samples": len(own.truth),
        **{f"accuracy_{name}": round(each.accuracy, 4) for name, each in by_precision.items()},
    }
    changes = {"threshold": own.threshold(), "figures": {"held_back": figures}}
    return manifest.model_copy(update=changes)
