"""Precision, recall and average precision, with boxes matched to labels as COCO matches them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from onboard_common.arrays import Array
from onboard_common.detection.boxes import box_iou
from onboard_common.detection.detections import Detections
from onboard_common.training.detection.labels import ignored_boxes, share_inside, true_boxes


def match(
    found: Detections, truth: Detections, class_id: int, iou: float
) -> tuple[Detections, Array]:
    """Return one class's detections, best first, and which of them (N,) are hits.

    An object is hit once, by the best-scored box that overlaps it by `iou`. A box that hits nothing
    and lies in an ignored region is left out.
    """
    found = found.of_class(class_id)
    found = found[np.argsort(-found.score, kind="stable")]
    table = box_iou(found.xyxy, true_boxes(truth, class_id))
    hits = np.zeros(len(found), bool)
    for index, row in enumerate(table):
        if row.max(initial=0) >= iou:
            hits[index] = True
            table[:, row.argmax()] = 0
    counted = hits | (share_inside(found.xyxy, ignored_boxes(truth, class_id)) < iou).all(1)
    return found[counted], hits[counted]


@dataclass(frozen=True)
class Curve:
    """A precision-recall curve: one class's detections over many frames, best first."""

    scores: Array  # (N,)
    hits: Array  # (N,): whether each detection hit an object
    objects: int  # the number of labelled objects, found or not

    @classmethod
    def of(
        cls, frames: Iterable[tuple[Detections, Detections]], class_id: int, iou: float
    ) -> "Curve":
        """Build the curve from pairs of a frame's detections and its labels."""
        scores, hits, objects = [], [], 0
        for found, truth in frames:
            counted, is_hit = match(found, truth, class_id, iou)
            scores += counted.score.tolist()
            hits += is_hit.tolist()
            objects += len(true_boxes(truth, class_id))
        order = np.argsort(-np.array(scores), kind="stable")
        return cls(np.array(scores)[order], np.array(hits, bool)[order], objects)

    @property
    def precision(self) -> Array:
        """The precision (N,) with each detection's score in turn as the threshold."""
        return np.asarray(self.hits.cumsum() / np.arange(1, len(self.hits) + 1))

    @property
    def recall(self) -> Array:
        """The recall (N,) with each detection's score in turn as the threshold."""
        return np.asarray(self.hits.cumsum() / max(self.objects, 1))

    @property
    def average_precision(self) -> float:
        """The area under the curve, after each precision is raised to the best at higher recall."""
        envelope = np.maximum.accumulate(self.precision[::-1])[::-1]
        return float(envelope[self.hits].sum() / max(self.objects, 1))

    def at(self, threshold: float) -> tuple[float, float]:
        """Return the precision and the recall of the detections that reach `threshold`."""
        kept = self.hits[self.scores >= threshold]
        return float(kept.sum() / max(len(kept), 1)), float(kept.sum() / max(self.objects, 1))
