"""Correct and complete a frame's labels with what a teacher found in it."""

from dataclasses import dataclass

import numpy as np

from onboard_common.arrays import Array
from onboard_common.detection.boxes import box_iou
from onboard_common.detection.detections import Detections
from onboard_common.training.detection.labels import (
    LabelledFrame,
    as_objects,
    ignored_boxes,
    share_inside,
    true_boxes,
)


@dataclass(frozen=True)
class CorrectionSettings:
    """How a teacher's boxes become labels."""

    sure_score: float = 0.65  # a box with this score is an object; lowering it teaches mistakes
    # A box between this score and the above is left out of the loss. Raising it teaches more real
    # objects as background.
    doubt_score: float = 0.3
    same_object_iou: float = 0.5  # from this overlap, a sure box corrects a label
    teacher_share: float = 0.5  # of a corrected box; the rest is the label's own
    # A box with a smaller share of itself inside any label shows an object that the labels lack.
    new_object_share: float = 0.4


SETTINGS = CorrectionSettings()


def correct_labels(frame: LabelledFrame, found: Detections, class_ids: list[int]) -> LabelledFrame:
    """Return the frame with its labels of `class_ids` improved by what was `found`, in fractions.

    A label moves toward the teacher's box of the same object, and is never removed. Where the
    labels have nothing, a sure box becomes a label, and a doubtful one an ignored region.
    """
    parts = [frame.objects[~np.isin(frame.objects.class_id, class_ids)]]
    for class_id in class_ids:
        own = found[(found.class_id == class_id) & (found.score >= SETTINGS.doubt_score)]
        labels = true_boxes(frame.objects, class_id)
        is_sure = own.score >= SETTINGS.sure_score
        is_new = (share_inside(own.xyxy, labels) < SETTINGS.new_object_share).all(1)
        parts += [
            as_objects(_moved_toward(labels, own.xyxy[is_sure]), class_id),
            as_objects(own.xyxy[is_new & is_sure], class_id),
            as_objects(own.xyxy[is_new & ~is_sure], class_id, ignored=True),
        ]
        if frame.is_labelled(class_id):
            parts.append(as_objects(ignored_boxes(frame.objects, class_id), class_id, ignored=True))
    return LabelledFrame(frame.path, Detections.concatenate(parts))


def _moved_toward(labels: Array, boxes: Array) -> Array:
    """Return the labels (N, 4), each blended with the one of `boxes` (M, 4) that matches it."""
    if not len(boxes):
        return labels
    overlaps = box_iou(labels, boxes)
    has_match = overlaps.max(1, keepdims=True) >= SETTINGS.same_object_iou
    change = has_match * (boxes[overlaps.argmax(1)] - labels)
    return np.asarray(labels + SETTINGS.teacher_share * change)
