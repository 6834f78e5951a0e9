"""The true objects of an image, as `Detections` whose `data["ignored"]` marks doubtful regions.

In an ignored region its class counts neither as present nor as absent. A class that is not
labelled in an image is one such region, the whole image.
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
    path: Path
    objects: Detections  # in fractions of the image's width and height

    @classmethod
    def of(cls, image: LabelledImage, class_names: Sequence[str]) -> "LabelledFrame":
        """A class's id is its place in `class_names`."""
        parts = []
        for class_id, name in enumerate(class_names):
            parts.append(as_objects(image.boxes.get(name, no_boxes()), class_id))
            parts.append(as_objects(image.crowds.get(name, WHOLE_IMAGE), class_id, ignored=True))
        return cls(image.path, Detections.concatenate(parts))

    def is_labelled(self, class_id: int) -> bool:
        return not (box_area(ignored_boxes(self.objects, class_id)) >= 1).any()


def as_objects(boxes: Array, class_id: int, ignored: bool = False) -> Detections:
    count = len(boxes)
    return Detections(
        boxes, np.ones(count), np.full(count, class_id), {"ignored": np.full(count, ignored)}
    )


def true_boxes(objects: Detections, class_id: int) -> Array:
    return np.asarray(objects.xyxy[(objects.class_id == class_id) & ~objects.data["ignored"]])


def ignored_boxes(objects: Detections, class_id: int) -> Array:
    return np.asarray(objects.xyxy[(objects.class_id == class_id) & objects.data["ignored"]])


def share_inside(boxes: Array, regions: Array) -> Array:
    """The share (N, M) of each box (N, 4) that lies inside each region (M, 4)."""
    low = np.maximum(boxes[:, None, :2], regions[:, :2])
    high = np.minimum(boxes[:, None, 2:], regions[:, 2:])
    return np.asarray((high - low).clip(0).prod(2) / np.maximum(box_area(boxes), 1e-12)[:, None])
