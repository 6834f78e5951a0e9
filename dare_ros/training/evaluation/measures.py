"""A model's predictions on labelled samples, and the paper's measures of their accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import (
    confusion_matrix,
    multilabel_confusion_matrix,
    precision_recall_fscore_support,
)

from dare_ros.signs.tree import NONE
from dare_ros.training.data.samples import Sample
from onboard_common.arrays import Array


class Prediction(NamedTuple):
    """A model's answer for one sample, beside the true label."""

    truth: str
    label: str
    score: float  # the probability that the model gives to `label`
    accepted: bool | None = None  # None if the model has no calibrated threshold yet

    @property
    def is_right(self) -> bool:
        return self.label == self.truth


@dataclass(frozen=True)
class Evaluation:
    """One model's predictions on samples that it did not train on.

    Calibration, teaching, scoring and cross-validation all give their results in this form.
    """

    predictions: list[Prediction]  # after cross-validation, those of all folds together
    samples: Sequence[Sample] = ()  # one for each prediction; rendered scenes have none
    title: str = ""  # names the model in reports
    tree: str = ""  # the model's tree, written out
    ms_a_pair: float = 0.0  # the median time of one prediction
    training_seconds: float | None = None  # the mean of the folds

    @property
    def accuracy(self) -> float:
        """The share of the predictions that are right, whether or not they were accepted."""
        return sum(each.is_right for each in self.predictions) / len(self.predictions)

    @cached_property
    def labels(self) -> list[str]:
        """Every true label, and then any that was only predicted."""
        true, predicted = self._true_and_predicted
        return list(dict.fromkeys(true + predicted))

    @cached_property
    def confusion(self) -> Array:
        """The confusion matrix over `labels`. Rows are true labels, and columns predicted ones."""
        # A spare label keeps scikit-learn from warning about data of one class.
        matrix: Array = confusion_matrix(*self._true_and_predicted, labels=[*self.labels, ""])
        return matrix[:-1, :-1]

    @cached_property
    def classes(self) -> dict[str, dict[str, float]]:
        """The sample count, recall, F1 and balanced accuracy of each class that has samples."""
        _, recalls, f1s, counts = precision_recall_fscore_support(
            *self._true_and_predicted, labels=self.labels, zero_division=0
        )
        matrices = multilabel_confusion_matrix(*self._true_and_predicted, labels=self.labels)
        true_negatives, false_positives = matrices[:, 0].T
        specificities = 1 - false_positives / np.maximum(true_negatives + false_positives, 1)
        return {
            label: {
                "samples": int(count),
                "recall": float(recall),
                "f1": float(f1),
                "balanced_accuracy": float((recall + specificity) / 2),
            }
            for label, count, recall, f1, specificity in zip(
                self.labels, counts, recalls, f1s, specificities, strict=True
            )
            if count
        }

    def summary(self) -> dict[str, Any]:
        """Return all measures as `--json` prints them.

        `ccr` is the paper's correct classification rate: the accuracy in percent.
        """
        predictions = self.predictions
        right = sum(each.is_right for each in predictions)
        accepted = [each for each in predictions if each.accepted and each.label != NONE]
        wrong_accepted = sum(not each.is_right for each in accepted)
        has_threshold = all(each.accepted is not None for each in predictions)
        return {
            "model": self.title,
            "samples": len(predictions),
            "right": right,
            "ccr": 100 * right / len(predictions),
            "macro_f1": float(np.mean([each["f1"] for each in self.classes.values()])),
            "worst_class": min(self.classes, key=lambda label: self.classes[label]["f1"]),
            "accepted": len(accepted) if has_threshold else None,
            "wrong_accepted": wrong_accepted if has_threshold else None,
            "training_seconds": self.training_seconds,
            "ms_a_pair": self.ms_a_pair,
            "tree": self.tree,
            "classes": self.classes,
            "confusion": {"labels": self.labels, "counts": self.confusion.tolist()},
        }

    @cached_property
    def _true_and_predicted(self) -> tuple[list[str], list[str]]:
        return [each.truth for each in self.predictions], [each.label for each in self.predictions]
