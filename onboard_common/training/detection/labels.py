"""The labels of an image, held as `Detections` with the extra column `data["ignored"]`.

A row that is ignored is a region in which its class counts neither as present nor as absent. It is
left out of both the loss and the scores. A class that an image does not label is one such region,
which covers the whole image.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from onboard_common.arrays import Array
from onboard_common.detection.boxes import box_area
from onboard_common.detection.detections import Detections
from onboard_common.training.box_labels import LabelledImage, no_boxes

WHOLE_IMAGE = np.array([[0, 0, 1, 1]], np.float32)


@dataclass(frozen=True)
class LabelledFrame:
    """An image file with its labels."""

    path: Path
    objects: Detections  # in fractions of the image's width and height

    @classmethod
    def of(cls, image: LabelledImage, class_names: Sequence[str]) -> "LabelledFrame":
        """Convert an export's image. Each class's id is its index in `class_names`."""
        parts = []
        for class_id, name in enumerate(class_names):
            parts.append(as_objects(image.boxes.get(name, no_boxes()), class_id))
            parts.append(as_objects(image.crowds.get(name, WHOLE_IMAGE), class_id, ignored=True))
        return cls(image.path, Detections.concatenate(parts))

    def is_labelled(self, class_id: int) -> bool:
        """Return whether the frame says where this class is, even if that is nowhere."""
        return not (box_area(ignored_boxes(self.objects, class_id)) >= 1).any()


def as_objects(boxes: Array, class_id: int, ignored: bool = False) -> Detections:
    """Return boxes (N, 4) of one class as labels, or as ignored regions."""
    count = len(boxes)
    return Detections(
        boxes, np.ones(count), np.full(count, class_id), {"ignored": np.full(count, ignored)}
    )


def true_boxes(objects: Detections, class_id: int) -> Array:
    """Return the boxes (N, 4) of one class's objects, without its ignored regions."""
    return np.asarray(objects.xyxy[(objects.class_id == class_id) & ~objects.data["ignored"]])


def ignored_boxes(objects: Detections, class_id: int) -> Array:
    """Return one class's ignored regions (N, 4)."""
    return np.asarray(objects.xyxy[(objects.class_id == class_id) & objects.data["ignored"]])


def share_inside(boxes: Array, regions: Array) -> Array:
    """Return the share (N, M) of each box's (N, 4) area that lies inside each region (M, 4)."""
    low = np.maximum(boxes[:, None, :2], regions[:, :2])
    high = np.minimum(boxes[:, None, 2:], regions[:, 2:])
    return np.asarray((high - low).clip(0).prod(2) / np.maximum(box_area(boxes), 1e-12)[:, None])
