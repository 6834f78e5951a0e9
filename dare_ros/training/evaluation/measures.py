"""The paper's measures of one model's answers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.metrics import (
    confusion_matrix,
    multilabel_confusion_matrix,
    precision_recall_fscore_support,
)

from dare_ros.signs.tree import NONE
from dare_ros.training.data.samples import Sample
from onboard_common.arrays import Array


@dataclass(frozen=True)
class Answer:
    sample: Sample
    label: str
    score: float
    accepted: bool | None = None  # None where no threshold was calibrated

    @property
    def is_right(self) -> bool:
        return self.label == self.sample.label


@dataclass(frozen=True)
class Result:
    title: str
    answers: list[Answer]  # of all folds together
    ms_a_pair: float
    tree: str
    training_seconds: float | None = None  # the mean of the folds

    @cached_property
    def labels(self) -> list[str]:
        true = [answer.sample.label for answer in self.answers]
        return list(dict.fromkeys(true + [answer.label for answer in self.answers]))

    @cached_property
    def _true_and_given(self) -> tuple[list[str], list[str]]:
        return [each.sample.label for each in self.answers], [each.label for each in self.answers]

    @cached_property
    def confusion(self) -> Array:
        """Rows are true classes, columns answers."""
        # A spare label keeps scikit-learn from warning about data of one class.
        table: Array = confusion_matrix(*self._true_and_given, labels=[*self.labels, ""])[:-1, :-1]
        return table

    @cached_property
    def classes(self) -> dict[str, dict[str, float]]:
        """The measures of each class that was tested."""
        _, recalls, f1s, counts = precision_recall_fscore_support(
            *self._true_and_given, labels=self.labels, zero_division=0
        )
        negatives = multilabel_confusion_matrix(*self._true_and_given, labels=self.labels)[:, 0]
        specificities = 1 - negatives[:, 1] / np.maximum(negatives.sum(1), 1)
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
        right = sum(answer.is_right for answer in self.answers)
        accepted = [answer for answer in self.answers if answer.accepted and answer.label != NONE]
        is_calibrated = all(answer.accepted is not None for answer in self.answers)
        return {
            "model": self.title,
            "samples": len(self.answers),
            "right": right,
            "ccr": 100 * right / len(self.answers),
            "macro_f1": float(np.mean([each["f1"] for each in self.classes.values()])),
            "worst_class": min(self.classes, key=lambda label: self.classes[label]["f1"]),
            "accepted": len(accepted) if is_calibrated else None,
            "wrong_accepted": sum(not each.is_right for each in accepted)
            if is_calibrated
            else None,
            "training_seconds": self.training_seconds,
            "ms_a_pair": self.ms_a_pair,
            "tree": self.tree,
            "classes": self.classes,
            "confusion": {"labels": self.labels, "counts": self.confusion.tolist()},
        }
